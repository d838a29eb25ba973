"""Which processor or card this is."""

import platform
from functools import cache
from pathlib import Path


@cache
def device_name(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    # `platform.processor` is empty on Linux.
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


@cache
def compile_target(device: str) -> str:
    """What a compiler sees of the device. A virtual machine may hide features behind the same name."""
    if device != "cpu":
        import torch

        return "sm_{}{}".format(*torch.cuda.get_device_capability(device))
    from llvmlite import binding

    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system, and numba then uses none.
        features = ""
    return f"{binding.get_process_triple()} {binding.get_host_cpu_name()} {features}"
