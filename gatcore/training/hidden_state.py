"""Notices when a user's layer remembers anything outside its parameters and buffers.

Pickle only serves to walk the objects: its bytes go into a digest, and are never stored or loaded.
"""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from gatcore.nn import Network
from gatcore.nn.own import OwnLayer

_LIBRARIES = {*sys.stdlib_module_names, "gatcore", "numpy", "scipy", "torch", "torch_geometric"}
"""Their globals hold nothing that changes a number, but for the generators that a checkpoint saves."""


def hidden_state(network: Network) -> bytes | None:
    """A digest of all that the users' layers can reach, or None if some of it cannot be read.

    It covers attributes, classes, closures and globals, and can be compared only within one process.
    """
    digest = hashlib.sha256()
    walker = _Walker(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    try:
        tensors = *network.named_parameters(), *network.named_buffers()
        walker.saved = {tensor.untyped_storage().data_ptr(): name for name, tensor in tensors}
        walker.dump([layer.module for layer in network.layers if isinstance(layer, OwnLayer)])
    except Exception:
        return None
    return digest.digest()


class _Walker(pickle.Pickler):
    saved: dict[int, str]
    """The names of the parameters and buffers, by the address of their memory."""

    def reducer_override(self, value: Any) -> Any:
        contents = self._contents(value)
        # As the state of an empty object, the contents may refer back to the value.
        return NotImplemented if contents is None else (tuple, (), contents)

    def _contents(self, value: Any) -> object:
        """None where pickle's own account is complete. It gives only the name of a class or a function."""
        match value:
            case Tensor(layout=torch.strided):
                held = self.saved.get(value.untyped_storage().data_ptr()) or value.numpy(force=True)
                # The optimiser would not follow a parameter that took another's place.
                identity = isinstance(value, nn.Parameter) and id(value)
                return (
                    held,
                    identity,
                    value.requires_grad,
                    value.storage_offset(),
                    value.stride(),
                    vars(value),
                )
            case nn.Module():
                return type(value), vars(value)
            case FunctionType():
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                scope = {} if _is_library(value.__globals__.get("__name__")) else value.__globals__
                named = [scope.get(name) for name in _names(value.__code__)]
                return id(value.__code__), cells, named, value.__defaults__, value.__kwdefaults__, vars(value)
            case type() if not _is_library(value.__module__):
                return value.__bases__, _members(value)
            case ModuleType():
                return value.__name__, None if _is_library(value.__name__) else _members(value)
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return value.fget, value.fset
            case cached_property():
                return [value.func]
            case object(cache_info=usage, __wrapped__=function):
                return usage().misses, function
        return None


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _members(owner: object) -> dict[str, object]:
    """Without Python's own bookkeeping, which pickle cannot read and also adds to."""
    return {
        name: member
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
