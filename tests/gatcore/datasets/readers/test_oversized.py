"""Small files that would unpack to something huge are refused before that memory is taken."""

import gzip
import io
import tracemalloc
import zipfile

import duckdb
import numpy as np
import pytest

from tests.support.datasets import npz

MB = 1 << 20
EDGE = {"edge_index": [[0], [1]]}


def claiming(shape, descr="<f4"):
    """An npz whose `x` has a header and no data."""
    file = io.BytesIO(npz(**EDGE))
    with zipfile.ZipFile(file, "a") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue()


def parquet(folder, query):
    path = folder / "made.parquet"
    duckdb.execute(f"COPY ({query}) TO '{path}' (FORMAT parquet, COMPRESSION zstd)")
    return path.read_bytes()


def sparse_features(shape):
    return npz(**EDGE, x_data=[1.0], x_indices=[0], x_indptr=[0, 1, 1], x_shape=shape)


UNPACKED, NODES = "GATLAB_MAX_UNPACKED_BYTES", "GATLAB_MAX_NODES"
FILES = {
    # The trailer of a gzip file gives the size of its last member only.
    "gzip": (lambda _: gzip.compress(b"1,2\n" * (MB // 4)) * 5000 + gzip.compress(b"1,2\n"), UNPACKED),
    "npz": (lambda _: npz(**EDGE, x=np.zeros((2, 8 * MB), np.float32)), UNPACKED),
    "npz of bytes that widen": (lambda _: npz(**EDGE, x=np.zeros((2, 3 * MB), bool)), UNPACKED),
    "npy header": (lambda _: claiming((10**6, 10**6)), UNPACKED),
    "npy header of empty rows": (lambda _: claiming((10**15, 0)), UNPACKED),
    "npy header beyond its data": (lambda _: claiming((1000, 1000)), "more than the file holds"),
    "sparse width": (lambda _: sparse_features([2, 10**12]), NODES),
    "sparse height": (lambda _: sparse_features([10**12, 2]), "not a valid CSR matrix"),
    "node number": (lambda _: npz(edge_index=[[0], [10**12]]), NODES),
    "num_nodes": (lambda _: npz(**EDGE, num_nodes=10**12), NODES),
    "parquet rows": (lambda at: parquet(at, "SELECT 1 AS src, 2 AS dst FROM range(3000000)"), UNPACKED),
    "parquet text": (
        lambda at: parquet(at, "SELECT repeat('a', 9000) AS src, 2 AS dst FROM range(5000)"),
        UNPACKED,
    ),
}


@pytest.mark.parametrize(("make", "cause"), FILES.values(), ids=FILES)
def test_refused_in_little_memory(imports, tmp_path, make, cause):
    file = make(tmp_path)
    tracemalloc.start()
    try:
        message = imports.refusal(file=file, limits={"max_unpacked_bytes": 16 * MB})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cause in message
    assert peak < 8 * MB


def test_a_gzip_file_that_is_headed_past_the_limit_is_not_unpacked_that_far(imports):
    gigabyte = gzip.compress(b"1,2\n" * MB) * 256
    # Reading on would meet the damage before the limit.
    assert UNPACKED in imports.refusal(file=gigabyte + b"damage" + gigabyte * 4)
