"""What a row says about a tuned model's winners."""

from collections.abc import Iterator

from gatcore.experiments.contenders import Contender
from gatcore.results.rows import Choice
from gatcore.results.tally import State
from gatcore.results.tuning import value_key


def choices(contender: Contender, state: State) -> list[Choice]:
    ranked = sorted((-trials, int(position)) for position, trials in state["chosen"].items())
    return [{"values": contender.values(position), "trials": -trials} for trials, position in ranked]


def edge_notes(contender: Contender, state: State) -> Iterator[str]:
    """A winner that only tied says nothing of what lies beyond it, so it does not count."""
    finished = state["trials"] - state["diverged"]
    for axis in contender.axes:
        if len(axis.values) < 2 or not all(type(value) in (int, float) for value in axis.values):
            continue
        low, high = min(axis.values), max(axis.values)
        # Nothing lies below no decay, no dropout or a single layer.
        is_floor = low == 0 or (low == 1 and all(isinstance(value, int) for value in axis.values))
        ends = {"largest": high} if is_floor else {"largest": high, "smallest": low}
        for end, value in ends.items():
            wins = state["clear_winners"].get(value_key(axis.path, value), 0)
            if wins and 2 * wins >= finished:
                yield (
                    f"In at least half of the trials, the best {axis.path} was {value}, the {end} that was "
                    "tried. The winner lies at the edge of its grid, so extend the grid on that side."
                )
