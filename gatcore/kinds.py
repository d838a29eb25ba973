"""The table of experiment kinds."""

from gatcore.ansatz.kind import ANSATZ, THRESHOLD
from gatcore.specs.point import Kind
from gatcore.training.kind import TRAIN

KINDS: dict[str, Kind] = {"ansatz": ANSATZ, "train": TRAIN, "threshold": THRESHOLD}
