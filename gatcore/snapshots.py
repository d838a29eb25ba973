"""A user's Python module as it was at one moment, so that a later edit cannot change a job midway."""

import ast
import hashlib
import importlib
import importlib.util
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.metadata import packages_distributions
from pathlib import Path
from types import CodeType, ModuleType
from typing import Self

_distributions = cache(packages_distributions)


@dataclass(frozen=True)
class Snapshot:
    """Taking one runs none of the code."""

    root: Path
    """The folder from which its local modules are imported."""
    files: dict[str, bytes]
    """By path: the module's own source first, and then that of each local module that it may import."""
    module: str | None
    """Its name, if it is installed."""

    @classmethod
    def of_file(cls, path: Path) -> Self:
        """Its local modules are those beside it. Raises `OSError` if it cannot be read."""
        return cls(path.parent, _with_imports(path.parent, [path], lambda _: True), None)

    @classmethod
    def of_module(cls, name: str) -> Self:
        """Its local modules are the rest of its package, and those beside it that are no other library."""
        package = name.partition(".")[0]
        found = importlib.util.find_spec(package)
        folders = list(found.submodule_search_locations or [found.origin or ""]) if found else [""]
        root = Path(folders[0]).parent
        files = _with_imports(root, list(_files_of(root, name))[::-1], partial(_belong_together, package))
        return cls(root, files, name)

    @cached_property
    def digest(self) -> str:
        """The same on every machine, wherever the files lie."""
        named = sorted((Path(path).relative_to(self.root).parts, text) for path, text in self.files.items())
        return hashlib.sha256(repr(named).encode()).hexdigest()

    def load(self) -> ModuleType:
        """Imports it from the snapshot. Two of them may each have a `utils`, so the last one is unloaded."""
        _IMPORTER.serve(self)
        if self.module:
            return importlib.import_module(self.module)
        name = f"gatlab_layers_{self.digest[:12]}"
        if name not in sys.modules:
            path = next(iter(self.files))
            loader = _Loader(name, path)
            sys.modules[name] = module = ModuleType(name)
            module.__file__, module.__loader__ = path, loader
            try:
                loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def _with_imports(root: Path, waiting: list[Path], is_local: Callable[[str], bool]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for path in waiting:
        if str(path) not in files:
            files[str(path)] = text = path.read_bytes()
            for name in _imported_names(text, path.relative_to(root).parent.parts):
                if (found := list(_files_of(root, name))) and is_local(name.partition(".")[0]):
                    waiting += found
    return files


def _belong_together(package: str, other: str) -> bool:
    if other in (package, __package__):
        return other == package
    return set(_distributions().get(other, ())) <= set(_distributions().get(package, ()))


@lru_cache(maxsize=1024)
def _imported_names(text: bytes, package: tuple[str, ...]) -> list[str]:
    """Also those inside functions. Some may be attributes, which match no file."""
    names = []
    with suppress(SyntaxError, ValueError):  # Importing it will report that.
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) + 1 - node.level] if node.level else ()
                names += [".".join(filter(None, [*above, node.module, it.name])) for it in node.names]
    return names


def _files_of(root: Path, module: str) -> Iterator[Path]:
    """Importing `a.b` also runs `a`."""
    for part in module.split("."):
        root /= part
        yield from filter(Path.is_file, (root / "__init__.py", root.with_suffix(".py")))


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        text = _IMPORTER.files[self.path]
        # Tracebacks then quote the lines that ran, whatever the file now holds.
        lines = importlib.util.decode_source(text).splitlines(keepends=True)
        linecache.cache[self.path] = len(text), None, lines, self.path
        return compile(text, self.path, "exec", dont_inherit=True)


class _Importer:
    """Finds modules as Python does, but reads those of one snapshot from it."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._root: str | None = None

    def serve(self, snapshot: Snapshot) -> None:
        if snapshot.files == self.files:
            return
        for name, module in list(sys.modules.items()):
            if isinstance(getattr(module, "__dict__", {}).get("__loader__"), _Loader):
                del sys.modules[name]
        if self._root in sys.path:
            sys.path.remove(self._root)
        self.files, self._root = snapshot.files, None
        if snapshot.module is None and str(snapshot.root) not in sys.path:
            self._root = str(snapshot.root)
            sys.path.insert(0, self._root)
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        importlib.invalidate_caches()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        found = PathFinder.find_spec(name, path)
        if found is None or found.origin not in self.files:
            return None
        found.loader = _Loader(name, found.origin)
        return found


_IMPORTER = _Importer()
