"""When two spellings are the same name."""

import unicodedata


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def squeeze(name: str) -> str:
    """What is left of a name when spacing does not count either."""
    return fold(name).replace(" ", "")
