"""Triton kernels for NVIDIA GPUs: fixed-weight attention, and the training operator in `operator`."""

from gatcore.backends.cuda.backend import CudaBackend

__all__ = ["CudaBackend"]
