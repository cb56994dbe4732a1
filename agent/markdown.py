import re

_MARKUP = re.compile(r"[\\`*\[\]<|~$@#!]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^>|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def as_text(value: object) -> str:
    """Keep it text in Markdown: no emphasis, link, HTML or new block."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
