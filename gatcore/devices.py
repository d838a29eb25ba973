"""Which processor or card this is."""

import platform
from functools import cache
from pathlib import Path

_KIND_OF_PROCESSOR = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU part")


@cache
def device_name(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    # `platform.processor` is empty on Linux.
    return _processor_facts().get("model name") or platform.processor() or platform.machine()


@cache
def processor_type(device: str) -> str:
    """Tells apart the generations that a virtual machine gives one name. It loads no compiler."""
    import numpy as np

    facts = [_processor_facts().get(name) for name in _KIND_OF_PROCESSOR]
    vectors = np.show_config(mode="dicts")["SIMD Extensions"]
    return str([device_name(device), device_name("cpu"), facts, vectors])


def _processor_facts() -> dict[str, str]:
    description = Path("/proc/cpuinfo")
    first = description.read_text().partition("\n\n")[0] if description.exists() else ""
    return {name.strip(): it.strip() for name, _, it in (line.partition(":") for line in first.splitlines())}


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
