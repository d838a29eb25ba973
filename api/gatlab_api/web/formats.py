"""Times and settings as people read them."""

import json
from datetime import UTC, datetime

_UNITS = [("d", 86_400), ("h", 3_600), ("min", 60)]


def duration(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"


def seconds_between(start: datetime, end: datetime | None = None) -> float:
    return ((end or datetime.now(UTC)) - start).total_seconds()


def ago(moment: datetime) -> str:
    seconds = seconds_between(moment)
    return "just now" if seconds < 90 else f"{duration(seconds)} ago"


def sentence(message: str) -> str:
    """The API's messages are clauses, with names in backticks."""
    return f"{message[:1].upper()}{message[1:]}".replace("`", "").removesuffix(".") + "."


def setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
