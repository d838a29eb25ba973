"""Explicit vectors for numba kernels, in portable LLVM: no instruction set is named."""
