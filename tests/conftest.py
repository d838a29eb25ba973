"""Settings and fixtures that every test shares."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.fixtures", "tests.support.service_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
SLOW = ("api/", "faults/", "gatcore/kernels/cuda/", "gatlab/", "releases/", "test_", "worker/")

# Test processes share the cores, and the idle threads of OpenBLAS and OpenMP spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# With a mirror set, no test downloads anything.
os.environ["GATLAB_DATASET_MIRROR"] = str(SHARED / "data")


def pytest_collection_modifyitems(items):
    """The quick files go last, so that no process is left alone with a slow one."""
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(SLOW))


def _shared_folder(name):
    folder = SHARED / name
    if not folder.is_dir():
        pytest.skip(f"the public test files are not in ../shared/{name}")
    return folder


@pytest.fixture(scope="session")
def shared_data():
    return _shared_folder("data")


@pytest.fixture(scope="session")
def shared_reference():
    return _shared_folder("reference")
