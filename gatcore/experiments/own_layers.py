"""Where the layers that a spec names come from. A spec gives only a name, and so can never choose code."""

import hashlib
import inspect
import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, distributions, entry_points
from operator import attrgetter
from pathlib import Path
from typing import Any

from gatcore.errors import spec_error
from gatcore.snapshots import Snapshot
from gatcore.specs.validation import unknown
from gatcore.training.pyg import PYG_LAYERS, pyg_layer

ENTRY_POINT_GROUP = "gatlab.layers"
LayerClass = Callable[..., Any]


@dataclass(frozen=True)
class LayerVersion:
    """One version of a layer. Only `load` runs its code."""

    name: str
    version: str
    """The digest of its source, after the version of its package if it has one."""
    code: Snapshot | None = None
    """None for one of PyTorch Geometric's."""
    attribute: str | None = None
    """Its name in an installed module. A file has the table `LAYERS` instead."""

    def load(self) -> LayerClass:
        if self.code is None:
            return pyg_layer(self.name)
        if self.attribute:
            found: LayerClass = attrgetter(self.attribute)(self.code.load())
            return found
        table = table_of(self.code)
        if self.name not in table:
            raise spec_error("/models", unknown("layer", self.name, table))
        return table[self.name]


def layer_paths(setting: str) -> list[Path]:
    """The files that the value of GATLAB_LAYERS lists."""
    paths = filter(None, map(str.strip, re.split("[:,]", setting)))
    return [Path(path).expanduser().absolute() for path in paths]


def table_of(file: Snapshot) -> Mapping[str, LayerClass]:
    """Runs the file."""
    table = getattr(file.load(), "LAYERS", None)
    if not (isinstance(table, Mapping) and all(isinstance(name, str) for name in table)):
        example = 'LAYERS = {"my_conv": MyConv}'
        raise spec_error("", f"{next(iter(file.files))} must name its layers in a dict, as in {example}")
    return table


def file_layers(file: Snapshot, names: Iterable[str]) -> dict[str, LayerVersion]:
    return {name: LayerVersion(name, file.digest, file) for name in names}


def installed_layers() -> dict[str, LayerVersion]:
    """As their sources now stand, which matters for a package that is installed to be edited."""
    found = dict(_pyg_layers())
    for entry in _entry_points():
        try:
            code = Snapshot.of_module(entry.module)
        except (OSError, ValueError, ImportError) as error:
            logging.getLogger(__name__).error("The layer %r is left out: %s", entry.name, error)
            continue
        version = f"{_version_of(entry)}+{code.digest[:16]}"
        found[entry.name] = LayerVersion(entry.name, version, code, entry.attr)
    return found


def find_layers(
    names: Collection[str], given: Mapping[str, LayerClass]
) -> tuple[Callable[[str], LayerClass], dict[str, str]]:
    """For a run in this process: a way to load each of these layers, and the version of each."""
    found: dict[str, LayerVersion] = {}
    if not given.keys() >= set(names):
        found = installed_layers()
        for file in map(Snapshot.of_file, reversed(layer_paths(os.environ.get("GATLAB_LAYERS", "")))):
            found |= file_layers(file, table_of(file))
    for name in sorted(set(names) - given.keys() - found.keys()):
        raise spec_error("/models", how_to_offer(name) or unknown("layer", name, [*given, *found]))
    versions = {name: _digest_of(given[name]) if name in given else found[name].version for name in names}
    return lambda name: given[name] if name in given else found[name].load(), versions


def how_to_offer(name: str) -> str | None:
    return f"{name} needs PyTorch Geometric: pip install 'gatlab[pyg]'" if name in PYG_LAYERS else None


def _digest_of(layer: LayerClass) -> str:
    try:
        return hashlib.sha256(inspect.getsource(layer).encode()).hexdigest()
    except (OSError, TypeError):  # Such as a class that a notebook defined.
        return "unknown"


@cache
def _entry_points() -> list[EntryPoint]:
    return list(entry_points(group=ENTRY_POINT_GROUP))


@cache
def _version_of(entry: EntryPoint) -> str:
    return entry.dist.version if entry.dist else "unknown"


@cache
def _pyg_layers() -> dict[str, LayerVersion]:
    versions = [package.version for package in distributions(name="torch_geometric")]
    return {name: LayerVersion(name, version) for version in versions[:1] for name in PYG_LAYERS}
