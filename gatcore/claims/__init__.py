"""The two papers' claims, each with an experiment and a rule that judges its results."""

from gatcore.claims.claim import Claim, Finding
from gatcore.claims.table import CLAIMS

__all__ = ["CLAIMS", "Claim", "Finding"]
