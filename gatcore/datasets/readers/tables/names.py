"""The usual names of columns, best first, in the spelling that `simplified` gives."""

import re
from collections.abc import Sequence

from gatcore.datasets.splits import PARTS, TRAIN, UNUSED, VAL

ID = ("id", "nodeid", "node", "vertexid", "vertex", "nodename", "name")
LABEL = (
    "class",
    "classlabel",
    "label",
    "labels",
    "nodelabel",
    "target",
    "y",
    "category",
    "community",
    "group",
)
SPLIT = ("split",)
MASKS = {f"{word}mask": part for word, part in PARTS.items()}

_ENDS = (
    *(("source", "target"), ("src", "dst"), ("src", "dest"), ("src", "tgt"), ("source", "destination")),
    *(("from", "to"), ("node1", "node2"), ("id1", "id2"), ("u", "v")),
)
_SUFFIXES = ("", "id", "node", "nodeid")
SOURCE = tuple(source + suffix for suffix in _SUFFIXES for source, _ in _ENDS)
TARGET = tuple(target + suffix for suffix in _SUFFIXES for _, target in _ENDS)
EDGE_EXTRAS = ("weight", "value", "type", "label", "edgeid", "time", "timestamp")

NEVER_FEATURES = {*ID, "title", "class", "classlabel", "label", "labels", "nodelabel", "target"}
"""Names and spare labels: as features, they would give the answer away or mean nothing."""

SPLIT_WORDS = {
    **PARTS,
    **{"training": TRAIN, "valid": VAL, "validation": VAL, "dev": VAL, "testing": PARTS["test"]},
    **dict.fromkeys(("", "none", "unused", "na", "nan"), UNUSED),
}

TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}


def simplified(name: str) -> str:
    """`Node ID`, `node_id` and `#NodeId` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_row_number(name: str) -> bool:
    """What pandas, R and spreadsheets call the column that numbers the rows."""
    return re.fullmatch(r"|unnamed\d*|index|indexlevel0|level0", simplified(name)) is not None


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether a column with no name goes 0, 1, 2, as a pandas index does. So might real ids."""
    return len(cells) > 1 and all(cell == str(row) for row, cell in enumerate(cells))
