"""Models whose weights are learnt. `model`, `models`, `settings` and `cost` load neither torch nor numba."""
