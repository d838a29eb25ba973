"""The fused numba back end."""

from gatcore.backends.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
