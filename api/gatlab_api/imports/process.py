"""The process that carries out one import. It loads no web or database library, so it starts quickly."""

import errno
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from gatcore.datasets import storage
from gatcore.datasets.dataset import DatasetFacts
from gatcore.datasets.options import ImportOptions
from gatcore.datasets.preview import Excerpt
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.report import Report
from gatcore.errors import DatasetError, dataset_error
from gatcore.limits import Limits
from gatlab_worker.priority import give_way


class Order(NamedTuple):
    name: str
    sources: dict[str, InputFile]
    """Empty for a public graph."""
    options: ImportOptions
    limits: Limits
    mirror: str | None
    folder: Path
    server_pid: int
    is_preview: bool

    @property
    def output(self) -> Path:
        return self.folder / "dataset.npz"


class Outcome(NamedTuple):
    result: tuple[str, DatasetFacts, Report] | DatasetError
    """The dataset's digest and description, or the reason for refusing it."""
    excerpts: list[Excerpt]
    """For a preview: the files that were opened, even if one was then refused."""


def carry_out(order: Order) -> Outcome:
    """Writes the dataset to `order.output`, unless this is a preview."""
    reading = Reading(order.options, order.limits, order.folder)
    result: tuple[str, DatasetFacts, Report] | DatasetError
    try:
        result = _import(order, reading)
    except DatasetError as error:
        result = error
    except MemoryError:
        return Outcome(dataset_error("the server has too little memory for this import"), [])
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return Outcome(dataset_error("the server's disk has too little room for this import"), [])
    return Outcome(result, reading.excerpts() if order.is_preview else [])


def _import(order: Order, reading: Reading) -> tuple[str, DatasetFacts, Report]:
    # The readers are imported here, because the API imports this module and needs none of them.
    if order.sources:
        from gatcore.datasets.files import import_files

        dataset, report = import_files(order.sources, reading)
    else:
        from gatcore.datasets.public import import_named

        dataset, report = import_named(order.name, order.mirror, order.folder, order.limits)
    if order.is_preview:
        return storage.digest_of(dataset), dataset.facts, report
    with order.output.open("wb") as file:
        return storage.save(dataset, file), dataset.facts, report


def _end_with_the_server(order: Order) -> None:
    while os.getppid() == order.server_pid:
        time.sleep(0.2)
    shutil.rmtree(order.folder, ignore_errors=True)
    os._exit(1)


def main() -> None:
    order = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_server, args=[order], daemon=True).start()
    give_way()
    # What a reader unpacks must go with the import's folder, even if this process is killed.
    tempfile.tempdir = str(order.folder)
    pickle.dump(carry_out(order), sys.stdout.buffer)
