"""Adding, listing and deleting datasets."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import anyio.to_thread
from fastapi import APIRouter, Form, Path, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gatcore.datasets.catalogue import CATALOGUE, UNTESTED, public_graph
from gatcore.datasets.dataset import DatasetFacts
from gatcore.datasets.options import FILE_ROLES, ImportOptions, NumberLists, UnknownEdges
from gatcore.datasets.preview import Excerpt
from gatcore.datasets.report import Report
from gatcore.errors import DatasetError, dataset_error
from gatcore.limits import setting
from gatlab_api.http.dependencies import Apart, ApartDep, CallerDep, DatabaseDep
from gatlab_api.http.errands import while_caller_waits
from gatlab_api.http.problems import Problem, problem_response, problems
from gatlab_api.imports.supervisor import import_dataset, preview_dataset
from gatlab_api.routes.schemas import Next
from gatlab_api.service import service_of
from gatlab_store.data import datasets
from gatlab_store.data.datasets import DatasetRecord

router = APIRouter(tags=["datasets"])

T = TypeVar("T")
DatasetName = Annotated[str, Path(description="Percent-encoded.")]


class PreviewForm(BaseModel):
    """A column that is not named here is found by its usual names. `none` says that there is none."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("", max_length=200)
    file: UploadFile | None = Field(
        None,
        description="An edge table; an npz, GraphML, GML, GEXF, node-link JSON, Matrix Market or MATLAB "
        "file; or a workbook or zip file that holds the tables.",
    )
    nodes: UploadFile | None = Field(
        None, description="The node table: text, gzipped text, Excel or Parquet."
    )
    edges: UploadFile | None = Field(None, description="The edge table.")
    features: UploadFile | None = Field(
        None, description="The features, as a wide or long table or a matrix."
    )
    directed: bool = Field(False, description="Then an edge lets its target attend to its source, only.")
    id_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    feature_columns: list[str] | None = Field(None, description="Separated by commas, or repeated.")
    source_column: str | None = None
    target_column: str | None = None
    edge_feature_columns: list[str] | None = Field(
        None, description="The columns, attributes or arrays to import as edge features. By default, none."
    )
    unlabelled: list[str] | None = Field(None, description="The labels that mean that a node has none.")
    unknown_edges: UnknownEdges = Field("refuse", description="What to do with edges to unknown nodes.")
    number_lists: NumberLists | None = Field(None, description="What a cell such as `12,7` holds.")

    @property
    def uploads(self) -> dict[str, UploadFile]:
        return {role: upload for role in FILE_ROLES if (upload := getattr(self, role))}

    @property
    def options(self) -> ImportOptions:
        return ImportOptions(**self.model_dump(exclude={"name", *FILE_ROLES}))

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A browser also sends the fields that were left empty."""
        return {
            name: value
            for name, value in fields.items()
            if value not in ("", [""], []) and (getattr(value, "filename", True) or value.size)
        }

    @field_validator("name")
    @classmethod
    def _is_addressable(cls, name: str) -> str:
        if not name.isprintable() or name != name.strip() or name in (".", ".."):
            raise ValueError("a name must be printable, have no space at either end, and not be '.' or '..'")
        return name


class DatasetForm(PreviewForm):
    """A column that is not named here is found by its usual names. `none` says that there is none."""

    name: str = Field(min_length=1, max_length=200, description="With no file, the name of a public graph.")


class Content(BaseModel):
    digest: str = Field(description="SHA-256 of the content, whichever file format it came in.")
    nodes: int
    edges: int = Field(description="Distinct edges that are not loops. An undirected one counts once.")
    features: int
    edge_features: int = Field(description="How many numbers each edge has.")
    classes: int
    directed: bool
    splits: int = Field(description="How many came with the data. With none, each trial draws its own.")
    report: Report


class Dataset(Content):
    name: str
    owner: str
    created_at: datetime


class Preview(Content):
    files: list[Excerpt] = Field(description="The first values of each column or array, and its role.")


class DatasetsPage(BaseModel):
    rows: list[Dataset]
    next: Next
    catalogue: list[str] = Field(description="The public graphs that can be used by name.")
    untested: list[str] = Field(description="Those of them that have no checksum, and that no test has read.")


def present_dataset(record: DatasetRecord) -> Dataset:
    return Dataset(**vars(record), **_counts(record.facts))


def _counts(facts: DatasetFacts) -> dict[str, Any]:
    return vars(facts) | {"classes": len(facts.class_names)}


async def _in_turn(apart: Apart, importing: Callable[[], T]) -> T:
    """An import that has begun is finished, even if its caller leaves."""

    async def wait_and_import() -> T:
        async with service_of(apart.request).errands.turn(apart.caller.name, "importing"):
            return await anyio.to_thread.run_sync(importing, limiter=anyio.CapacityLimiter(1))

    return await while_caller_waits(apart.request, wait_and_import)


@router.post(
    "/datasets",
    status_code=201,
    responses={200: {"model": Dataset, "description": "The name had this content already"}}
    | problems(403, 409, 429),
)
async def add_dataset(
    form: Annotated[DatasetForm, Form(media_type="multipart/form-data")],
    database: DatabaseDep,
    caller: CallerDep,
    apart: ApartDep,
    response: Response,
) -> Dataset:
    """Import a graph from files, or a public graph by its name alone. A refused import stores nothing."""
    uploads, options = form.uploads, form.options
    if not uploads and options != ImportOptions():
        raise dataset_error("no file was sent, and a public graph takes no options", "/file")
    if uploads and public_graph(form.name) and database.settings.reserve_public_names and not caller.admin:
        raise Problem(
            403,
            f"{form.name!r} is the name of a public graph, which this server reserves for admins "
            f"({setting('reserve_public_names')}). Choose another name",
        )
    record, is_new = await _in_turn(
        apart, partial(import_dataset, database, form.name, caller.name, uploads, options)
    )
    response.status_code = 201 if is_new else 200
    response.headers["Location"] = f"/datasets/{quote(record.name, safe='')}"
    return present_dataset(record)


@router.post("/datasets/preview", response_model=Preview, responses=problems(429))
async def preview_upload(
    form: Annotated[PreviewForm, Form(media_type="multipart/form-data")],
    database: DatabaseDep,
    apart: ApartDep,
) -> Preview | Response:
    """Read files as an import would, and store nothing. A refusal shows the `files` too."""
    if not form.uploads:
        raise dataset_error("no file was sent", "/file")
    result, files = await _in_turn(
        apart, partial(preview_dataset, database, form.name, apart.caller.name, form.uploads, form.options)
    )
    if isinstance(result, DatasetError):
        return problem_response(422, str(result), faults=result.faults, files=files)
    digest, facts, report = result
    return Preview(digest=digest, report=report, files=files, **_counts(facts))


@router.get("/datasets")
def list_datasets(database: DatabaseDep) -> DatasetsPage:
    """Every stored dataset, by name."""
    rows = [present_dataset(record) for record in datasets.list_datasets(database)]
    return DatasetsPage(rows=rows, next=None, catalogue=list(CATALOGUE), untested=UNTESTED)


@router.get("/datasets/{name:path}", responses=problems(404))
def get_dataset(name: DatasetName, database: DatabaseDep) -> Dataset:
    """A dataset's counts, and the report of its import."""
    return present_dataset(datasets.get_dataset(database, name))


@router.delete("/datasets/{name:path}", status_code=204, responses=problems(404, 409))
def delete_dataset(name: DatasetName, database: DatabaseDep, caller: CallerDep) -> None:
    """Delete a dataset that no job uses, finished or not."""
    record = datasets.get_dataset(database, name)
    caller.require_owner(record.owner, "delete this dataset")
    datasets.delete_dataset(database, record)
