"""Users' text as LaTeX and as Markdown, in which it stays text."""

import re
import unicodedata

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_SYMBOLS = {
    **{chr(ord("α") + at): rf"\{name}" for at, name in enumerate(_GREEK.split())},
    **{it: rf"\{unicodedata.name(it).split()[-1].title()}" for it in "ΓΔΘΞΠΣΦΨΩ"},
    **{it: f"^{plain}" for it, plain in zip("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", strict=True)},
    **{it: f"_{plain}" for it, plain in zip("ᵢ₀₁₂₃₄₅₆₇₈₉", "i0123456789", strict=True)},
    **{"ο": "o", "Λ": r"\Lambda", "±": r"\pm", "−": "-", "×": r"\times", "·": r"\cdot", "∞": r"\infty"},
    **{"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "→": r"\to", "√": r"\surd", "‖": r"\|", "½": "1/2"},
    **{it: it for it in "<>|"},
}
_LATEX = str.maketrans(
    {
        **{it: rf"\{it}" for it in "&%$#_{}"},
        # At the start of a row, these would be read as arguments of the `\\` before it.
        **{it: f"{{{it}}}" for it in "[]*"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''"},
        **{"–": "--", "…": r"\dots{}"},
        **{it: f"${symbol}$" for it, symbol in _SYMBOLS.items()},
    }
)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def latex(text: str) -> str:
    """Letters beyond Latin and Greek stay as they are, and need XeLaTeX or LuaLaTeX with a font for them."""
    escaped = one_line(text).translate(_LATEX)
    # TeX would join two hyphens into a dash.
    return re.sub(r"-(?=-)", "-{}", escaped) if "--" in text else escaped


def markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", one_line(text))
