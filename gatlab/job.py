"""A job on a server."""


class Job:
    """A job."""


class Figure:
    """A figure."""
