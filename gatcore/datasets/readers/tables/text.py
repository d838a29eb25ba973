"""Tables in text files: CSV, TSV or space-separated, gzipped or not."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice

from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.tables.layout import DELIMITERS, Layout, Vocabulary, detect_layout, split_lines
from gatcore.datasets.readers.tables.table import Scan, Table
from gatcore.datasets.report import listed, shown

_SAMPLE_LINES = 500
_SAMPLE_CHARACTERS = 100_000
_LONGEST_SAMPLE_LINE = 1 << 24


def open_text_table(source: InputFile, vocabulary: Vocabulary) -> Table:
    sample = _first_lines(source)
    layout = detect_layout(sample, vocabulary)
    if layout is None:
        raise source.fault("it has no rows, only blank lines and comments")
    header = layout.header
    separated = f"separated by {DELIMITERS[layout.delimiter]}" if layout.width > 1 else "one column"
    notes = [f"{source.name}: {separated}, {f'header on line {header.line}' if header else 'no header'}."]
    if header and (title := [line.strip() for line in sample[: header.line - 1] if line.strip()]):
        notes.append(f"{source.name}: skipped above the header: {listed(title)}.")
    return Table(
        source,
        columns=list(header.cells) if header else [str(number + 1) for number in range(layout.width)],
        rows=lambda: _rows(source, layout),
        has_header=header is not None,
        decimal_mark="," if layout.delimiter == ";" else ".",
        scan=_scan(source, layout),
        notes=notes,
    )


def _first_lines(source: InputFile) -> list[str]:
    lines: list[str] = []
    size = 0
    with source.text() as file:
        while len(lines) < _SAMPLE_LINES and (size < _SAMPLE_CHARACTERS or len(lines) < 10):
            if not (line := file.readline(_LONGEST_SAMPLE_LINE)):
                break
            lines.append(line)
            size += len(line)
            if "\0" in line:
                raise source.fault("it has a NUL character, so it is not UTF-8 text", len(lines))
            if len(line) == _LONGEST_SAMPLE_LINE:
                raise source.fault("the line is too long to be a row of a table", len(lines))
    return lines


def _rows(source: InputFile, layout: Layout) -> Iterator[tuple[int, Sequence[str]]]:
    """The data rows. This is the definition of the format; the scan below is only a faster way to it."""
    skipped, names = layout.header or (0, [])
    width, line = layout.width, skipped
    with source.text() as file:
        reader = split_lines(islice(file, skipped, None), layout.delimiter, strict=True)
        try:
            for cells in reader:
                start, line = line + 1, skipped + reader.line_num
                # Files that were joined end to end repeat their header.
                if cells == names or not (cells and (cells[0].strip() or "".join(cells).strip())):
                    continue
                if len(cells) == width:
                    yield start, cells
                elif len(cells) > width and not "".join(cells[width:]).strip():
                    yield start, cells[:width]
                elif not cells[0].startswith("#"):
                    raise source.fault(_ragged(cells, layout), start)
        except csv.Error as error:
            raise source.fault(
                f"a quotation mark is out of place or never closed ({error})", line + 1
            ) from None


def _ragged(cells: list[str], layout: Layout) -> str:
    count = f"{len(cells)} value{'s' * (len(cells) != 1)}"
    expected = f"{'the header has' if layout.header else 'most rows have'} {layout.width}"
    advice = "If it is a remark, start it with '# '"
    # R's write.table gives the column of row names no name.
    if len(cells) - layout.width == (1 if layout.header else -1):
        advice += "; if the header has no name for the first column, add one"
    return (
        f"the row {shown(layout.delimiter.join(cells))} has {count}, but {expected} "
        f"(separated by {DELIMITERS[layout.delimiter]}). {advice}"
    )


def _scan(source: InputFile, layout: Layout) -> Scan | None:
    first = next(_rows(source, layout), None)
    if first is None:
        return None
    columns = {f"c{at}": "VARCHAR" for at in range(layout.width)}
    compression = "gzip" if source.is_gzipped else "none"
    return Scan(
        "FROM read_csv(?, auto_detect = false, header = false, quote = '\"', escape = '\"', "
        "delim = ?, skip = ?, columns = ?, compression = ?)",
        [source.pattern, layout.delimiter, first[0] - 1, columns, compression],
    )
