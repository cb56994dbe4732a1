"""Takes personal data out of what goes on record."""

from typing import Any

from governance.models import User
from governance.pii.detector import PersonalKind, find


def redacted(value: Any) -> Any:
    """Filter each text of a JSON value by itself, so that the structure and the SQL around a finding stay whole."""
    match value:
        case str():
            return _text(value)
        case dict():
            return {_text(name): redacted(item) for name, item in value.items()}
        case list():
            return [redacted(item) for item in value]
        case int() if find(str(value)):
            return _text(str(value))
    return value


def _text(text: str) -> str:
    if not (findings := find(text)):
        return text
    # Where addresses are user names, "[email] was made an admin" would hold nobody to account.
    addresses = list({text[start:end] for start, end, kind in findings if kind == PersonalKind.EMAIL})[:500]
    users = dict(User.objects.filter(username__in=addresses).values_list("username", "pk"))
    parts, position = [], 0
    for start, end, kind in findings:
        user = users.get(text[start:end])
        parts += [text[position:start], f"[user {user}]" if user else f"[{kind.value}]"]
        position = end
    return "".join(parts) + text[position:]
