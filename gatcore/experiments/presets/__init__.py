"""Ready specs: the papers' experiments, and some that go past them."""

import copy
from typing import Any

from gatcore.errors import spec_error
from gatcore.experiments.presets.fixed import PRESETS as _FIXED
from gatcore.experiments.presets.published import PRESETS as _PUBLISHED
from gatcore.experiments.presets.trained import PRESETS as _TRAINED
from gatcore.experiments.presets.worlds import PRESETS as _WORLDS
from gatcore.specs.validation import unknown

PRESETS = {preset.name: preset for preset in (*_FIXED, *_WORLDS, *_TRAINED, *_PUBLISHED)}


def preset(name: str) -> dict[str, Any]:
    """A copy of the named spec, free to edit."""
    if name not in PRESETS:
        raise spec_error("", unknown("preset", name, PRESETS))
    return copy.deepcopy(PRESETS[name].spec)
