"""The form in which names and tags are searched. SQLite itself ignores case only in ASCII."""

import unicodedata


def searchable(*texts: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(texts)).casefold()
