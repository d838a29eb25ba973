"""Named columns of text, with the line that each row came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gatcore.datasets.options import NO_COLUMN, separated
from gatcore.datasets.preview import SHOWN_ROWS, Column, Excerpt, Holds, Role
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.tables.names import simplified
from gatcore.datasets.report import listed, shown, suggestion
from gatcore.errors import DatasetError

# Batches this small stay in the cache and never wake the garbage collector, which halves the time.
_BATCH_ROWS = 200
_SAMPLE_CELLS = 50_000


class Row(NamedTuple):
    line: int
    cells: Sequence[str]


class ColumnChunk(NamedTuple):
    lines: Sequence[int]
    columns: list[Sequence[str]]


class Scan(NamedTuple):
    """How duckdb can read the rows: an SQL query whose text columns are c0, c1, and so on."""

    query: str
    parameters: list[object]


@dataclass
class Table:
    source: InputFile
    columns: list[str]
    rows: Callable[[], Iterator[tuple[int, Sequence[str]]]]
    """Reads the table again from the top. Every row has a cell for each column."""
    has_header: bool = True
    decimal_mark: str = "."
    """The mark to believe in a number such as 1,234, which could be read either way."""
    scan: Callable[[], Scan | None] = lambda: None
    notes: Callable[[], list[str]] = list
    """How it was read, and what was skipped. Ask once its rows have been read."""
    roles: dict[int, Role] = field(default_factory=dict)
    """What each column is used for, as far as that has been decided."""

    def fault(self, line: int, detail: str, option: str | None = None) -> DatasetError:
        return self.source.fault(detail, line, option)

    def batches(self, size: int = _BATCH_ROWS) -> Iterator[ColumnChunk]:
        rows = self.rows()
        while batch := list(islice(rows, size)):
            lines, cells = zip(*batch, strict=True)
            yield ColumnChunk(lines, list(zip(*cells, strict=True)))

    def cells(self, column: int) -> Iterator[tuple[int, str]]:
        return ((line, cells[column].strip()) for line, cells in self.rows())

    @cached_property
    def sample(self) -> list[list[str]]:
        """The top of each column: enough to guess what it holds."""
        size = max(_SAMPLE_CELLS // len(self.columns), _BATCH_ROWS)
        top = next((batch.columns for batch in self.batches(size)), [() for _ in self.columns])
        return [[cell.strip() for cell in cells] for cells in top]

    def excerpt(self, holds: Holds) -> Excerpt:
        rows: list[Sequence[str]] = []
        with suppress(DatasetError):
            rows.extend(cells for _, cells in islice(self.rows(), SHOWN_ROWS))
        columns = [
            Column(name or str(at + 1), self.roles.get(at, "ignored"), [row[at] for row in rows])
            for at, name in enumerate(self.columns)
        ]
        return Excerpt(self.source.name, holds, columns)

    def named_for(self, *roles: Role) -> list[str]:
        return [name for at, name in enumerate(self.columns) if self.roles.get(at, "ignored") in roles]

    def title(self, column: int) -> str:
        """The column, as a message names it."""
        name = self.columns[column]
        return f"column {shown(name) if self.has_header and name else column + 1}"

    def matching(self, name: str) -> list[int]:
        """The columns that an option may mean: by their exact name, else in any spelling, else by number."""
        if found := self._positions.get(name):
            return found
        wanted = simplified(name)
        alike = [at for at, column in enumerate(self.columns) if wanted and simplified(column) == wanted]
        return alike or [at for at, column in enumerate(self.columns) if not column and name == str(at + 1)]

    def find(self, name: str, option: str) -> int:
        """The column that an option names."""
        if not (matches := self.matching(name)):
            have = f"the columns are {listed(self.columns)}{suggestion(name, self.columns)}"
            numbered = f"the table has no header, so number them from 1 to {len(self.columns)}"
            raise self.source.fault(
                f"{option} is {shown(name)}, which is no column; {have if self.has_header else numbered}",
                option=option,
            )
        return self._only(matches)

    def find_features(self, wanted: Sequence[str] | None) -> list[int] | None:
        """The columns that the option `feature_columns` names."""
        if wanted is None:
            return None
        if list(wanted) == [NO_COLUMN] and NO_COLUMN not in self.columns:
            return []
        return list(
            dict.fromkeys(self.find(it, "feature_columns") for it in separated(wanted, self._positions))
        )

    def guess(self, names: Iterable[str], taken: Iterable[int | None] = ()) -> int | None:
        """The column with the first of these names that the table has."""
        used = set(taken)
        simple = [None if at in used else column for at, column in enumerate(self._simple_names)]
        name = next((name for name in names if name in simple), None)
        return (
            None if name is None else self._only([at for at, column in enumerate(simple) if column == name])
        )

    def named(self, name: str | None, option: str) -> int | None:
        """As `find`, for an option that may be left out or be `none`."""
        if name is None or (name == NO_COLUMN and name not in self.columns):
            return None
        return self.find(name, option)

    @cached_property
    def _simple_names(self) -> list[str]:
        return [simplified(column) for column in self.columns]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, column in enumerate(self.columns):
            positions.setdefault(column, []).append(at)
        return positions

    def _only(self, matches: list[int]) -> int:
        if len(matches) > 1:
            raise self.source.fault(
                f"columns {matches[0] + 1} and {matches[1] + 1} are both called "
                f"{shown(self.columns[matches[0]])}. Rename or remove one"
            )
        return matches[0]
