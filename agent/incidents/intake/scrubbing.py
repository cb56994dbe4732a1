"""Takes secrets and personal data out of an error's text."""

from governance.pii.detector import redact


def scrub(text: str) -> str:
    return redact(text.replace("\0", "").encode(errors="replace").decode())
