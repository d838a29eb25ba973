import pytest

from tests.support.datasets import Importer


@pytest.fixture
def imports(tmp_path):
    return Importer(tmp_path)
