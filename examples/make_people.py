"""Writes people.csv and ties.csv, the graph of the README's first command. Both are synthetic.

Each node is a renter or an owner, which its age and income only hint at. It has a few ties within its own
club and class, and many more at random. So a tie is worth following only if its two ends share a club.
"""

import csv
from pathlib import Path

import numpy as np

NODES, CLUBS, CLOSE_TIES, RANDOM_TIES = 1500, 6, 3, 7

random = np.random.default_rng(0)
owns, clubs = random.integers(2, size=NODES), random.integers(CLUBS, size=NODES)
ages = (38 + 8 * owns + 10 * random.standard_normal(NODES)).clip(18).round().astype(int)
incomes = (100 * np.exp(6 + 0.2 * owns + 0.35 * random.standard_normal(NODES)).round()).astype(int)

ties = random.integers(NODES, size=(RANDOM_TIES * NODES, 2)).tolist()
for node in range(NODES):
    alike = np.flatnonzero((owns == owns[node]) & (clubs == clubs[node]))
    ties += [[node, other] for other in random.choice(alike, CLOSE_TIES)]

labels = np.where(owns, "owner", "renter")
tables = {
    "people.csv": [
        ["id", "age", "income", *(f"club_{club + 1}" for club in range(CLUBS)), "label"],
        *zip(range(NODES), ages, incomes, *np.eye(CLUBS, dtype=int)[clubs].T, labels, strict=True),
    ],
    "ties.csv": [["source", "target"], *sorted({(min(tie), max(tie)) for tie in ties if tie[0] != tie[1]})],
}
for name, rows in tables.items():
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
