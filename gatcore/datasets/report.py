"""What an import detected and did."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice


@dataclass
class Report:
    format: str
    """Such as `tables`, `npz` or `graphml`."""
    columns: dict[str, str] = field(default_factory=dict)
    """The column or array that played each role: id, label, split, source, target, edges, features."""
    feature_columns: list[str] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)
    duplicates_merged: int = 0
    """Edges listed again in the same direction."""
    loops_dropped: int = 0
    unknown_edges_dropped: int = 0
    isolated_nodes: int = 0
    unlabelled_nodes: int = 0
    class_sizes: dict[str, int] = field(default_factory=dict)
    homophily: float | None = None
    """Among the edges between labelled nodes, the share that joins equal labels."""
    adjusted_homophily: float | None = None
    """The same, rescaled so that chance gives 0. Like the next, it is null in an import by release 0.1.0."""
    label_informativeness: float | None = None
    """The share of the uncertainty about a node's label that one neighbour's label removes."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Those of the notes that point at a likely mistake."""
    uploaded: bool | None = None
    """Whether a user's files were read, and not the catalogue's. Null in an import by release 0.1.0."""
    edge_feature_columns: list[str] = field(default_factory=list)
    """The columns, attributes or arrays that became edge features, in their order."""

    def warn(self, sentence: str) -> None:
        self.notes.append(sentence)
        self.warnings.append(sentence)


def shown(value: str) -> str:
    """A user's value as messages quote it: on one line, and short."""
    return repr(value if len(value) <= 60 else value[:60] + "…")


def listed(values: Iterable[str], most: int = 12) -> str:
    first = list(islice(values, most + 1))
    return ", ".join(map(shown, first[:most])) + (", …" if len(first) > most else "")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a message about a name that is not among the choices. Empty if none is near it."""
    by_lower_case = {choice[:100].lower(): choice for choice in choices}
    close = difflib.get_close_matches(name[:100].lower(), by_lower_case, n=1)
    return f". Did you mean {shown(by_lower_case[close[0]])}?" if close else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
