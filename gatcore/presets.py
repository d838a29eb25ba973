"""Ready specs: the papers' experiments, and some that go past them."""

import copy
from typing import Any

from gatcore.ansatz.presets import PRESETS as _FIXED
from gatcore.errors import spec_error
from gatcore.specs.validation import unknown
from gatcore.training.presets import PRESETS as _TRAINED

PRESETS = {preset.name: preset for preset in (*_FIXED, *_TRAINED)}


def preset(name: str) -> dict[str, Any]:
    """A copy of the named spec, free to edit."""
    if name not in PRESETS:
        raise spec_error("", unknown("preset", name, PRESETS))
    return copy.deepcopy(PRESETS[name].spec)
