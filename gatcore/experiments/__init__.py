"""From a spec to rows: the kinds, the plan and its cost, and running the trials."""
