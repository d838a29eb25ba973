"""Riding out an outage without filling the log."""

import logging

log = logging.getLogger(__name__)


class Outage:
    """A reusable `with` block that swallows one kind of error, and logs only when those begin and end."""

    def __init__(self, kind: type[Exception]) -> None:
        self._kind = kind
        self.cause: BaseException | None = None

    @property
    def ongoing(self) -> bool:
        """Whether the last block ended with the error."""
        return self.cause is not None

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, self._kind):
            if not self.ongoing:
                log.warning("%s", error)
            self.cause = error
            return True
        if error is None and self.ongoing:
            log.info("the outage is over", extra={"cause": str(self.cause)})
            self.cause = None
        return False
