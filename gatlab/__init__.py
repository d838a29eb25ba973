"""The command line and the Python client."""

from gatlab.client import Client
from gatlab.diagnosis import Report
from gatlab.errors import ApiError, GatlabError, JobError, UnreachableError, UsageError
from gatlab.job import Figure, Job
from gatlab.spec_files import load_spec

__all__ = [
    "ApiError",
    "Client",
    "Figure",
    "GatlabError",
    "Job",
    "JobError",
    "Report",
    "UnreachableError",
    "UsageError",
    "load_spec",
]
