"""The bodies of the API's answers."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainSerializer, WithJsonSchema

from gatcore.results.rows import AttentionRow, ResultRow
from gatlab_store.queries import Status, WorkerRecord

# Pydantic would leave out a fraction of zero, after which times no longer sort as text.
Time = Annotated[
    datetime,
    PlainSerializer(lambda time: f"{time:%Y-%m-%dT%H:%M:%S.%fZ}", when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Next = Annotated[str | None, Field(description="The address of the next page, relative to the server.")]
Complete = Annotated[bool, Field(description="Whether the job has succeeded. Until then rows are partial.")]
ResolvedSpec = Annotated[
    dict[str, Any], Field(description="Every default is filled in. It can be sent again.")
]


class ResultsPage(BaseModel):
    rows: list[ResultRow]
    next: Next
    complete: Complete


class AttentionPage(BaseModel):
    rows: list[AttentionRow]
    next: Next
    complete: Complete


class Progress(BaseModel):
    done: int = Field(description="Finished trials, over all points.")
    total: int
    reused: int = Field(description="The finished trials for which nothing had to be computed.")
    runs: int = Field(description="A run is one model, or one candidate of a tuned model, in one trial.")
    reused_runs: int = Field(description="The runs that were taken over from other jobs.")
    fraction: float = Field(description="From 0 to 1. It also counts the work of trials that are under way.")
    seconds_left: float | None = Field(
        description="At the pace so far. Null unless the job is being worked on."
    )


class Provenance(BaseModel):
    """What computed the finished trials."""

    versions: dict[str, str]
    devices: list[str]
    backends: list[str] = Field(description="Those that ran, which a failed self-check changes.")
    threads: list[int]
    datasets: dict[str, str] = Field({}, description="The digest of each dataset's contents, by name.")
    plugins: dict[str, str] = Field(
        {}, description="The version or source digest of each plug-in and layer, by name."
    )
    warnings: list[str] = Field(
        [],
        description="An upload in place of a public graph, and each kernel that failed its self-check.",
    )


class Job(BaseModel):
    id: str
    name: str | None
    kind: str
    tags: list[str]
    owner: str
    status: Status
    waiting: str | None = Field(description="Why the job is not being worked on.")
    progress: Progress
    spec: ResolvedSpec
    submitted_spec: dict[str, Any] = Field(
        description="As it was sent, so its defaults follow a change. For a job of release 0.1.0, `spec`."
    )
    created_at: Time
    started_at: Time | None
    finished_at: Time | None
    error: str | None
    retry_of: str | None = Field(description="The job whose finished trials this one started with.")
    provenance: Provenance
    links: dict[str, str] = Field(description="What can be read or done now, relative to the server.")
    results: ResultsPage | None = Field(description="The first page, once it has succeeded. Null in lists.")


class JobsPage(BaseModel):
    rows: list[Job]
    next: Next


class Validation(BaseModel):
    spec: ResolvedSpec
    points: int
    trials: int = Field(description="Over all points.")
    reused: int = Field(description="The trials that are stored whole, in a form that a live worker can use.")
    runs: int = Field(description="A run is one model, or one candidate of a tuned model, in one trial.")
    reused_runs: int = Field(description="The runs that are stored, and so are left out of the estimate.")
    estimated_seconds: float = Field(
        description="For the whole job on one CPU thread or, for `cuda`, one GPU, at the live workers' speed."
    )
    estimated_memory_bytes: int = Field(description="The peak of the largest trial.")
    notes: list[str] = Field(description="On what is allowed but probably a slip.")


class PresetSummary(BaseModel):
    name: str
    title: str
    description: str
    kind: str


class PresetsPage(BaseModel):
    rows: list[PresetSummary]
    next: Next = None


class KeptWeights(BaseModel):
    point: int
    model: str
    url: str


class WeightsPage(BaseModel):
    rows: list[KeptWeights]
    next: Next = None


class WorkersPage(BaseModel):
    rows: list[WorkerRecord]
    next: Next = None


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str


class Identity(BaseModel):
    name: str
    admin: bool
