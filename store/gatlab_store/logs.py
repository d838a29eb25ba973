"""One logging set-up for every process: a line for each event, with its fields, and never a password."""

import json
import logging
import re
from datetime import UTC, datetime

from gatlab_store.settings import Settings

# Whatever else a record holds came through `extra`, such as the job's id.
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_PASSWORD = re.compile(r"(://[^:/@\s]*:)\S+(?=@)|(\bpassword=)[^&\s]+")
_CHATTY_LIBRARIES = ("fontTools", "alembic", "celery", "httpx", "kombu", "matplotlib", "numba", "psycopg")


def configure_logging(settings: Settings) -> None:
    """Sends all logging to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=settings.log_format == "json"))
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
    for library in _CHATTY_LIBRARIES:
        logging.getLogger(library).setLevel(max(logging.WARNING, logging.root.level))


def hide_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), hide_passwords(record.getMessage())
        fields = {
            name: value if isinstance(value, int | float | None) else hide_passwords(str(value))
            for name, value in vars(record).items()
            if name not in _STANDARD_FIELDS
        }
        if record.exc_info:
            fields["traceback"] = hide_passwords(self.formatException(record.exc_info))
        if self._as_json:
            return json.dumps(
                {"time": time, "level": level, "logger": record.name, "message": message} | fields
            )
        traceback = fields.pop("traceback", None)
        line = " ".join(
            [time, level, message, *(f"{name}={_quoted(value)}" for name, value in fields.items())]
        )
        return f"{line}\n{traceback}" if traceback else line


def _quoted(value: object) -> str:
    """Quotes all but plain words, so that a user's text cannot pass for another field or line."""
    return str(value) if re.fullmatch(r"[\w.:/-]+", str(value)) else json.dumps(value)
