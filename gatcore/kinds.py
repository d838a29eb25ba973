"""The table of experiment kinds."""

from gatcore.ansatz.kind import ANSATZ, THRESHOLD
from gatcore.specs.point import Kind

KINDS: dict[str, Kind] = {"ansatz": ANSATZ, "threshold": THRESHOLD}
