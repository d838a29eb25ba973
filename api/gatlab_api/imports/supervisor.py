"""Imports run in a process of their own, so that they neither hold the API's GIL nor take its memory."""

import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fastapi import UploadFile

from gatcore.datasets.catalogue import find_entry, replacement_warning
from gatcore.datasets.dataset import DatasetFacts
from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.input_file import InputFile
from gatcore.errors import DatasetError, dataset_error
from gatcore.experiments.twin_fit import fit_twin
from gatcore.limits import Limits
from gatcore.sources.twin import Twin
from gatlab_api.imports.process import Order, Outcome
from gatlab_store.data.dataset_cache import load_dataset
from gatlab_store.data.datasets import Content, DatasetNotFound, DatasetRecord, add_dataset, get_dataset
from gatlab_store.database import Database

log = logging.getLogger(__name__)

# Each import may take gigabytes, so the others wait their turn.
_TURNS = threading.BoundedSemaphore(2)


class Stored(NamedTuple):
    record: DatasetRecord
    is_new: bool


def import_dataset(
    database: Database, name: str, owner: str, uploads: Mapping[str, UploadFile], options: ImportOptions
) -> Stored:
    """With no uploads, `name` is a public graph's. Blocks until the dataset is stored."""
    if not uploads:
        find_entry(name)  # An unknown name is refused without waiting for a turn.
    with _carried_out(database, name, owner, uploads, options, is_preview=False) as (path, outcome):
        if isinstance(outcome.result, DatasetError):
            raise outcome.result
        return Stored(*add_dataset(database, name, owner, Content(path, *outcome.result)))


def preview_dataset(
    database: Database, name: str, owner: str, uploads: Mapping[str, UploadFile], options: ImportOptions
) -> Outcome:
    with _carried_out(database, name, owner, uploads, options, is_preview=True) as (_, outcome):
        return outcome


def dataset_facts(database: Database, owner: str, may_download: bool) -> Callable[[str], DatasetFacts]:
    """The lookup for `make_plan`. A public graph is imported when a submitted spec first names it."""

    def facts(name: str) -> DatasetFacts:
        try:
            return get_dataset(database, name).facts
        except DatasetNotFound:
            if not may_download:
                return find_entry(name).facts
            return import_dataset(database, name, owner, {}, ImportOptions()).record.facts

    return facts


def dataset_twins(database: Database, owner: str) -> Callable[[str], Twin]:
    """The same for `like`. No estimate can be made without the fit, so a public graph is always imported."""

    def twin(name: str) -> Twin:
        dataset_facts(database, owner, may_download=True)(name)
        return _twin(database, get_dataset(database, name).digest)

    return twin


@lru_cache(maxsize=64)
def _twin(database: Database, digest: str) -> Twin:
    """The editor checks its spec after every change."""
    return fit_twin(load_dataset.__wrapped__(database, digest))


@contextmanager
def _carried_out(
    database: Database,
    name: str,
    owner: str,
    uploads: Mapping[str, UploadFile],
    options: ImportOptions,
    is_preview: bool,
) -> Iterator[tuple[Path, Outcome]]:
    settings = database.settings
    limits = Limits(**settings.model_dump(include=set(Limits.model_fields)))
    with _TURNS, tempfile.TemporaryDirectory(prefix="gatlab-import-") as scratch:
        folder = Path(scratch)
        sources = {role: _saved(upload, folder / role) for role, upload in uploads.items()}
        order = Order(
            name, sources, options, limits, settings.dataset_mirror, folder, os.getpid(), is_preview
        )
        outcome = _in_own_process(order)
        if isinstance(outcome.result, tuple) and (
            warning := replacement_warning(name, owner, *outcome.result)
        ):
            outcome.result[2].warn(warning)
        yield order.output, outcome


def _saved(upload: UploadFile, path: Path) -> InputFile:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file, 1 << 20)
    return InputFile(path, (upload.filename or path.name)[-200:])


def _in_own_process(order: Order) -> Outcome:
    """The pickles pass between two of our own processes; the user's files travel as paths."""
    finished = subprocess.run(
        [sys.executable, "-P", "-c", "from gatlab_api.imports.process import main; main()"],
        input=pickle.dumps(order),
        capture_output=True,
        # No import multiplies matrices, and BLAS takes long to start its threads.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
        check=False,
    )
    if finished.returncode < 0:
        log.warning("an import was ended by signal %d", -finished.returncode)
        if -finished.returncode in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT):
            raise dataset_error("the file crashed the library that reads it, so it is most likely damaged")
        raise dataset_error("the import was killed, most likely because the server ran out of memory")
    if finished.returncode:
        raise RuntimeError(f"an import failed:\n{finished.stderr.decode(errors='replace')}")
    outcome: Outcome = pickle.loads(finished.stdout)
    return outcome
