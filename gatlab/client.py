"""The Python client."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Self

from gatlab.job import Job
from gatlab.transport import SLOW, Record, Transport, route

FilePath = str | os.PathLike[str]


class Client:
    """A connection to a gatlab server.

    `url` defaults to GATLAB_URL and then to http://127.0.0.1:8000; `token` defaults to GATLAB_TOKEN.
    Once the server has answered, a call rides out an outage of up to `patience` seconds.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 120) -> None:
        url = url or os.environ.get("GATLAB_URL") or "http://127.0.0.1:8000"
        self._transport = Transport(url, token or os.environ.get("GATLAB_TOKEN"), patience)

    @property
    def url(self) -> str:
        return self._transport.url

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def datasets(self) -> list[Record]:
        return list(self._transport.rows("/datasets"))

    def dataset(self, name: str) -> Record:
        """A dataset's counts, and the report of its import."""
        return self._transport.record("GET", route("datasets", name))

    def delete_dataset(self, name: str) -> None:
        self._transport.send("DELETE", route("datasets", name))

    def upload_dataset(
        self,
        name: str,
        file: FilePath | None = None,
        *,
        nodes: FilePath | None = None,
        edges: FilePath | None = None,
        **options: str | bool | Sequence[str] | None,
    ) -> Record:
        """Uploads one graph file, or node and edge tables.

        `options` are the other fields of POST /datasets, such as `directed` and `label_column`.
        """
        fields = {field: value for field, value in options.items() if value is not None}
        paths = {"file": file, "nodes": nodes, "edges": edges}
        with ExitStack() as stack:
            files = {field: stack.enter_context(Path(path).open("rb")) for field, path in paths.items() if path}
            return self._transport.record(
                "POST", "/datasets", data={"name": name, **fields}, files=files, timeout=SLOW
            )


@contextmanager
def connect(url: str | None = None, token: str | None = None) -> Iterator[Client]:
    """A client on `url` or GATLAB_URL; without either, on the embedded service."""
    with Client(url, token) as client:
        yield client
