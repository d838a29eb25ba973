"""Asking a server about its jobs and datasets. Pinning records these answers, and the tests ask again."""

import csv
import hashlib
import io
from urllib.parse import quote

import numpy as np


def jobs_by_id(api):
    return {job["id"]: job for job in api.get("/jobs")["rows"]}


def stored_datasets(api):
    listed = {row["name"]: row for row in api.get("/datasets")["rows"]}
    return {
        name: {"listed": row, "dataset": api.get(f"/datasets/{quote(name, safe='')}")}
        for name, row in listed.items()
    }


def stored_job(api, listed):
    """All that the API says about a job from the list of jobs."""
    job = api.job(listed["id"])
    links = job["links"]
    tables = (name for name in ("results", "trials", "edges") if f"{name}_csv" in links)
    return {
        "listed": _without_waiting(listed),
        "job": _without_waiting(job),
        "results": api.rows(job["id"]),
        "attention": api.rows(job["id"], "attention"),
        "figures": [figure["name"] for figure in api.get(links["figures"])["rows"]],
        "weights": [row | {"arrays": _digests(download(api, row["url"]))} for row in kept_weights(api, job)],
        **{f"{name}.csv": _table(api, links[f"{name}_csv"]) for name in tables},
    }


def computed_numbers(api, job_id):
    """Waits for a job, and gives those of its numbers that any release must reach on any processor."""
    job = api.wait(job_id)
    header, *lines = _table(api, job["links"]["trials_csv"])
    trials = (dict(zip(header, line, strict=True)) for line in lines)
    return {
        "status": job["status"],
        "error": job["error"],
        "progress": job["progress"],
        # A release may correct the intervals and reword the notes of the rows that it computes itself.
        "results": _without({"ci95", "notes"}, api.rows(job_id)),
        # A last digit can move a coefficient into the next bin.
        "attention": _without({"histogram"}, api.rows(job_id, "attention")),
        "trials": {
            "point {point}, trial {trial}, {model}, {metric}".format(**trial): [
                float(trial["value"]) if trial["value"] else None,
                trial["outcome"],
            ]
            for trial in trials
        },
        "kept_weights": [[row["point"], row["model"]] for row in kept_weights(api, job)],
        "kept_edges": len(_table(api, job["links"]["edges_csv"])) if "edges_csv" in job["links"] else None,
    }


def retry(api, job_id):
    return api.http.post(f"/jobs/{job_id}/retry").raise_for_status().json()["id"]


def kept_weights(api, job):
    return api.get(job["links"]["weights"])["rows"] if "weights" in job["links"] else []


def download(api, path):
    return api.http.get(path).raise_for_status().content


def _without_waiting(job):
    """`waiting` describes the live workers, and nothing that is stored."""
    return {field: value for field, value in job.items() if field != "waiting"}


def _without(unwanted, value):
    if isinstance(value, dict):
        return {key: _without(unwanted, each) for key, each in value.items() if key not in unwanted}
    return [_without(unwanted, each) for each in value] if isinstance(value, list) else value


def _table(api, path):
    return list(csv.reader(io.StringIO(download(api, path).decode())))


def _digests(archive):
    with np.load(io.BytesIO(archive)) as arrays:
        return {name: hashlib.sha256(array.tobytes()).hexdigest()[:16] for name, array in arrays.items()}
