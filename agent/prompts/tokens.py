"""Fits text into a token budget without knowing the model's tokenizer."""

import json
from collections.abc import Iterable

_DIGITS = b"0123456789"


def count(text: str) -> int:
    """Estimate on the high side: a token for each digit, and for every three other bytes (one Hangul syllable)."""
    data = text.encode(errors="replace")
    others = len(data.translate(None, _DIGITS))
    return len(data) - others + others // 3 + 1


def leading(texts: Iterable[str], budget: int) -> list[str]:
    """Return as many of the first texts as fit."""
    kept = []
    for text in texts:
        budget -= count(text)
        if budget < 0:
            break
        kept.append(text)
    return kept


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
