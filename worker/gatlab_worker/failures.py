"""An exception, as a job's `error` words it."""

import re
from traceback import StackSummary, TracebackException

from gatcore.errors import InputError
from gatlab_store.logs import hide_passwords

_MOST_CHARACTERS = 20_000
_NOT_THE_USERS = re.compile(
    r"/(gatcore|gatlab_worker)/|importlib|/(_?contextlib|torch/nn/modules/module)\.py$"
)


def describe(error: BaseException, with_traceback: bool) -> str:
    """One line. Where a user's layer may be at fault, its traceback follows, without gatlab's frames."""
    kind = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    text = str(error) if isinstance(error, InputError) else f"{kind}: {error}".removesuffix(": ")
    if with_traceback:
        link: TracebackException | None = TracebackException.from_exception(error)
        trace = link if isinstance(error, SyntaxError) else None
        while link:
            frames = [frame for frame in link.stack if not _NOT_THE_USERS.search(frame.filename)]
            link.stack = StackSummary.from_list(frames)
            trace = trace or (link if frames else None)  # Those before it, gatlab raised to pass it on.
            link = link.__cause__ or link.__context__
        if trace:
            text = f"{text[:1000]}\n\n{''.join(trace.format())[-_MOST_CHARACTERS:].rstrip()}"
    return hide_passwords(text)
