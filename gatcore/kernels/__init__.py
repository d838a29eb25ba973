"""Interchangeable engines that evaluate fixed-weight attention."""

from gatcore.kernels.interface import Backend
from gatcore.runtime import Runtime
from gatcore.selfcheck import FastPath, load_checked

BANDS_AND_ROWS = FastPath(
    "the band and row kernels",
    "gatcore.kernels.cpu.backend:CpuBackend",
    check="gatcore.kernels.checks.fixed:check_cpu",
    fallback="the row kernel alone",
)
ROWS_ALONE = FastPath(
    "the row kernel",
    "gatcore.kernels.cpu.backend:RowBackend",
    check="gatcore.kernels.checks.fixed:check_cpu",
    fallback="the reference back end",
)
VECTORS = FastPath(
    "the vector kernel",
    "gatcore.kernels.cpu.backend:VectorBackend",
    check="gatcore.kernels.checks.fixed:check_vectors",
    fallback="the reference back end",
)
TRITON = FastPath(
    "the fixed-weight Triton kernel",
    "gatcore.kernels.cuda.backend:CudaBackend",
    check="gatcore.kernels.checks.fixed:check_cuda",
    fallback="the reference back end",
)


def load_backend(runtime: Runtime) -> Backend:
    """The back end that is asked for or, if it fails its self-check, the next slower one on the device.

    Only that one is imported: torch alone takes longer to load than most jobs run.
    """
    with runtime.usage.recording() as usage:
        if fast := _load_fast(runtime):
            usage.backends.add(runtime.backend_name)
            return fast
        usage.backends.add("reference")
    from gatcore.kernels.reference.backend import ReferenceBackend

    return ReferenceBackend(runtime.device)


def _load_fast(runtime: Runtime) -> Backend | None:
    match runtime.backend_name:
        case "cpu":
            backend = load_checked(BANDS_AND_ROWS, "cpu") or load_checked(ROWS_ALONE, "cpu")
            return backend(runtime.threads) if backend else None
        case "cuda":
            backend = load_checked(TRITON, runtime.device)
            return backend(runtime.device) if backend else None
        case "reference":
            return None
        case name:
            raise ValueError(f"no back end is called {name!r}: choose cpu, cuda or reference")
