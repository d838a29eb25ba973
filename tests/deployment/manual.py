"""The code blocks of the deployment page, for the checks that run them as they are written."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def documented(words: str) -> str:
    """The one code block that holds the words."""
    page = (ROOT / "docs/deployment.md").read_text()
    [block] = [block for block in re.findall(r"^```\w+\n(.*?)^```", page, re.M | re.S) if words in block]
    return str(block)
