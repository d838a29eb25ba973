"""The Python client."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Self

from gatlab.errors import UsageError
from gatlab.job import Job
from gatlab.overrides import override
from gatlab.spec_files import load_spec
from gatlab.transport import FilePath, Record, Transport, new_request_key, route

SpecSource = Mapping[str, Any] | FilePath
"""A spec, or the path of a JSON or YAML file that holds one."""

_MASKS = ("train_mask", "val_mask", "test_mask")


class Client:
    """A connection to a gatlab server.

    `url` and `token` default to GATLAB_URL and GATLAB_TOKEN. With no URL, the client uses the embedded
    service: the one that holds GATLAB_HOME, or else one that it keeps running until it is closed.
    Once the server has answered, a call rides out an outage of up to `patience` seconds.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 120) -> None:
        url = url or os.environ.get("GATLAB_URL")
        self._transport = Transport(url, token or os.environ.get("GATLAB_TOKEN"), patience)

    @property
    def url(self) -> str:
        return self._transport.url

    @property
    def temporary(self) -> bool:
        """Whether the service stops, and its jobs pause, once its last client is closed."""
        return self._transport.temporary

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def run(self, spec: SpecSource, *, progress: bool = True) -> Job:
        """Submits a spec and waits until its job has succeeded."""
        return self.submit(spec).wait(progress=progress)

    def submit(self, spec: SpecSource, *, idempotency_key: str | None = None) -> Job:
        """Starts a job and returns at once. The same key and spec give the same job again."""
        key = {"Idempotency-Key": idempotency_key} if idempotency_key else new_request_key()
        return Job(self._transport, self._post_spec("/experiments", spec, key))

    def validate(self, spec: SpecSource) -> Record:
        """The spec with its defaults, its points and trials, and its estimated cost. Nothing is stored."""
        return self._post_spec("/experiments/validate", spec, {})

    def override(self, spec: SpecSource, changes: Mapping[str, Any]) -> Record:
        """A copy of a spec with changes such as {"data.n": 4000, "models.mlp_gat.R": 10}.

        None removes a field, and a value for a swept field replaces its axis.
        """
        return override(_as_record(spec), changes, self._usual_models)

    def job(self, job_id: str) -> Job:
        return Job(self._transport, self._transport.record("GET", route("jobs", job_id)))

    def jobs(
        self,
        *,
        status: str | None = None,
        owner: str | None = None,
        tag: str | None = None,
        search: str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """The jobs that pass every filter, newest first."""
        rows = self._transport.rows("/jobs", status=status, owner=owner, tag=tag, q=search)
        return [Job(self._transport, row) for row in islice(rows, limit)]

    def presets(self) -> list[Record]:
        return list(self._transport.rows("/presets"))

    def preset(self, name: str) -> Record:
        """A spec that is ready to submit."""
        return self._transport.record("GET", route("presets", name))

    def workers(self) -> list[Record]:
        return list(self._transport.rows("/workers"))

    def datasets(self) -> list[Record]:
        return list(self._transport.rows("/datasets"))

    def dataset(self, name: str) -> Record:
        """A dataset's counts, and the report of its import."""
        return self._transport.record("GET", route("datasets", name))

    def delete_dataset(self, name: str) -> None:
        self._transport.delete(route("datasets", name))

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
        fields = {"name": name} | {field: value for field, value in options.items() if value is not None}
        paths = {"file": file, "nodes": nodes, "edges": edges}
        with ExitStack() as stack:
            files = {key: stack.enter_context(Path(path).open("rb")) for key, path in paths.items() if path}
            return self._transport.post_slowly("/datasets", data=fields, files=files)

    def upload_arrays(
        self,
        name: str,
        edge_index: Any,
        *,
        features: Any = None,
        labels: Any = None,
        train_mask: Any = None,
        val_mask: Any = None,
        test_mask: Any = None,
        node_ids: Any = None,
        num_nodes: int | None = None,
        directed: bool = False,
    ) -> Record:
        """Uploads a graph from lists, arrays, tensors or sparse matrices.

        `edge_index` is 2 x E, sources above targets; or a sparse adjacency matrix, a row for each source.
        """
        from gatlab.archives import write_archive

        masks = dict(zip(_MASKS, (train_mask, val_mask, test_mask), strict=True))
        others = {"y": labels, "node_ids": node_ids, "num_nodes": num_nodes, **masks}
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "arrays.npz")
            write_archive(archive, edge_index, features, others)
            return self.upload_dataset(name, archive, directed=directed)

    def upload_pyg(self, name: str, data: Any, *, directed: bool | None = None) -> Record:
        """Uploads a PyTorch Geometric `Data`. By default it is directed if some edge lacks its reverse."""
        if not hasattr(data, "is_directed") or getattr(data, "edge_index", None) is None:
            raise UsageError(
                f"this {type(data).__name__} is not one graph with an edge_index; try dataset[0]"
            )
        return self.upload_arrays(
            name,
            data.edge_index,
            features=data.x,
            labels=data.y,
            num_nodes=data.num_nodes,
            directed=data.is_directed() if directed is None else directed,
            **{mask: getattr(data, mask, None) for mask in _MASKS},
        )

    def _post_spec(self, path: str, spec: SpecSource, headers: dict[str, str]) -> Record:
        # NaN is sent as it is, for the server to point at its field.
        body = json.dumps(_as_record(spec), default=_json_value, separators=(",", ":"))
        headers = {"Content-Type": "application/json", **headers}
        return self._transport.post_slowly(path, content=body, headers=headers)

    def _usual_models(self, spec: Record) -> list[str]:
        return [model["type"] for model in self.validate(spec)["spec"]["models"]]


def _as_record(spec: SpecSource) -> Record:
    return dict(spec) if isinstance(spec, Mapping) else load_spec(spec)


def _json_value(value: Any) -> Any:
    """What a notebook puts in a spec: NumPy's arrays and numbers, tensors and ranges."""
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise UsageError(f"a spec cannot hold a {type(value).__name__}")
