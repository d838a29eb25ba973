"""Settings and logging, neither of which may show a password."""

import json
import logging

import pytest
from pydantic import ValidationError

from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.logs import configure_logging, hide_passwords
from gatlab_store.settings import Settings
from tests.support.process import free_port

DATABASE = "postgresql://gatlab:hunter2@db/gatlab"
BROKER = "redis://:hunter2@broker:6379/0"


def test_settings_come_from_the_environment_and_empty_ones_are_unset(monkeypatch):
    values = {
        "MAX_POINTS": "5",
        "ALLOWED_HOSTS": "Lab.example, box",
        "LOG_LEVEL": "DEBUG",
        "DATABASE_URL": "",
    }
    for name, value in values.items():
        monkeypatch.setenv(f"GATLAB_{name}", value)
    settings = Settings()
    assert (settings.max_points, settings.allowed_hosts) == (5, ["lab.example", "box"])
    assert (settings.log_level, settings.embedded) == ("debug", True)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_the_usual_spellings_of_a_postgres_url_work(scheme):
    settings = Settings(database_url=DATABASE.replace("postgresql", scheme), broker_url=BROKER)
    assert settings.engine_url.drivername == "postgresql+psycopg"
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("database_url", "broker_url", "cause"),
    [
        (DATABASE, None, "set both"),
        (None, BROKER, "set both"),
        ("gatlab:hunter2@db", BROKER, "GATLAB_DATABASE_URL must look like"),
        ("postgresql://gatlab:hunter2/gatlab", BROKER, "GATLAB_DATABASE_URL must look like"),
        ("postgresql://gatlab:p@hunter2@db/gatlab", BROKER, "percent-encoded"),
        (DATABASE, "amqp://me:hunter2@broker", "GATLAB_BROKER_URL must look like"),
        (DATABASE, "redis://:hunter2/x@broker", "GATLAB_BROKER_URL must look like"),
    ],
)
def test_a_bad_url_is_named_but_not_shown(database_url, broker_url, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        Settings(database_url=database_url, broker_url=broker_url)
    assert "hunter2" not in str(refusal.value)


def test_a_database_that_is_down_raises_one_kind_of_error():
    url = DATABASE.replace("@db", f"@127.0.0.1:{free_port()}")
    database = Database(Settings(database_url=url, broker_url=BROKER))
    with pytest.raises(DatabaseUnavailable, match="refused") as refusal, database.read():
        pass
    assert "hunter2" not in str(refusal.value)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    damaged = tmp_path / "gatlab.db"
    damaged.write_text("not a database" * 100)
    with (
        pytest.raises(DatabaseUnavailable, match=f"{damaged} is damaged"),
        Database(Settings(home=tmp_path)).write(),
    ):
        pass
    assert damaged.read_text() == "not a database" * 100


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"lost {BROKER}.", "lost redis://:***@broker:6379/0."),
        ("postgresql://me:p@s/s:w@db/x", "postgresql://me:***@db/x"),
        ("postgresql://db/x?password=hunter2&user=me", "postgresql://db/x?password=***&user=me"),
        ("see http://localhost:8000/docs", "see http://localhost:8000/docs"),
    ],
)
def test_passwords_are_hidden(text, shown):
    assert hide_passwords(text) == shown


@pytest.fixture
def logged(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)

    def log(log_format):
        configure_logging(Settings(log_format=log_format))
        fields = {"job": "0123", "shard": 7, "owner": "a\nb", "url": BROKER}
        logging.getLogger("gatlab").error("lost %s", DATABASE, extra=fields, exc_info=OSError(DATABASE))
        logging.captureWarnings(False)
        output = capsys.readouterr().err
        assert "hunter2" not in output
        return output

    return log


def test_a_text_line_holds_its_fields(logged):
    line, traceback = logged("text").splitlines()
    assert ' error lost postgresql://gatlab:***@db/gatlab job=0123 shard=7 owner="a\\nb" ' in line
    assert traceback.startswith("OSError")


def test_a_json_line_holds_its_fields(logged):
    (event,) = map(json.loads, logged("json").splitlines())
    assert (event["level"], event["job"], event["shard"], event["owner"]) == ("error", "0123", 7, "a\nb")
    assert event["traceback"].startswith("OSError")
