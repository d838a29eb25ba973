"""A file to import: what is in it, and whether it may be unpacked."""

import glob
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gatcore.errors import DatasetError, dataset_error, pointer
from gatcore.limits import Limits

FileFormat = Literal["npz", "parquet", "graphml", "gml", "text"]

_GRAPHML = re.compile(rb"\s*<(\?xml|!--|!DOCTYPE|graphml)")
_GML = re.compile(rb'(^|[\r\n]|" )\s*graph\s*\[')
_NOT_TEXT_TABLES = (".npz", ".parquet", ".graphml", ".gml", ".json", ".mtx", ".html", ".xlsx", ".pt", ".pkl")
_LONG_START = 128 << 20
_EXTREME_RATIO = 100


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str
    """What the user calls the file."""

    def fault(self, detail: str, line: int | None = None, option: str | None = None) -> DatasetError:
        """`option` is the one that would mend it, which a form can then point at."""
        place = self.name if line is None else f"{self.name}, line {line}"
        return dataset_error(f"{place}: {detail}", pointer(option) if option else "")

    def check_unpacked(self, size: int, limits: Limits) -> None:
        if size > limits.max_unpacked_bytes:
            raise self.fault(f"it unpacks to more bytes than {limits.describe('max_unpacked_bytes')}")

    def check_nodes(self, count: int, limits: Limits) -> None:
        if count > limits.max_nodes:
            raise self.fault(f"it has more nodes than {limits.describe('max_nodes')}")

    @property
    def pattern(self) -> str:
        """The path for duckdb, which takes every path as a pattern."""
        return glob.escape(str(self.path.resolve()))

    @property
    def is_gzipped(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"

    def binary(self) -> gzip.GzipFile | io.BufferedReader:
        return gzip.GzipFile(self.path) if self.is_gzipped else self.path.open("rb")

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        try:
            with io.TextIOWrapper(self.binary(), encoding="utf-8-sig") as file:
                yield file
        except UnicodeDecodeError:
            raise self.fault(
                "it is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet)"
            ) from None

    def identify(self, limits: Limits) -> FileFormat:
        """Goes by the content, since names are often wrong. Call it before anything reads the file."""
        if self.is_gzipped:
            self._measure_gzip(limits)
        with self.binary() as file:
            head = file.read(4096).removeprefix(b"\xef\xbb\xbf")
        if not head:
            raise self.fault("the file is empty")
        if head[257:262] == b"ustar":
            raise self.fault("it is a tar archive. Unpack it, and send the files in it")
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PAR1\x15")):
            if self.is_gzipped:
                raise self.fault("npz and Parquet files are compressed already. Send it without gzip")
            return "npz" if head.startswith(b"PK") else "parquet"
        if head.startswith((b"\x80", b"\x93NUMPY")):
            raise self.fault("pickles and single .npy arrays are not read. Save the arrays with numpy.savez")
        if _GRAPHML.match(head):
            return "graphml"
        if _GML.search(head):
            return "gml"
        # Almost any text can pass for an edge list.
        if self.name.lower().removesuffix(".gz").endswith(_NOT_TEXT_TABLES):
            raise self.fault(
                "it is not a valid npz, Parquet, GraphML or GML file. If it is a table, name it .csv"
            )
        return "text"

    def _measure_gzip(self, limits: Limits) -> None:
        """A gzip file states its size only modulo 4 GiB, and may lie, so unpack it and keep nothing."""
        packed = self.path.stat().st_size
        try:
            with self.path.open("rb") as raw, gzip.GzipFile(fileobj=raw) as file:
                while file.read(1 << 20):
                    self.check_unpacked(file.tell(), limits)
                    # Reaching the limit takes seconds. A long, extremely repetitive start tells sooner.
                    if file.tell() > _LONG_START and (ratio := file.tell() / raw.tell()) > _EXTREME_RATIO:
                        self.check_unpacked(int(ratio * packed), limits)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.fault(f"the gzip file is damaged or cut short ({error})") from None
