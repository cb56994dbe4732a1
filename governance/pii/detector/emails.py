"""E-mail addresses."""

import re
from collections.abc import Iterator

from governance.pii.detector.findings import Finding, PersonalKind, unescaped

_LETTER = r"[^\W가-힣]"
_MAILBOX_BACKWARDS = re.compile(rf"\d{{0,4}}[가-힣]+|[.+-]?{_LETTER}+(?:[.+'-]{{1,2}}{_LETTER}+)*")
_DOMAIN = re.compile(
    r"@(?!\dx\.(?:png|jpe?g|webp))(?:[\w-]{1,63}\.){1,8}(?:xn--[a-z0-9]{2,24}|[A-Za-z]{2,24}|한국)",
)


def find_emails(text: str) -> Iterator[Finding]:
    for domain in _DOMAIN.finditer(text) if "@" in text else ():
        at = domain.start()
        if mailbox := _MAILBOX_BACKWARDS.match(unescaped(text[max(0, at - 128) : at])[::-1]):
            yield Finding(at - mailbox.end(), domain.end(), PersonalKind.EMAIL)
