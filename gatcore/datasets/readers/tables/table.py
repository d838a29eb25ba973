"""Named columns of text, with the line that each row came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from gatcore.datasets.options import NO_COLUMN
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.tables.names import simplified
from gatcore.datasets.report import listed, shown
from gatcore.errors import DatasetError, dataset_error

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
    row_word: str = "line"
    scan: Scan | None = None
    notes: list[str] = field(default_factory=list)

    def fault(self, line: int, detail: str) -> DatasetError:
        return dataset_error(f"{self.source.name}, {self.row_word} {line}: {detail}")

    def batches(self, size: int = _BATCH_ROWS) -> Iterator[ColumnChunk]:
        rows = self.rows()
        while batch := list(islice(rows, size)):
            lines, cells = zip(*batch, strict=True)
            yield ColumnChunk(lines, list(zip(*cells, strict=True)))

    def sample(self) -> list[Sequence[str]]:
        """The top of each column: enough to guess what it holds."""
        size = max(_SAMPLE_CELLS // len(self.columns), _BATCH_ROWS)
        return next((batch.columns for batch in self.batches(size)), [() for _ in self.columns])

    def title(self, column: int) -> str:
        """The column, as a message names it."""
        return f"column {shown(self.columns[column]) if self.has_header else column + 1}"

    def find(self, name: str, option: str) -> int:
        """The column that an option names: by its exact name if there is one, else in any spelling."""
        matches = [at for at, column in enumerate(self.columns) if column == name] or self._like(name)
        if not matches:
            have = f"the columns are {listed(self.columns)}"
            numbered = f"the table has no header, so number them from 1 to {len(self.columns)}"
            raise self.source.fault(
                f"{option} is {shown(name)}, which is no column; {have if self.has_header else numbered}",
                option=option,
            )
        return self._only(matches)

    def guess(self, names: Iterable[str], taken: Iterable[int | None] = ()) -> int | None:
        """The column with the first of these names that the table has."""
        used = set(taken)
        simple = [None if at in used else simplified(column) for at, column in enumerate(self.columns)]
        name = next((name for name in names if name in simple), None)
        return (
            None if name is None else self._only([at for at, column in enumerate(simple) if column == name])
        )

    def named(self, name: str | None, option: str) -> int | None:
        """As `find`, for an option that may be left out or be `none`."""
        if name is None or (name == NO_COLUMN and name not in self.columns):
            return None
        return self.find(name, option)

    def _like(self, name: str) -> list[int]:
        wanted = simplified(name)
        return [at for at, column in enumerate(self.columns) if wanted and simplified(column) == wanted]

    def _only(self, matches: list[int]) -> int:
        if len(matches) > 1:
            raise self.source.fault(
                f"columns {matches[0] + 1} and {matches[1] + 1} are both called "
                f"{shown(self.columns[matches[0]])}. Rename or remove one"
            )
        return matches[0]
