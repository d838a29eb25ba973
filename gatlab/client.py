"""The Python client."""

import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Self

from gatlab.diagnosis import Report
from gatlab.errors import UsageError
from gatlab.job import Job
from gatlab.overrides import extended, override
from gatlab.spec_files import load_spec
from gatlab.transport import FilePath, Record, Transport, new_request_key, route
from gatlab.uploads import is_path, write_files

SpecSource = Mapping[str, Any] | FilePath
"""A spec, or the path of a JSON or YAML file that holds one."""

Upload = Any
"""A file's path, a pandas data frame, a matrix, or a graph of NetworkX or PyTorch Geometric."""

_log = logging.getLogger("gatlab")
_import_log = logging.getLogger("gatlab.imports")

_MASKS = ("train_mask", "val_mask", "test_mask")


class Client:
    """A connection to a gatlab server. Use it in a `with` block, or call `close` when you are done.

    A call raises `ApiError` if the server refuses it, and `UnreachableError` if no answer comes.

    Args:
        url: The server's address, by default `GATLAB_URL`. With neither, the client uses the embedded
            service in the folder `GATLAB_HOME`. If none is running there, it starts one, and keeps it
            running until the client is closed.
        token: Your access token, by default `GATLAB_TOKEN`.
        patience: For how many seconds a call keeps trying during an outage. It applies once the server
            has answered at least once.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 120) -> None:
        url = url or os.environ.get("GATLAB_URL")
        self._transport = Transport(url, token or os.environ.get("GATLAB_TOKEN"), patience)

    @property
    def url(self) -> str:
        """The address of the server."""
        return self._transport.url

    @property
    def temporary(self) -> bool:
        """Whether the service stops, and its jobs pause, once its last client is closed."""
        return self._transport.temporary

    def close(self) -> None:
        """Closes the connection. A temporary service stops once its last client has done so."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def run(self, spec: SpecSource, *, progress: bool = True) -> Job:
        """Submits a spec, waits until its job has succeeded, and returns the job.

        Args:
            spec: A dictionary, which may hold NumPy values, or the path of a JSON or YAML file.
            progress: Whether to show the job's progress while waiting.

        Raises:
            ApiError: The server refused the spec. The error's `faults` name the wrong fields.
            JobError: The job failed or was cancelled.
        """
        return self.submit(spec).wait(progress=progress)

    def diagnose(self, graph: Upload = None, *, progress: bool = True, **options: Any) -> Report:
        """Finds out whether attention helps on a graph, and returns the report. A notebook shows it.

        Args:
            graph: A graph or its file, a stored or public graph's name, or the `data` section of a spec.
            progress: Whether to show the job's progress, and its findings so far, while waiting.
            **options: Those of `diagnosis_spec`, such as `nodes`, `edges` and `effort`.

        Raises:
            ApiError: The files are wrong, or no verdict is possible on this graph. The message says why.
            JobError: The job failed or was cancelled.
        """
        return self.run(self.diagnosis_spec(graph, **options), progress=progress).report()

    def diagnosis_spec(
        self,
        graph: Upload = None,
        *,
        nodes: Upload = None,
        edges: Upload = None,
        features: Upload = None,
        name: str | None = None,
        effort: str = "standard",
        trials: int | None = None,
        seed: int = 0,
        splits: str | None = None,
        metric: str | None = None,
        device: str = "auto",
        **options: str | bool | Sequence[str] | None,
    ) -> Record:
        """Uploads a graph's files, if any are given, and returns the spec that diagnoses it.

        Args:
            graph: A graph or its file, a stored or public graph's name, or the `data` section of a spec.
            nodes: In place of `graph`, a table with a row for each node. Give it with `edges`.
            edges: A table with a row for each edge.
            features: The nodes' features, if they are apart from the rest.
            name: What to call the job and the uploaded dataset. By default the dataset gets the file's
                name and a digest, so that an edited file never clashes with its earlier self.
            effort: `quick`, `standard` or `thorough`.
            trials: In place of the effort's own number.
            seed: Decides the splits and the first weights.
            splits: `drawn` sets a dataset's own splits aside, and draws one for each trial.
            metric: `test_accuracy`, `test_balanced_accuracy` or `test_roc_auc`. By default, it follows
                from the sizes of the classes.
            device: `auto`, `cpu` or `cuda`.
            **options: How to read the files, as in `upload_dataset`.
        """
        options = {field: value for field, value in options.items() if value is not None}
        is_named = isinstance(graph, Mapping) or (is_path(graph) and not os.path.isfile(graph))  # noqa: PTH113
        inputs = {"file": None if is_named else graph, "nodes": nodes, "edges": edges, "features": features}
        has_inputs = any(value is not None for value in inputs.values())
        if nodes is not None and graph is None and edges is None:
            raise UsageError("a table of nodes needs its table of edges too")
        if (graph is None) == (edges is None) or (
            is_named and has_inputs and not self._is_missing_file(str(graph))
        ):
            raise UsageError("give one graph: a file, a dataset's name, or the tables of nodes and edges")
        if has_inputs and not is_named:
            with tempfile.TemporaryDirectory() as folder:
                files = write_files(inputs, options, Path(folder))
                first = next(iter(files.values())).name.partition(".")[0]
                stem = "".join(filter(str.isprintable, first)).strip()[:100] or "graph"
                dataset = name or f"{stem}-{_digest(files.values(), options)}"
                self._post_files("/datasets", files, {"name": dataset, **options})
            name, graph = name or stem, dataset
        elif isinstance(graph, os.PathLike) or (isinstance(graph, str) and self._is_missing_file(graph)):
            raise UsageError(f"{graph}: there is no such file, and no dataset of that name")
        elif given := [field for field, value in options.items() if value is not False]:
            raise UsageError(f"{', '.join(given)}: an option for reading files, but no file was given")
        data = graph if isinstance(graph, Mapping) else {"source": "dataset", "name": graph}
        data = {**data, "splits": splits} if splits else data
        spec = {"kind": "diagnose", "name": name or data.get("name"), "data": data, "effort": effort}
        spec |= {"trials": trials, "seed": seed, "metric": metric, "device": device}
        return {field: value for field, value in spec.items() if value is not None}

    def submit(self, spec: SpecSource, *, idempotency_key: str | None = None) -> Job:
        """Submits a spec and returns its job at once, without waiting for it to run.

        Args:
            spec: A dictionary, which may hold NumPy values, or the path of a JSON or YAML file.
            idempotency_key: Any text of up to 255 characters. Submitting the same spec with the same key
                again returns the first job, so a script that is run twice does not compute twice.

        Raises:
            ApiError: The server refused the spec, or you have already used the key for another spec.
        """
        key = {"Idempotency-Key": idempotency_key} if idempotency_key else new_request_key()
        record = self._post_spec("/experiments", spec, key)
        for warning in record["provenance"].get("warnings", ()):
            _log.warning("%s", warning)
        return Job(self._transport, record)

    def validate(self, spec: SpecSource) -> Record:
        """Checks a spec and estimates its cost, without creating a job.

        Returns:
            A dictionary with the `spec` and its defaults, the numbers of `points` and `trials`, how many
                of those would be `reused`, the `estimated_seconds` of the rest on one thread, and the largest
                trial's `estimated_memory_bytes`.

        Raises:
            ApiError: The spec is invalid or past a limit. The error's `faults` name the wrong fields.
        """
        return self._post_spec("/experiments/validate", spec, {})

    def override(self, spec: SpecSource, changes: Mapping[str, Any]) -> Record:
        """Returns a copy of a spec with some fields changed, as `gatlab run --set` does.

        Args:
            spec: A dictionary, or the path of a JSON or YAML file. It is left as it is.
            changes: New values by dotted path, such as `{"data.n": 4000, "models.mlp_gat.R": 10}`.
                `None` removes a field. A value for a swept or tuned field replaces its axis.

        Raises:
            UsageError: A path names a model that the spec lacks, or removes a field that it lacks.
        """
        return override(_as_record(spec), changes, self._resolved_models)

    def rerun(
        self,
        job: Job | str,
        *,
        trials: int | None = None,
        add_models: Sequence[str | Mapping[str, Any]] = (),
        changes: Mapping[str, Any] | None = None,
    ) -> Job:
        """Submits a job's spec again with some changes, and returns the new job. Only new runs are computed.

        Args:
            job: The earlier job, or its id.
            trials: The new number of trials at each point, with the earlier ones.
            add_models: Further models, such as `"gatv2"` or `{"type": "layer", "layer": "mine"}`.
            changes: New values by dotted path, as for `override`.
        """
        earlier = self.job(job) if isinstance(job, str) else job
        spec = extended(earlier.submitted_spec, earlier.spec, trials, add_models)
        return self.submit(self.override(spec, changes or {}))

    def job(self, job_id: str) -> Job:
        """Fetches the job that has this id."""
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
        """Lists the jobs that pass every given filter, newest first.

        Args:
            status: One of `queued`, `running`, `succeeded`, `failed` and `cancelled`.
            owner: The name of the person who submitted the job.
            tag: One of the tags in the job's spec.
            search: Words in any order and case. Each is part of a name or tag, or the start of the id.
            limit: The largest number of jobs to return. By default, all are returned.
        """
        rows = self._transport.rows("/jobs", status=status, owner=owner, tag=tag, q=search)
        return [Job(self._transport, row) for row in islice(rows, limit)]

    def presets(self) -> list[Record]:
        """Lists the ready-made specs, each with its `name`, `title`, `description` and `kind`."""
        return list(self._transport.rows("/presets"))

    def preset(self, name: str) -> Record:
        """Fetches the ready-made spec of this name, which you can submit as it is or change first."""
        return self._transport.record("GET", route("presets", name))

    def workers(self) -> list[Record]:
        """Lists the live workers, each with its `device`, its `slots` and the shards it is `running`."""
        return list(self._transport.rows("/workers"))

    def datasets(self) -> list[Record]:
        """Lists the datasets that the server has stored, each in the form that `dataset` returns."""
        return list(self._transport.rows("/datasets"))

    def dataset(self, name: str) -> Record:
        """Fetches a dataset's counts, such as `nodes` and `edges`, and the `report` of its import."""
        return self._transport.record("GET", route("datasets", name))

    def delete_dataset(self, name: str) -> None:
        """Deletes a dataset. The server refuses while any job uses it, even a finished one."""
        self._transport.delete(route("datasets", name))

    def upload_dataset(
        self,
        name: str,
        file: Upload = None,
        *,
        nodes: Upload = None,
        edges: Upload = None,
        features: Upload = None,
        **options: str | bool | Sequence[str] | None,
    ) -> Record:
        """Uploads a graph, and logs the import's warnings. With no graph, the server imports the public one.

        Args:
            name: The name by which specs will refer to the dataset.
            file: One file that holds the graph, or a graph of NetworkX or PyTorch Geometric.
            nodes: A table with a row for each node, as a file or a data frame. Give it with `edges`.
            edges: A table with a row for each edge, or a sparse adjacency matrix.
            features: The nodes' features, as a wide or long table or as a matrix.
            **options: The other fields of `POST /datasets`: `directed`, `id_column`, `label_column`,
                `split_column`, `feature_columns`, `source_column`, `target_column`, `unlabelled`,
                `edge_feature_columns`, `unknown_edges` and `number_lists`. For a graph object, `directed`
                follows the object.

        Returns:
            The dataset's counts, and the `report` that says how the files were read.

        Raises:
            ApiError: The files are wrong or ambiguous, or the name is taken by other content.
        """
        inputs = {"file": file, "nodes": nodes, "edges": edges, "features": features}
        return self._upload("/datasets", name, inputs, options)

    def preview_dataset(
        self,
        file: Upload = None,
        *,
        nodes: Upload = None,
        edges: Upload = None,
        features: Upload = None,
        **options: str | bool | Sequence[str] | None,
    ) -> Record:
        """Reads a graph as `upload_dataset` would, but stores nothing.

        Returns:
            The counts and the `report` that would result, and under `files` the first values and the role
                of each column or array.
        """
        inputs = {"file": file, "nodes": nodes, "edges": edges, "features": features}
        return self._upload("/datasets/preview", None, inputs, options)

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
        edge_features: Any = None,
    ) -> Record:
        """Uploads a graph from lists, NumPy arrays, tensors or sparse matrices.

        Args:
            name: The name by which specs will refer to the dataset.
            edge_index: Node numbers in shape (2, edges), with the sources in the first row and the
                targets in the second. It may instead be a sparse adjacency matrix, with a row for each
                source.
            features: A matrix with a row for each node. A sparse one stays sparse.
            labels: A whole number or a word for each node. −1, `None` and `""` mark an unlabelled node,
                unless the labels are exactly −1 and 1, which are then two classes.
            train_mask: True for each training node. For several splits, give a column for each.
            val_mask: The same for the validation nodes.
            test_mask: The same for the test nodes.
            node_ids: Your own name for each node. By default, nodes are numbered from 0.
            num_nodes: The number of nodes, for when the other arguments do not show it.
            directed: Whether an edge lets only its target attend to its source, not the reverse.
            edge_features: A number or a row for each edge of `edge_index`. If that is an adjacency matrix,
                this is a matrix of the same shape, such as that very one.

        Returns:
            The dataset's counts, and the `report` of its import.
        """
        from gatlab.archives import write_archive

        masks = dict(zip(_MASKS, (train_mask, val_mask, test_mask), strict=True))
        others = {"y": labels, "node_ids": node_ids, "num_nodes": num_nodes, **masks}
        of_edges = {} if edge_features is None else {"edge_attr": edge_features}
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "arrays.npz")
            write_archive(archive, edge_index, features, others, of_edges)
            return self.upload_dataset(
                name, archive, directed=directed, edge_feature_columns=list(of_edges) or None
            )

    def upload_pyg(self, name: str, data: Any, *, directed: bool | None = None, **options: Any) -> Record:
        """Uploads one PyTorch Geometric graph, with its features, labels and split.

        The split may be masks or lists of nodes, such as `valid_mask` or `train_idx`. The report names the
        attributes that were not used.

        Args:
            name: The name by which specs will refer to the dataset.
            data: A `torch_geometric.data.Data` object, such as `dataset[0]`.
            directed: By default, the graph is directed if some edge lacks its reverse.
            **options: As in `upload_dataset`. For example, `label_column` names another attribute than `y`,
                and `edge_feature_columns="edge_attr"` imports the edges' features.

        Returns:
            The dataset's counts, and the `report` of its import.
        """
        return self.upload_dataset(name, data, directed=directed, **options)

    def _upload(self, path: str, name: str | None, inputs: Mapping[str, Upload], options: Record) -> Record:
        options = {field: value for field, value in options.items() if value is not None}
        with tempfile.TemporaryDirectory() as folder:
            files = write_files(inputs, options, Path(folder))
            return self._post_files(path, files, options if name is None else {"name": name, **options})

    def _post_files(self, path: str, files: Mapping[str, Path], fields: Record) -> Record:
        with ExitStack() as stack:
            opened = {role: stack.enter_context(file.open("rb")) for role, file in files.items()}
            dataset = self._transport.post_slowly(path, data=fields, files=opened)
        for warning in dataset["report"].get("warnings", ()):
            _import_log.warning("%s", warning)
        return dataset

    def _post_spec(self, path: str, spec: SpecSource, headers: dict[str, str]) -> Record:
        # NaN is sent as it is, for the server to point at its field.
        body = json.dumps(_as_record(spec), default=_json_value, separators=(",", ":"))
        headers = {"Content-Type": "application/json", **headers}
        return self._transport.post_slowly(path, content=body, headers=headers)

    def _resolved_models(self, spec: Record) -> list[Record]:
        return list(self.validate(spec)["spec"]["models"])

    def _is_missing_file(self, text: str) -> bool:
        """No public graph has a dot or a slash in its name, but a stored one may."""
        return bool({".", "/"} & set(text)) and text not in (it["name"] for it in self.datasets())


def _digest(files: Iterable[Path], options: Mapping[str, object]) -> str:
    digest = hashlib.sha256(json.dumps({k: v for k, v in options.items() if v}, sort_keys=True).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:8]


def _as_record(spec: SpecSource) -> Record:
    return dict(spec) if isinstance(spec, Mapping) else load_spec(spec)


def _json_value(value: Any) -> Any:
    """What a notebook puts in a spec: NumPy's arrays and numbers, tensors and ranges."""
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise UsageError(f"a spec cannot hold a {type(value).__name__}")
