"""`gatlab doctor`, on healthy machines and on each kind of sick one."""

import sqlite3

import pytest
from sqlalchemy import update

from gatcore.graphs.block_model import COMPILED_SAMPLER
from gatcore.selfcheck.isolation import run_check
from gatlab_store.tables import disk
from tests.support.commands import dead_url, gatlab
from tests.support.servers import PASSWORD


@pytest.fixture
def doctor(monkeypatch, tmp_path):
    """Returns the exit code and the lines of the failed checks, after making sure that no password shows."""

    def run(*words, **settings):
        for name, value in {"home": tmp_path, "database_url": "", "broker_url": "", **settings}.items():
            monkeypatch.setenv(f"GATLAB_{name.upper()}", str(value))
        result = gatlab(None, "doctor", *words)
        assert PASSWORD not in result.output
        return result.exit_code, [line for line in result.stdout.splitlines() if line.startswith("FAILED")]

    return run


@pytest.fixture
def sound_kernels(monkeypatch):
    """Each real check starts a process. `make deployment-check` runs them all."""
    monkeypatch.setattr("gatcore.selfcheck.isolation.run_check", lambda *arguments: None)


def urls_of(database):
    settings = database.settings
    urls = {"database_url": settings.database_url, "broker_url": settings.broker_url}
    return {name: url.get_secret_value() for name, url in urls.items() if url}


def test_a_new_machine_can_serve(tmp_path, monkeypatch):
    def run_the_quickest(check, address, device):
        return run_check(check, address, device) if address == COMPILED_SAMPLER.address else None

    monkeypatch.setattr("gatcore.selfcheck.isolation.run_check", run_the_quickest)
    monkeypatch.setenv("GATLAB_HOME", str(tmp_path / "new"))
    result = gatlab(None, "doctor", "--device", "cpu")
    assert result.exit_code == 0, result.output
    assert result.stdout.count("matched the reference") == 6


def test_wrong_numbers_and_missing_cards_fail(doctor, monkeypatch):
    def fail_training(check, address, device):
        return "gradient of u" if address.endswith(".operator") else None

    monkeypatch.setattr("gatcore.selfcheck.isolation.run_check", fail_training)
    code, (wrong, missing, unknown) = doctor("--device", "cpu", "--device", "cuda:99", "--device", "tpu")
    assert code == 1
    assert wrong == "FAILED cpu: the numba training kernels gave wrong numbers (gradient of u)"
    assert missing.startswith("FAILED cuda:99:")
    assert unknown == "FAILED tpu: a device is cpu or cuda:N"


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_postgres_must_be_migrated_and_have_room(doctor, sound_kernels, empty_database, request):
    urls = urls_of(empty_database)
    code, [line] = doctor(**urls)
    assert (code, "run `gatlab migrate`" in line) == (1, True)
    database = request.getfixturevalue("database")
    assert doctor(**urls) == (0, [])
    with database.write() as connection:
        connection.execute(update(disk).values(is_full=True))
    code, [line] = doctor(**urls)
    assert (code, line.startswith("FAILED disk: the database's disk is full")) == (1, True)


@pytest.mark.parametrize("password", [PASSWORD, f"{{port}}/{PASSWORD}", f"a@{PASSWORD}"])
def test_dead_servers_are_named_without_their_password(doctor, sound_kernels, password):
    with dead_url() as url:
        address = url.removeprefix("http://")
        secret = password.format(port=address.partition(":")[2])
        code, lines = doctor(
            database_url=f"postgresql://gatlab:{secret}@{address}/gatlab",
            broker_url=f"redis://127.0.0.1:{secret}@{address}/0",
        )
    assert code == 1
    assert [line.split()[1] for line in lines] == (
        ["settings:"] if "@" in secret else ["database:", "broker:"]
    )


def test_a_small_disk_and_an_old_library_fail(doctor, sound_kernels, monkeypatch):
    monkeypatch.setattr("gatlab.checkup.requires", lambda name: ["absent; extra == 'dev'", "numpy>=99"])
    code, (library, room) = doctor(disk_reserve_bytes=1 << 60)
    assert code == 1
    assert "gatlab needs numpy>=99" in library
    assert "MiB free, and needs" in room


def test_an_old_sqlite_is_named_by_the_doctor_and_at_start_up(doctor, sound_kernels, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    code, [line] = doctor()
    assert (code, "needs SQLite 3.35 or later" in line) == (1, True)
    refused = gatlab(None, "serve", "--port", 0)
    assert refused.exit_code == 1
    assert refused.stderr.startswith("error: gatlab needs SQLite 3.35 or later")
