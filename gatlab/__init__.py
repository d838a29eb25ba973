"""The command line and the Python client."""

from gatlab.client import Client, connect
from gatlab.errors import ApiError, GatlabError, JobError, UnreachableError
from gatlab.job import Figure, Job

__all__ = ["ApiError", "Client", "Figure", "GatlabError", "Job", "JobError", "UnreachableError", "connect"]
