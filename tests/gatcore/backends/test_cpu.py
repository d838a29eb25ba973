import pytest

from gatcore.backends.cpu import CpuBackend
from tests.gatcore.backends import suite


class TestCpu(suite.BackendSuite):
    examples = 100

    @pytest.fixture
    def backend(self):
        return CpuBackend()
