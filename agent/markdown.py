import re

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")


def as_text(text: object) -> str:
    """Escape it so that, inside a line of Markdown, it shows exactly as written."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))
