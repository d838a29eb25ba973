"""Loading a dataset for a worker. A large one is mapped from files, which all of a machine's slots share."""

import fcntl
import io
import logging
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

import numpy as np
from sqlalchemy import func, select

from gatcore.datasets import storage
from gatcore.datasets.dataset import Dataset
from gatlab_store.data.chunks import CHUNK_BYTES, read_chunks
from gatlab_store.database import Database
from gatlab_store.errors import DatasetNotFound
from gatlab_store.tables import dataset_chunks

log = logging.getLogger(__name__)

LEAST_SHARED_BYTES = 64 << 20
_KEPT = 2
_FOLDER = "datasets"

Download = Callable[[IO[bytes]], None]


@lru_cache(maxsize=_KEPT)
def load_dataset(database: Database, digest: str) -> Dataset:
    """A digest's content never changes, so what is cached is never stale."""
    with database.read() as connection:
        chunks = connection.scalar(select(func.count()).select_from(dataset_chunks).filter_by(digest=digest))
    if not chunks:
        raise DatasetNotFound(digest)
    download = partial(_download, database, digest, chunks)
    if chunks * CHUNK_BYTES >= LEAST_SHARED_BYTES:
        try:
            return _mapped(database.settings.home, digest, download)
        except OSError as error:
            log.warning("this slot keeps its own copy of a dataset, since it cannot be shared: %s", error)
    download(buffer := io.BytesIO())
    return storage.load(buffer)


def forget(home: Path, digest: str) -> None:
    """On this machine. A process that has mapped the files can still read them."""
    shutil.rmtree(home / _FOLDER / digest, ignore_errors=True)


def _mapped(home: Path, digest: str, download: Download) -> Dataset:
    folder = home / _FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        others = sorted(
            (it for it in folder.iterdir() if it.is_dir() and it.name != digest), key=os.path.getmtime
        )
        for old in others[: 1 - _KEPT]:
            shutil.rmtree(old, ignore_errors=True)
        if (dataset := _read_if_whole(folder / digest)) is None:
            _unpack(download, folder / digest)
            dataset = _read(folder / digest)
        (folder / digest).touch()
        return dataset


def _read(files: Path) -> Dataset:
    # Copy on write: torch wants arrays that may be written to, and no write may reach the files.
    return storage.from_arrays(
        {it.stem: np.asarray(np.load(it, mmap_mode="c")) for it in files.glob("*.npy")}
    )


def _read_if_whole(files: Path) -> Dataset | None:
    """A crash or a full disk may have left the files short or wrong."""
    try:
        dataset = _read(files)
    except (KeyError, ValueError, EOFError):
        return None
    return dataset if storage.digest_of(dataset) == files.name else None


def _unpack(download: Download, files: Path) -> None:
    # New files, because other processes may have the old ones mapped.
    shutil.rmtree(files, ignore_errors=True)
    try:
        with tempfile.TemporaryFile(dir=files.parent) as packed:
            download(packed)
            with zipfile.ZipFile(packed) as archive:
                archive.extractall(files)
    except BaseException:
        shutil.rmtree(files, ignore_errors=True)
        raise


def _download(database: Database, digest: str, chunks: int, file: IO[bytes]) -> None:
    """One query for each chunk, since a driver holds all of a query's rows at once."""
    with database.read() as connection:
        file.writelines(
            read_chunks(connection, dataset_chunks, digest=digest, position=it) for it in range(chunks)
        )
    file.seek(0)
