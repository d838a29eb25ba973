"""All that a reviewer needs of a job. `README.md` and `plot.py` go into every bundle as they are."""
