"""Experiments with learnt weights. `kind` and what it imports load neither torch nor numba."""
