"""The arrays of an .npz file, read without unpickling and without trusting the sizes it claims."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.report import shown
from gatcore.errors import DatasetError
from gatcore.limits import Limits

# zipfile unpacks the other methods without a bound on memory, and numpy writes none of them.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    SyntaxError,
    TokenError,
)


class Archive:
    def __init__(self, source: InputFile, file: zipfile.ZipFile, limits: Limits) -> None:
        self.source, self._file, self._limits = source, file, limits
        members = file.infolist()
        self._size = sum(member.file_size for member in members)
        source.check_unpacked(self._size, limits)
        self._members = {m.filename.removesuffix(".npy"): m for m in members if m.filename.endswith(".npy")}
        if not self._members or any(member.compress_type not in _METHODS for member in members):
            raise source.fault(
                "it is a zip archive, but not one from numpy.savez. "
                "Unpack tables before sending them, and save a spreadsheet as CSV"
            )
        self.unread = list(self._members)

    def first(self, *names: str) -> str | None:
        """The first of these arrays that the file has."""
        return next((name for name in names if name in self._members), None)

    def fault(self, name: str, detail: str) -> DatasetError:
        return self.source.fault(f"array {shown(name)} {detail}")

    def read(self, name: str, kinds: str) -> NDArray[Any]:
        """`kinds` are the numpy dtype kinds that make sense for this array."""
        if name not in self._members:
            raise self.fault(name, "is missing")
        self._check_header(name, kinds)
        self.unread.remove(name)
        with _damage_explained(self.source), self._file.open(self._members[name]) as stream:
            return npy.read_array(stream, allow_pickle=False)

    def _check_header(self, name: str, kinds: str) -> None:
        member = self._members[name]
        with _damage_explained(self.source), self._file.open(member) as stream:
            is_short = npy.read_magic(stream) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise self.fault(
                name, "holds pickled objects, which are never read. Save it as numbers or as str"
            )
        if dtype.kind not in kinds:
            raise self.fault(name, f"cannot be of type {dtype}")
        # Narrow values are widened to four bytes once they are read.
        self._size += max(math.prod(shape) * max(dtype.itemsize, 4) - member.file_size, 0)
        self.source.check_unpacked(max([self._size, *shape]), self._limits)
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise self.fault(name, f"claims the shape {shape}, which is more than the file holds")


@contextmanager
def open_archive(source: InputFile, limits: Limits) -> Iterator[Archive]:
    with _damage_explained(source):
        file = zipfile.ZipFile(source.path)
    with file:
        yield Archive(source, file, limits)


@contextmanager
def _damage_explained(source: InputFile) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise source.fault(f"the npz file is damaged or cut short ({error})") from None
