"""Installed fonts for the Chinese, Japanese and Korean characters that DejaVu Sans lacks."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from gatcore.figures.text import length

_SAMPLES = "中语體働かカ한"
_LEAST_BYTES = 1 << 20
"""A smaller font cannot hold those scripts, and need not be opened."""


def fallback_fonts() -> list[FT2Font]:
    """Matplotlib's own list of fonts dates from its first run, so the folders are searched afresh."""
    lacking, chosen = set(_SAMPLES), []
    for font in sorted(filter(None, map(_open, font_manager.findSystemFonts())), key=_rank):
        if found := {it for it in lacking if font.get_char_index(ord(it))}:
            lacking -= found
            chosen.append(font)
    return chosen


def needs_type_3(text: str, fonts: Sequence[FT2Font]) -> bool:
    """Matplotlib would label a font with PostScript outlines as TrueType, and not every viewer shows that."""
    wide = (character for character in set(text) if length(character) > 1)
    used = (next((font for font in fonts if font.get_char_index(ord(it))), None) for it in wide)
    return any(font and not _is_true_type(font) for font in used)


def _rank(font: FT2Font) -> tuple[bool, bool, bool, str]:
    is_serif = "serif" in font.family_name.lower()
    return not _is_true_type(font), font.style_name != "Regular", is_serif, str(font.fname)


def _is_true_type(font: FT2Font) -> bool:
    profile = font.get_sfnt_table("maxp")
    return bool(profile and profile["version"][0])


@cache
def _open(path: str) -> FT2Font | None:
    with suppress(OSError, RuntimeError):  # Such as a bitmap font.
        font = FT2Font(path) if Path(path).stat().st_size >= _LEAST_BYTES else None
        # A font of last resort has a few boxes for all characters.
        if font and font.num_glyphs > 1000 and any(font.get_char_index(ord(it)) for it in _SAMPLES):
            font_manager.fontManager.addfont(path)
            return font
    return None
