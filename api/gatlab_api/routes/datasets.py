"""Adding, listing and deleting datasets."""

import asyncio
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Path, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gatcore.datasets.catalogue import CATALOGUE
from gatcore.datasets.options import ImportOptions
from gatcore.datasets.report import Report
from gatcore.errors import dataset_error
from gatlab_api.http.dependencies import CallerDep, DatabaseDep
from gatlab_api.http.problems import problems
from gatlab_api.imports.supervisor import import_dataset
from gatlab_api.routes.schemas import Next
from gatlab_store.data import datasets
from gatlab_store.data.datasets import DatasetRecord

router = APIRouter(tags=["datasets"])

_FILES = ("file", "nodes", "edges")

DatasetName = Annotated[str, Path(description="Percent-encoded.")]


class DatasetForm(BaseModel):
    """A column that is not named here is found by its usual names. `none` says that there is none."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=200, description="With no file, the name of a public graph.")
    file: UploadFile | None = Field(None, description="An npz, GraphML or GML file, or an edge table.")
    nodes: UploadFile | None = Field(None, description="The node table: text, gzipped text or Parquet.")
    edges: UploadFile | None = Field(None, description="The edge table.")
    directed: bool = Field(False, description="Then an edge lets its target attend to its source, only.")
    id_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    feature_columns: list[str] | None = Field(None, description="Separated by commas, or repeated.")
    source_column: str | None = None
    target_column: str | None = None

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


class Dataset(BaseModel):
    name: str
    digest: str = Field(description="SHA-256 of the content, whichever file format it came in.")
    nodes: int
    edges: int = Field(description="Distinct edges that are not loops. An undirected one counts once.")
    features: int
    classes: int
    directed: bool
    splits: int = Field(description="How many came with the data. With none, each trial draws its own.")
    owner: str
    created_at: datetime
    report: Report


class DatasetsPage(BaseModel):
    rows: list[Dataset]
    next: Next
    catalogue: list[str] = Field(description="The public graphs that can be used by name.")


def present_dataset(record: DatasetRecord) -> Dataset:
    return Dataset(**vars(record), **vars(record.facts), classes=len(record.facts.class_names))


@router.post(
    "/datasets",
    status_code=201,
    responses={200: {"model": Dataset, "description": "The name had this content already"}} | problems(409),
)
async def add_dataset(
    form: Annotated[DatasetForm, Form(media_type="multipart/form-data")],
    database: DatabaseDep,
    caller: CallerDep,
    response: Response,
) -> Dataset:
    """Import a graph from files, or a public graph by its name alone. A refused import stores nothing."""
    uploads = {role: upload for role in _FILES if (upload := getattr(form, role))}
    options = ImportOptions(**form.model_dump(exclude={"name", *_FILES}))
    if not uploads and options != ImportOptions():
        raise dataset_error("no file was sent, and a public graph takes no options", "/file")
    # These threads are not the ones that other routes run in, so a queue of imports holds up nothing else.
    record, is_new = await asyncio.to_thread(
        import_dataset, database, form.name, caller.name, uploads, options
    )
    response.status_code = 201 if is_new else 200
    response.headers["Location"] = f"/datasets/{quote(record.name, safe='')}"
    return present_dataset(record)


@router.get("/datasets")
def list_datasets(database: DatabaseDep) -> DatasetsPage:
    """Every stored dataset, by name."""
    rows = [present_dataset(record) for record in datasets.list_datasets(database)]
    return DatasetsPage(rows=rows, next=None, catalogue=list(CATALOGUE))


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
