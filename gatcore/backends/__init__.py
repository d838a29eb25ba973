"""Interchangeable engines that evaluate fixed-weight attention."""

from gatcore.backends.interface import Backend
from gatcore.runtime import Runtime


def load_backend(runtime: Runtime) -> Backend:
    """Import only the back end that is asked for: torch alone takes longer to load than most jobs run."""
    match runtime.backend_name:
        case "cpu":
            from gatcore.backends.cpu import CpuBackend

            return CpuBackend(runtime.threads)
        case "reference":
            from gatcore.backends.reference import ReferenceBackend

            return ReferenceBackend(runtime.device)
        case "cuda":
            from gatcore.backends.cuda import CudaBackend

            return CudaBackend(runtime.device)
        case name:
            raise ValueError(f"no back end is called {name!r}: choose cpu, cuda or reference")
