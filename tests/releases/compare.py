"""What a later release has lost of a recorded answer. It may add fields, notes, metrics and figures."""

import math

# Another processor type sums float32 numbers in another order, and training carries that from epoch to epoch.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-5

# Lists that may gain entries anywhere. Any other list must keep its length and order.
_GROWING = ("notes", "figures")


def losses(recorded, current, *, recomputed=False, at=""):
    """A line for each recorded value that is gone or different. Only `recomputed` numbers get a tolerance."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        for key, value in recorded.items():
            if key not in current:
                yield f"{at}/{key} is gone"
            elif key in _GROWING:
                yield from (f"{at}/{key} has lost {each!r}" for each in value if each not in current[key])
            elif key.endswith(".csv"):
                yield from _table_losses(value, current[key], f"{at}/{key}")
            else:
                yield from losses(value, current[key], recomputed=recomputed, at=f"{at}/{key}")
    elif isinstance(recorded, list) and isinstance(current, list) and len(recorded) == len(current):
        for index, pair in enumerate(zip(recorded, current, strict=True)):
            yield from losses(*pair, recomputed=recomputed, at=f"{at}/{index}")
    elif recorded != current and not (recomputed and _are_close(recorded, current)):
        yield f"{at} was {recorded!r:.200}, and is now {current!r:.200}"


def _are_close(recorded, current):
    are_numbers = {type(recorded), type(current)} <= {int, float}
    return are_numbers and math.isclose(
        recorded, current, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
    )


def _table_losses(recorded, current, at):
    """A table may gain columns at its end, and lines anywhere. The recorded lines keep their order."""
    remaining = (line[: len(recorded[0])] for line in current)
    for line in recorded:
        if line not in remaining:
            yield f"{at} has lost the line {','.join(line)}"
            return


def assert_nothing_lost(lost):
    lost = list(lost)
    assert not lost, "\n".join([f"{len(lost)} released things are gone or changed:", *lost[:100]])
