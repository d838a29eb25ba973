"""The checks of `gatlab doctor`. Each returns what it found, or raises what is wrong.

Each imports what it needs, so that a broken library fails one check and the others still run.
"""

import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from importlib.metadata import requires, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

if TYPE_CHECKING:
    from gatcore.selfcheck import FastPath
    from gatlab_store.settings import Settings

_NAMED_VERSIONS = ("gatlab", "torch", "numba", "numpy")


class Finding(NamedTuple):
    subject: str
    is_fine: bool
    detail: str


def examine(devices: Sequence[str]) -> Iterator[Finding]:
    """The quick checks come first. One that depends on a failed one is left out."""
    yield from _check("versions", _versions)
    if settings := (yield from _check("settings", _settings, describe=_mode)):
        has_database = yield from _check("database", _database, settings)
        yield from _check("broker", _broker, settings)
        if has_database:
            yield from _check("disk", _disk, settings)
    for device in devices or (yield from _check("devices", _devices, describe=", ".join)) or []:
        for path in (yield from _check(device, _fast_paths, device, describe=None)) or []:
            yield from _check(device, _kernel, path, device)


def _check(
    subject: str, check: Callable[..., Any], *arguments: object, describe: Callable[[Any], str] | None = str
) -> Generator[Finding, None, Any]:
    """Yields the finding, and returns the check's result, or None if it failed."""
    try:
        result = check(*arguments)
    except Exception as error:
        yield Finding(subject, False, _without_passwords(" ".join(str(error).split()) or repr(error)))
        return None
    if describe:
        yield Finding(subject, True, describe(result))
    return result


def _without_passwords(message: str) -> str:
    """A driver that misreads a URL quotes pieces of its password as the host, the port or the database."""
    urls = [url for name, url in os.environ.items() if re.fullmatch(r"GATLAB_\w+_URL", name, re.IGNORECASE)]
    passwords = [found for url in urls for found in re.findall(r"(?<=//).*@|password=[^&]*", url)]
    secrets = [re.split("[:=]", found, maxsplit=1)[-1] for found in passwords]
    pieces = {piece for secret in secrets for piece in re.split(r"[/?#@:]", f"{secret}/{unquote(secret)}")}
    for piece in sorted(pieces - {""}, key=len, reverse=True):
        message = message.replace(piece, "***")
    return message


def _versions() -> str:
    from packaging.requirements import Requirement

    for needed in map(Requirement, requires("gatlab") or []):
        applies = needed.marker is None or needed.marker.evaluate({"extra": ""})
        if applies and not needed.specifier.contains(found := version(needed.name), prereleases=True):
            raise RuntimeError(f"gatlab needs {needed.name}{needed.specifier}, and {found} is installed")
    named = ", ".join(f"{name} {version(name)}" for name in _NAMED_VERSIONS)
    return f"Python {platform.python_version()}, {named}"


def _settings() -> "Settings":
    from gatlab_api.hosting.local import read_settings

    return read_settings()


def _mode(settings: "Settings") -> str:
    return (
        f"the embedded service, in {settings.home}" if settings.embedded else "a shared database and broker"
    )


def _database(settings: "Settings") -> str:
    from gatlab_store.database import Database
    from gatlab_store.schema import describe_database

    with closing(Database(settings)) as database:
        return describe_database(database)


def _broker(settings: "Settings") -> str:
    from gatlab_worker.broker import Broker

    Broker(settings).top_up({})
    return "in the server's memory" if settings.embedded else "Redis answers"


def _disk(settings: "Settings") -> str:
    """Postgres's disk may be another machine's, so all that can be known is whether it has filled."""
    from gatlab_store import disk
    from gatlab_store.database import Database
    from gatlab_store.errors import DiskFull

    if not settings.embedded:
        with closing(Database(settings)) as database:
            if disk.is_full(database):
                raise DiskFull
    # Uploads and compilers use the temporary folder.
    folders = [Path(tempfile.gettempdir()), *([settings.home] if settings.embedded else [])]
    return "; ".join(_room(folder, least=2 * settings.disk_reserve_bytes) for folder in folders)


def _room(folder: Path, least: int) -> str:
    tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(folder).free
    if free < least:
        raise RuntimeError(f"{folder} has {free >> 20:,} MiB free, and needs {least >> 20:,}")
    return f"{free >> 20:,} MiB free in {folder}"


def _devices() -> list[str]:
    import torch

    return ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]


def _fast_paths(device: str) -> list["FastPath"]:
    from gatcore.experiments.execute import check_device
    from gatcore.graphs.block_model import COMPILED_SAMPLER
    from gatcore.kernels import BANDS_AND_ROWS, TRITON, VECTORS
    from gatcore.kernels.operator import BLOCK_END, FUSED, FUSED_WITH_EDGES

    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError("a device is cpu or cuda:N")
    check_device(device)
    return (
        [BANDS_AND_ROWS, VECTORS, FUSED["cpu"], FUSED_WITH_EDGES["cpu"], BLOCK_END, COMPILED_SAMPLER]
        if device == "cpu"
        else [TRITON, FUSED["cuda"], FUSED_WITH_EDGES["cuda"]]
    )


def _kernel(path: "FastPath", device: str) -> str:
    """No stored verdict is used, since the driver may have changed."""
    from gatcore.selfcheck.isolation import CheckFailed, run_check

    try:
        mismatch = run_check(path.check, path.address, device)
    except CheckFailed as error:
        raise RuntimeError(f"{path.name} could not run ({error})") from None
    if mismatch:
        raise RuntimeError(f"{path.name} gave wrong numbers ({mismatch})")
    return f"{path.name} matched the reference"
