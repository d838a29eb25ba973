"""From labels as people write them to numbered classes."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Integers
from gatcore.datasets.report import listed
from gatcore.errors import dataset_error

MAX_CLASSES = 10_000
MISSING_MARKS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"}

_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
# A column of integers with one gap comes out of pandas as 1.0, 2.0.
_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:[.,]0{1,2})?")


class Labels(NamedTuple):
    indices: Integers
    """Into `names`, or -1 for an unlabelled node."""
    names: list[str]


def number_classes(codes: Integers, spellings: list[str], where: str, notes: list[str]) -> Labels:
    """Node i is labelled `spellings[codes[i]]`. Classes go in numeric order, then in alphabetical order."""
    if len(spellings) > MAX_CLASSES:
        raise dataset_error(
            f"{where} has {len(spellings):,} values; there can be at most {MAX_CLASSES:,} classes"
        )
    tidied = [_tidy(spelling) for spelling in spellings]
    present = set(tidied) - {""}
    marks = {name for name in present if name.casefold() in MISSING_MARKS}
    # Among numbers, NA can only mean "missing". Among words, it may be North America.
    if marks and all(_INTEGER.fullmatch(name) for name in present - marks):
        present -= marks
        notes.append(f"{where}: nodes labelled {listed(sorted(marks))} are unlabelled.")
    names = in_natural_order(present)
    notes.extend(_doubts(names, where))
    index = {name: position for position, name in enumerate(names)}
    return Labels(np.array([index.get(name, -1) for name in tidied], dtype=np.int32)[codes], names)


def in_natural_order(names: Iterable[str]) -> list[str]:
    ordered = sorted(names)
    integers = sorted(filter(_INTEGER.fullmatch, ordered), key=int)
    return integers + [name for name in ordered if not _INTEGER.fullmatch(name)]


def _tidy(spelling: str) -> str:
    """Spellings that look the same are one class."""
    name = " ".join(unicodedata.normalize("NFC", spelling).split())
    whole = _WHOLE.fullmatch(name)
    return whole[1] if whole else name


def _doubts(names: list[str], where: str) -> Iterable[str]:
    like_missing = [name for name in names if name.casefold() in MISSING_MARKS or name == "-1"]
    if like_missing and names != ["-1", "1"]:
        yield f"{where}: {listed(like_missing)} counts as a class. An unlabelled node has an empty label."
    by_folded: dict[str, list[str]] = {}
    for name in names:
        by_folded.setdefault(name.casefold(), []).append(name)
    for alike in by_folded.values():
        if len(alike) > 1:
            yield f"{where}: {listed(alike)} differ only in case, and count as different classes."
