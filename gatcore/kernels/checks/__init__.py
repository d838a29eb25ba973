"""The small cases on which a fast kernel must match the reference before `gatcore.selfcheck` allows it."""
