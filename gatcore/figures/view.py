"""What a reader chooses to see of a job, and at what size."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from gatcore.errors import spec_error
from gatcore.experiments.plan import Plan
from gatcore.specs.validation import unknown

WIDTHS = {"column": 3.25, "page": 6.75}
"""In inches. They fit the two-column styles of ICML, AAAI, ACM and IEEE."""
NARROWEST, WIDEST = 2, 12


@dataclass(frozen=True)
class View:
    width: float | None = None
    """In inches. A figure of a given width is for a paper, and has no title and no caption."""
    models: tuple[str, ...] = ()
    """By default, all."""
    metric: str | None = None
    """By default, the job's main one."""

    @classmethod
    def of(
        cls, width: str | float | None = None, models: Sequence[str] = (), metric: str | None = None
    ) -> Self:
        return cls(_inches(width) if width else None, tuple(dict.fromkeys(models)), metric or None)

    def shown(self, plan: Plan) -> Sequence[str]:
        for name in self.models:
            if name not in plan.model_names:
                raise spec_error("/model", unknown("model", name, plan.model_names))
        return self.models or plan.model_names

    def check_metric(self, measured: Collection[str]) -> None:
        if self.metric and measured and self.metric not in measured:
            raise spec_error("/metric", unknown("metric of these models", self.metric, sorted(set(measured))))


def _inches(width: str | float) -> float:
    try:
        inches = WIDTHS.get(str(width)) or float(width)
    except ValueError:
        inches = 0
    if not NARROWEST <= inches <= WIDEST:
        raise spec_error("/width", f"must be column, page, or from {NARROWEST} to {WIDEST} inches")
    return inches
