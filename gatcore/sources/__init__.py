"""Where a trial's graph, features and labels come from. Each source is one file and one line here."""

import pkgutil

from gatcore.sources.source import Source

_ADDRESSES = {
    "csbm": "csbm:Csbm",
    "dataset": "dataset:DatasetSource",
    "dictionary_lookup": "dictionary_lookup:DictionaryLookup",
    "contextual": "contextual:Contextual",
}
SOURCES: dict[str, type[Source]] = {
    name: pkgutil.resolve_name(f"{__name__}.{at}") for name, at in _ADDRESSES.items()
}
