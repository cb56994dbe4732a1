"""Reads uploaded text files as editors save them."""

import codecs
import re
from contextlib import suppress
from typing import IO

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Invalid
from fewshot.evaluation.cases import MOST_BYTES

ENCODINGS = {
    "utf-8": "UTF-8",
    "cp949": gettext_lazy("Korean Windows (CP949, EUC-KR)"),
    "cp1252": gettext_lazy("Western Windows (CP1252)"),
}
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def decode(data: bytes, encoding: str) -> str:
    """A byte order mark overrules the choice. A wrong choice is refused, never read as garbled text."""
    marked = next((named for mark, named in _MARKS.items() if data.startswith(mark)), None)
    text = _read(data, marked or encoding)
    if data.startswith(b"%PDF") or "\0" in (data.decode("latin-1") if text is None else text):
        raise Invalid(_("This is not a text file. Save it as text, in UTF-8."))
    if marked and text is not None:
        return text
    if not marked and (likelier := _likelier(data, encoding)):
        message = _("The file is not in %(chosen)s. Choose the encoding %(likely)s, and upload it again.")
        raise Invalid(message % {"chosen": ENCODINGS[encoding], "likely": ENCODINGS[likelier]}, code="wrong_encoding")
    if text is None:
        message = _("The file is not in %(chosen)s. Choose the encoding that it was saved in, and upload it again.")
        raise Invalid(message % {"chosen": ENCODINGS[encoding]}, code="wrong_encoding")
    return text


def _likelier(data: bytes, chosen: str) -> str | None:
    """Legacy encodings read nearly any bytes, but other text is hardly ever valid UTF-8, or Korean words in CP949."""
    if data.isascii():
        return None
    if _read(data, "utf-8") is not None:
        return "utf-8" if chosen != "utf-8" else None
    return "cp949" if chosen != "cp949" and re.search("[가-힣]{2}", _read(data, "cp949") or "") else None


def _read(data: bytes, encoding: str) -> str | None:
    with suppress(UnicodeError):
        return data.decode(encoding)
    return None


# A file of evaluation questions, from a form or from the command line.


def read_text(file: IO[bytes]) -> str:
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Invalid(_("A file of questions can have at most %(limit)d MB.") % {"limit": MOST_BYTES // 10**6})
    try:
        return decode(data, "utf-8")
    except Invalid as error:  # its advice is to choose an encoding, and JSON has only one
        raise Invalid(_("This is not UTF-8 text. Save the file in UTF-8."), code=error.code) from error
