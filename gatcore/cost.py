"""What one trial is expected to take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    """On one CPU thread."""
    memory_bytes: float
    """The peak, beyond what the loaded libraries hold."""
    coefficients: float = 0
    """How many rows `keep: ["edges"]` would give, over all models, layers and heads."""
    gpu_seconds: float | None = None
    """On one data-centre GPU, where that differs enough to matter for limits and shard sizes."""
    blame: str = "/data"
    """The part of the spec to point at, should the cost pass a limit."""

    def seconds_on(self, device: str) -> float:
        """For a spec's `device`. With `auto` a CPU may take the job, so its time counts."""
        return (self.gpu_seconds if device == "cuda" else None) or self.seconds
