"""The public graphs that can be asked for by name, and where they are published."""

from typing import NamedTuple

from gatcore.errors import dataset_error

PLANETOID_PARTS = ("allx", "ally", "tx", "ty", "y", "graph", "test.index")

_GITHUB = "https://raw.githubusercontent.com"
UPSTREAM = {
    "planetoid": f"{_GITHUB}/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data",
    "gnn-benchmark": f"{_GITHUB}/shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz",
    "heterophilous": (
        f"{_GITHUB}/yandex-research/heterophilous-graphs/a431395582e929d88271309716bea4fe24ce6318/data"
    ),
}


class PublicGraph(NamedTuple):
    collection: str
    files: list[str]


_HETEROPHILOUS = (
    *("roman_empire", "amazon_ratings", "minesweeper", "tolokers", "questions"),
    *("chameleon_filtered", "squirrel_filtered", "actor", "cornell", "texas", "wisconsin"),
)
CATALOGUE = {
    **{
        name: PublicGraph("planetoid", [f"ind.{name}.{part}" for part in PLANETOID_PARTS])
        for name in ("cora", "citeseer", "pubmed")
    },
    **{
        f"amazon_{goods}": PublicGraph("gnn-benchmark", [f"amazon_electronics_{goods}.npz"])
        for goods in ("photo", "computers")
    },
    **{name: PublicGraph("heterophilous", [f"{name}.npz"]) for name in _HETEROPHILOUS},
}


def find_entry(name: str) -> PublicGraph:
    """Papers write `Roman-empire` and files `roman_empire`; both will do."""
    entry = CATALOGUE.get(name.lower().replace("-", "_"))
    if entry is None:
        raise dataset_error(
            f"no dataset is called {name!r}. Upload it, or name a public graph: {', '.join(CATALOGUE)}"
        )
    return entry
