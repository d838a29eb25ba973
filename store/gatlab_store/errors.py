"""Why the store refused a change. Each message is fit to show to a user."""


class StoreError(Exception):
    pass


class DatabaseUnavailable(StoreError):
    """The database did not answer. The same call may succeed later."""


class DiskFull(DatabaseUnavailable):
    def __str__(self) -> str:
        return (
            "the database's disk is full, so work is paused until there is room: "
            "delete old jobs or datasets, or ask an administrator to free some"
        )


class SchemaMismatch(StoreError):
    """The database belongs to another release."""


class JobNotFound(StoreError):
    def __str__(self) -> str:
        return f"no job has the id {self.args[0]!r}"


class JobConflict(StoreError):
    """The job is in no state for the change."""


class TooManyJobs(StoreError):
    """The owner has reached the limit of unfinished jobs."""


class IdempotencyKeyReused(StoreError):
    """The key was first used with another body."""


class LeaseLost(Exception):
    """The shard is no longer this worker's: its job has ended, or its lease ran out."""


class TooMuchKept(StoreError):
    """A job's kept outputs have turned out larger than their estimate, and than their limit."""


class DatasetNotFound(StoreError):
    def __str__(self) -> str:
        return f"no dataset is called {self.args[0]!r}"
