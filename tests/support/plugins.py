"""Models that stand in for installed plug-ins, in this process."""

from contextlib import contextmanager
from unittest.mock import patch

from gatcore.experiments import kinds


@contextmanager
def plugged_in(**models):
    fresh = {name: type(kind)() for name, kind in kinds.KINDS.items()}
    with patch.dict(kinds.FIXED_MODELS, models), patch.dict(kinds.KINDS, fresh):
        yield
