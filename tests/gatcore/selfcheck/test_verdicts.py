from concurrent.futures import ThreadPoolExecutor

import pytest

from gatcore.selfcheck import verdicts
from gatcore.selfcheck.verdicts import Verdict


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("fact", ["source_digest", "_version", "device_name", "compile_target"])
def test_another_build_or_device_has_another_key(monkeypatch, fact):
    before = verdicts.key("kernel", "cpu")
    monkeypatch.setattr(verdicts, fact, lambda *_: "other")
    assert verdicts.key("kernel", "cpu") != before


def test_compiler_settings_change_the_key_but_threads_do_not(monkeypatch):
    before = verdicts.key("kernel", "cpu")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "7")
    assert verdicts.key("kernel", "cpu") == before
    monkeypatch.setenv("NUMBA_CPU_NAME", "other")
    assert verdicts.key("kernel", "cpu") != before


@pytest.mark.parametrize("damage", [b"", b'{"mism', b"{}", b"null", b"\xff"])
def test_a_damaged_verdict_is_no_pass(folder, damage):
    verdicts.write("key", Verdict(None))
    assert verdicts.read("key") == Verdict(None)
    (file,) = folder.rglob("*.json")
    file.write_bytes(damage)
    assert verdicts.read("key") is None


def test_a_folder_that_cannot_be_written_is_no_error(folder):
    folder.write_text("A file in its place stops even root.")
    verdicts.write("key", Verdict(None))
    assert verdicts.read("key") is None


def test_a_reader_among_writers_sees_a_whole_verdict(folder):
    verdict = Verdict("wrong " * 10_000)

    def write_and_read(_):
        verdicts.write("key", verdict)
        return verdicts.read("key")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_and_read, range(200))) == {verdict}
    assert len(list(folder.glob("*/*"))) == 1
