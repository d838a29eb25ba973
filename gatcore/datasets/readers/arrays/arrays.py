"""A file's named arrays, whatever its format."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from gatcore.datasets.options import NO_COLUMN, separated
from gatcore.datasets.preview import SHOWN_ROWS, Column, Excerpt, Role
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.report import listed, shown, suggestion
from gatcore.datasets.splits import part_of_array
from gatcore.errors import DatasetError

ARRAY_FORMATS = {
    "npz": "npz:Npz",
    "npy": "npz:Npy",
    "mat": "matlab:Matlab",
    "mtx": "matrix_market:MatrixMarket",
    "ogb": "ogb:Ogb",
}
"""The class that reads each, by address, because some load a library that most imports do not need."""

NUMBERS, TEXT = "biuf", "US"
"""NumPy's kinds of type."""

_SHOWN_COLUMNS = 8


class Arrays(ABC):
    usual: ClassVar[Mapping[str, Sequence[str]]]
    """The names, best first, that give an array the role `count`, `id`, `features`, `label` or `edges`."""
    edge_lists: ClassVar[Sequence[str]] = ("edge_index", "edges")
    """The arrays that are pairs of nodes even when they are square."""
    first_id: ClassVar[int] = 0
    """What the first row's node is called."""
    may_count_from_one = False
    """Whether the node numbers inside an array may start at 1."""

    def __init__(self, source: InputFile, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.roles: dict[str, Role] = dict.fromkeys(self._open(), "ignored")
        self.nodes: int | None = None
        self.counted_by = ""
        """The array that first showed the number of nodes."""
        self.edge_shape: tuple[int, ...] = ()
        """How the shape of an array of edge data begins, once the edges have been read."""
        self._seen: dict[str, tuple[list[str], list[int]]] = {}

    @abstractmethod
    def _open(self) -> Iterable[str]:
        """Checks the file's size, and gives the names of its arrays."""

    @abstractmethod
    def _load(self, name: str) -> Any:
        """A NumPy array or a sparse matrix, whose size is checked before it is read."""

    def part_of(self, name: str) -> int | None:
        """The part of a split that the array holds, if any."""
        return part_of_array(name)

    def lacking(self, what: str) -> DatasetError:
        return self.source.fault(f"it has no {what}, only {listed(self.roles)}")

    @property
    def unused(self) -> list[str]:
        return [name for name, role in self.roles.items() if role == "ignored"]

    def guess(self, role: str) -> str | None:
        return next((name for name in self.usual.get(role, ()) if self.roles.get(name) == "ignored"), None)

    def take(self, usual: str, role: Role) -> str | None:
        """As `guess`, and gives that array the role."""
        if name := self.guess(usual):
            self.roles[name] = role
        return name

    def choose(self, name: str | None, option: str, role: Role) -> str | None:
        """As `assign`, for an option that may be left out or be `none`."""
        if not name or (name == NO_COLUMN and name not in self.roles):
            return None
        return self.assign(name, option, role)

    def assign(self, name: str, option: str, role: Role) -> str:
        """Gives the role to the array that an option names, by its exact name or else in any letter case."""
        alike = (
            [name] if name in self.roles else [it for it in self.roles if it.casefold() == name.casefold()]
        )
        if len(alike) != 1:
            detail = f"{option} is {shown(name)}, which is no array; the arrays are {listed(self.roles)}"
            raise self.source.fault(detail + suggestion(name, self.roles), option=option)
        if self.roles[alike[0]] not in ("ignored", role):
            raise self.source.fault(f"{shown(name)} is the {self.roles[alike[0]]} already", option=option)
        self.roles[alike[0]] = role
        return alike[0]

    def choose_all(self, entries: Sequence[str], option: str, role: Role) -> list[str]:
        return [
            found for name in separated(entries, self.roles) if (found := self.choose(name, option, role))
        ]

    def agree(self, name: str, nodes: int) -> None:
        """Every array must have the same number of nodes."""
        self.source.check_nodes(nodes, self.reading.limits)
        if self.nodes is None:
            self.nodes, self.counted_by = max(nodes, 0), name
        elif nodes != self.nodes:
            counts = f"has {nodes:,} nodes, but {self.counted_by!r} has {self.nodes:,}"
            raise self.fault(name, f"{counts}. Each must have a row, not a column, for each node")

    def first_number(self, lists: Mapping[str, Any]) -> int:
        """Whether these node numbers count from 0, as SciPy's users do, or from 1, as MATLAB's do."""
        filled = [values for values in lists.values() if values.size]
        if not (self.may_count_from_one and filled) or min(values.min() for values in filled) < 1:
            return 0
        if self.nodes is not None and max(values.max() for values in filled) < self.nodes:
            raise self.source.fault(
                f"{listed(lists)} could count the nodes from 0 or from 1, since neither 0 nor {self.nodes:,} "
                "occurs. Save the edges as an adjacency matrix, and a split as masks"
            )
        self.reading.report.notes.append(f"{self.source.name}: in {listed(lists)}, the nodes count from 1.")
        return 1

    def fault(self, name: str, detail: str) -> DatasetError:
        return self.source.fault(f"array {shown(name)} {detail}")

    def read(self, name: str, kinds: str) -> Any:
        """`kinds` are the numpy dtype kinds that make sense for this array."""
        values = self._load(name)
        self._seen[name] = _first_rows(values), list(values.shape)
        if values.dtype.kind not in kinds:
            raise self.fault(name, f"cannot be of type {values.dtype}")
        return values

    def peek(self, name: str) -> Any:
        """An array that nothing depends on, or None if it cannot be read."""
        with suppress(DatasetError):
            return self.read(name, NUMBERS + TEXT)
        return None

    def excerpt(self) -> Excerpt:
        for name in self.roles.keys() - self._seen.keys():
            self.peek(name)
        columns = [Column(name, role, *self._seen.get(name, ([], None))) for name, role in self.roles.items()]
        return Excerpt(self.source.name, "arrays", columns)


def open_arrays(source: InputFile, reading: Reading) -> Arrays:
    arrays: Arrays = pkgutil.resolve_name(f"{__package__}.{ARRAY_FORMATS[source.format]}")(source, reading)
    reading.shown.append(arrays.excerpt)
    return arrays


def _first_rows(values: Any) -> list[str]:
    if sparse.issparse(values):
        entries = values.tocoo()
        first = zip(entries.row[:SHOWN_ROWS], entries.col, entries.data, strict=False)
        return [f"({row}, {column}): {value!s}" for row, column, value in first]
    rows = values[:SHOWN_ROWS] if values.ndim else [values]
    return [" ".join(map(str, np.asarray(row).flat[:_SHOWN_COLUMNS])) for row in rows]
