"""Studies, which run several specs and report on them together."""
