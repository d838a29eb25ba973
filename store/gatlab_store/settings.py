"""The service's settings. Each field is read from the environment variable GATLAB_<FIELD>."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url

from gatcore.limits import Limits

_ESCAPING = ", with any @, /, ? or # in the password percent-encoded"


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="GATLAB_", env_ignore_empty=True, hide_input_in_errors=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".gatlab")
    """Where the embedded service keeps its database."""
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    lease_seconds: PositiveFloat = 30
    """How long a silent worker keeps its shards."""
    max_shard_seconds: PositiveFloat = 24 * 3600
    """A shard that runs for longer fails its job. It is well above the estimate that a trial may have."""
    checkpoint_seconds: PositiveFloat = 60
    """How often a training run saves its state."""
    disk_reserve_bytes: PositiveInt = 64 << 20
    """What is set aside on the database's disk, for cancelling and deleting once the rest is full."""
    max_errand_seconds: PositiveFloat = 120
    """The processor time that checking one spec, or drawing one figure or page, may take."""
    request_timeout_seconds: PositiveFloat = 30
    """How long a client may take over a request's headers, or pause within its body."""
    auth: Literal["auto", "on", "off"] = "auto"
    allowed_hosts: Annotated[list[str], NoDecode] = []
    """Host names, separated by commas, that a server without tokens answers to besides loopback."""
    dataset_mirror: str | None = None
    """A folder or URL that holds the catalogue's files, for machines that cannot download them."""
    reserve_public_names: bool = False
    """Whether only an admin may upload a dataset under the name of a public graph."""
    layers: str = ""
    """The Python files in which a worker finds users' layers, separated by colons or commas."""
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def embedded(self) -> bool:
        """Whether the database is SQLite in `home`, and the worker lives in the server's process."""
        return self.database_url is None

    @property
    def engine_url(self) -> URL:
        if self.database_url is None:
            return URL.create("sqlite", database=str(self.home / "gatlab.db"))
        return make_url(self.database_url.get_secret_value()).set(drivername="postgresql+psycopg")

    @field_validator("home")
    @classmethod
    def _make_absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _ignore_case(cls, word: str) -> str:
        return word.lower()

    @model_validator(mode="after")
    def _check_urls(self) -> Self:
        if (self.database_url is None) != (self.broker_url is None):
            raise ValueError(
                "set both GATLAB_DATABASE_URL and GATLAB_BROKER_URL, or neither for the embedded service"
            )
        if self.database_url and not _is_url(self.database_url, "postgresql", "postgres"):
            raise ValueError(
                f"GATLAB_DATABASE_URL must look like postgresql://user:password@host:5432/name{_ESCAPING}"
            )
        if self.broker_url and not _is_url(self.broker_url, "redis", "rediss"):
            raise ValueError(f"GATLAB_BROKER_URL must look like redis://:password@host:6379/0{_ESCAPING}")
        return self


def _is_url(url: SecretStr, *schemes: str) -> bool:
    try:
        parts = urlsplit(url.get_secret_value())
        # With a second @, part of the password would be taken for the host, and shown in errors.
        return parts.scheme.partition("+")[0] in schemes and parts.port != 0 and parts.netloc.count("@") < 2
    except ValueError:
        return False  # The parser's own message may quote a password.
