"""Reads uploaded text files as editors save them."""

import codecs
import re
from contextlib import suppress

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

ENCODINGS = {
    "utf-8": "UTF-8",
    "cp949": gettext_lazy("Korean Windows (CP949, EUC-KR)"),
    "cp1252": gettext_lazy("Western Windows (CP1252)"),
}
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_BINARY = re.compile(r"[\0-\x08\x0e-\x19]")


def decode(data: bytes, encoding: str) -> str:
    """A byte order mark overrules the choice. A wrong choice is refused, never read as garbled text."""
    marked = next((named for mark, named in _MARKS.items() if data.startswith(mark)), None)
    text = _read(data, marked or encoding)
    if data.startswith(b"%PDF") or _BINARY.search(data.decode("latin-1") if text is None else text):
        raise ValidationError(_("This is not a text file. Save it as Markdown or plain text, in UTF-8."))
    if text is None or (not marked and _likelier(data, encoding)):
        message = _("The file is not in %(chosen)s. Choose the encoding that it was saved in, and upload it again.")
        raise ValidationError(message % {"chosen": ENCODINGS[encoding]})
    return text


def _likelier(data: bytes, chosen: str) -> bool:
    """Legacy encodings read nearly any bytes, but other text is hardly ever valid UTF-8, or Korean words in CP949."""
    if chosen == "utf-8" or data.isascii():
        return False
    korean = chosen != "cp949" and re.search("[가-힣]{2}", _read(data, "cp949") or "")
    return _read(data, "utf-8") is not None or bool(korean)


def _read(data: bytes, encoding: str) -> str | None:
    with suppress(UnicodeError):
        return data.decode(encoding)
    return None
