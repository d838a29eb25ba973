"""The sizes past which work is refused."""

from pydantic import BaseModel, PositiveFloat, PositiveInt

GIB = 1 << 30


class Limits(BaseModel):
    """The sizes past which work is refused. A service reads each from the variable GATLAB_<FIELD>."""

    max_spec_bytes: PositiveInt = 1_000_000
    max_points: PositiveInt = 10_000
    max_trials: PositiveInt = 1_000_000
    max_nodes: PositiveInt = 10_000_000
    max_kept_edges: PositiveInt = 5_000_000
    max_kept_bytes: PositiveInt = 2 * GIB
    max_upload_bytes: PositiveInt = GIB
    max_unpacked_bytes: PositiveInt = 4 * GIB
    max_unfinished_jobs: PositiveInt = 1_000
    max_trial_bytes: PositiveInt = 8 * GIB
    max_trial_seconds: PositiveFloat = 6 * 3600

    def describe(self, field: str) -> str:
        """The words that end a refusal, such as 'the limit of 10,000 (GATLAB_MAX_POINTS)'."""
        return f"the limit of {getattr(self, field):,.0f} ({setting(field)})"


def setting(field: str) -> str:
    return f"GATLAB_{field.upper()}"
