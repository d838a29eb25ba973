import threading

import pytest
from sqlalchemy import func, select

from gatcore.datasets import storage
from gatlab_store.data import chunks
from gatlab_store.data.dataset_cache import load_dataset
from gatlab_store.data.datasets import (
    Content,
    DatasetConflict,
    DatasetNotFound,
    add_dataset,
    delete_dataset,
    get_dataset,
    list_datasets,
)
from gatlab_store.tables import dataset_chunks
from tests.support.datasets import Importer, digest


@pytest.fixture
def content(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)

    def make(nodes="id,label\na,9\nb,10\nc,9\n", edge_feature_columns=None):
        dataset, report = Importer(tmp_path)(
            nodes=nodes, edges="a,b,0.5\n", edge_feature_columns=edge_feature_columns
        )
        path = tmp_path / digest(dataset)
        with path.open("wb") as file:
            return Content(path, storage.save(dataset, file), dataset.facts, report)

    return make


def count_chunks(database):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(dataset_chunks))


def test_a_dataset_is_stored_in_chunks_and_cached_once_loaded(database, content):
    stored = content()
    record, is_new = add_dataset(database, "graph", "ann", stored)
    assert is_new
    assert list_datasets(database) == [get_dataset(database, "graph")] == [record]
    assert (record.facts, list(record.report.class_sizes)) == (stored.facts, ["9", "10"])
    assert count_chunks(database) > 1
    loaded = load_dataset(database, record.digest)
    assert digest(loaded) == record.digest
    assert load_dataset(database, record.digest) is loaded


def test_a_name_keeps_its_content(database, content):
    record, _ = add_dataset(database, "graph", "ann", content())
    before = count_chunks(database)
    assert add_dataset(database, "graph", "bob", content()) == (record, False)
    with pytest.raises(DatasetConflict):
        add_dataset(database, "graph", "ann", content("id\na\nb\n"))
    assert count_chunks(database) == before


def test_equal_content_is_stored_once_and_goes_with_its_last_name(database, content):
    first, _ = add_dataset(database, "first", "ann", content())
    before = count_chunks(database)
    second, _ = add_dataset(database, "second", "ann", content())
    assert count_chunks(database) == before
    delete_dataset(database, first)
    assert count_chunks(database) == before
    delete_dataset(database, second)
    assert count_chunks(database) == 0
    with pytest.raises(DatasetNotFound):
        delete_dataset(database, second)


def test_adding_one_name_while_another_is_deleted_keeps_the_content(database, content):
    stored = content()
    record, _ = add_dataset(database, "0", "ann", stored)
    expected = count_chunks(database)
    for turn in range(1, 20):
        deleting = threading.Thread(target=delete_dataset, args=(database, record))
        deleting.start()
        record, _ = add_dataset(database, str(turn), "ann", stored)
        deleting.join()
        assert count_chunks(database) == expected
