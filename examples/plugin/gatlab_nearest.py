"""Adds the model `nearest`, which attends most to the neighbours whose features are closest."""

import numpy as np
from gatcore.scores import DotScore, Head
from pydantic import Field

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import FixedModel, Rule


class Nearest(FixedModel):
    """Ψ = −(z_i − z_j)² / (2 · bandwidth²)."""

    bandwidth: float = Field(default=0.1, ge=1e-3)

    def prepare(self, draw: Draw) -> Rule:
        z = draw.z / self.bandwidth
        # The term in z_i² is the same for all of i's neighbours, so the softmax drops it.
        target = np.stack([z, np.ones_like(z)], axis=1)
        source = np.stack([z, -z * z / 2], axis=1)
        return Rule([Head(DotScore(target, source))])
