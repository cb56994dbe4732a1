"""Tells a reply that declines from one that answers out of the model's general knowledge."""

import re

_DECLINES = re.compile(
    r"\b(?:can.?t|can ?not|could(?:n.t| not)|unable|not able|not possible|impossible|unanswerable|sorry|unfortunately"
    r"|(?:do(?:es)?(?:n.t| not)) (?:\w+ ){0,2}?(?:know|have|see|hold|contain|include|cover|record|track|store|provide)"
    r"|(?:no|not enough|insufficient|lacks?) (?:\w+ ){0,3}?(?:data|information|tables?|columns?|records?|access|way)"
    r"|(?:not|isn.t|aren.t) (?:available|recorded|tracked|stored|covered|in (?:the|these|this|your) (?:data|table)\w*)"
    r"|(?:outside|beyond|out of) (?:\w+ ){0,2}?(?:scope|data\w*))\b"
    r"|모르|모릅|없[습어네으고기는다]|불가|어렵습|어려워|죄송|있지 않",
    re.IGNORECASE,
)
_STATEMENT = re.compile(r"[.!。](?:\s|$)")


def declines(reply: str) -> bool:
    """It says that it cannot answer, or does nothing but ask back. In doubt it does not, so no score is inflated."""
    reply = reply.strip()
    return bool(_DECLINES.search(reply) or (reply.endswith(("?", "？")) and not _STATEMENT.search(reply)))
