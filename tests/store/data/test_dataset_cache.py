"""A large dataset is mapped from files that a machine's slots share."""

import mmap
import os

import numpy as np
import pytest

from gatcore.datasets import storage
from gatlab_store.data import dataset_cache
from gatlab_store.data.datasets import add_dataset, delete_dataset
from gatlab_store.errors import DatasetNotFound
from tests.store.data.test_datasets import content  # noqa: F401

load = dataset_cache.load_dataset.__wrapped__


@pytest.fixture
def add(database, content, monkeypatch):  # noqa: F811
    monkeypatch.setattr(dataset_cache, "LEAST_SHARED_BYTES", 1)
    return lambda *arguments: add_dataset(database, f"graph {hash(arguments)}", "ann", content(*arguments))[0]


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def test_slots_map_the_same_files_and_no_write_reaches_them(database, add):
    record = add()
    first, file = (
        load(database, record.digest),
        database.settings.home / "datasets" / record.digest / "indices.npy",
    )
    assert is_mapped(first.features)
    assert is_mapped(first.graph.indices)
    inode, first.features[:] = file.stat().st_ino, 7
    assert storage.digest_of(load(database, record.digest)) == record.digest
    assert file.stat().st_ino == inode

    delete_dataset(database, record)
    assert not file.parent.exists()
    with pytest.raises(DatasetNotFound):
        load(database, record.digest)


def test_edge_features_are_mapped_and_written_again_if_their_file_is_gone(database, add):
    digest = add("id\na\nb\n", "3").digest
    assert is_mapped(load(database, digest).edge_features)
    (database.settings.home / "datasets" / digest / "edge_features.npy").unlink()
    assert load(database, digest).edge_features.tolist() == [[0.5], [0.5]]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-4], lambda data: data[:-4] + b"abcd", lambda data: b""]
)
def test_damaged_files_are_written_again(database, add, damage):
    digest = add().digest
    load(database, digest)
    file = database.settings.home / "datasets" / digest / "features.npy"
    file.write_bytes(damage(file.read_bytes()))
    assert storage.digest_of(load(database, digest)) == digest


def test_only_the_two_latest_stay_on_the_disk(database, add):
    folder, digests = (
        database.settings.home / "datasets",
        [add(f"id,label\na,{it}\nb,9\n").digest for it in range(3)],
    )
    for moment, digest in enumerate(digests):
        load(database, digest)
        os.utime(folder / digest, (moment, moment))
    assert {it.name for it in folder.iterdir()} == {"lock", *digests[1:]}


def test_where_the_files_cannot_be_written_the_slot_keeps_its_own_copy(database, add, caplog):
    digest = add().digest
    database.settings.home.mkdir(exist_ok=True)
    (database.settings.home / "datasets").touch()
    assert storage.digest_of(load(database, digest)) == digest
    assert "cannot be shared" in caplog.text
