"""Reads uploaded text, such as a file of evaluation questions, in the encoding that the user chose."""

from typing import IO

import webencodings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Invalid
from fewshot.evaluation.cases import MOST_BYTES

ENCODINGS = {
    "utf-8": "UTF-8",
    "cp949": gettext_lazy("Korean Windows (CP949, EUC-KR)"),
    "cp1252": gettext_lazy("Western Windows (CP1252)"),
}
_LABELS = {"cp949": "windows-949"}  # as the Encoding Standard names it


def decode(data: bytes, encoding: str) -> str:
    """A byte order mark overrules the chosen encoding."""
    try:
        text, _used = webencodings.decode(data, _LABELS.get(encoding, encoding), errors="strict")
    except UnicodeError:
        message = _("The file is not in %(chosen)s. Choose the encoding that it was saved in, and upload it again.")
        raise Invalid(message % {"chosen": ENCODINGS[encoding]}, code="wrong_encoding") from None
    if text.startswith("%PDF") or "\0" in text:
        raise Invalid(_("This is not a text file. Save it as text, in UTF-8."))
    return str(text)


def read_text(file: IO[bytes]) -> str:
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Invalid(_("A file of questions can have at most %(limit)d MB.") % {"limit": MOST_BYTES // 10**6})
    try:
        return decode(data, "utf-8")
    except Invalid as error:  # its advice is to choose an encoding, and JSON has only one
        raise Invalid(_("This is not UTF-8 text. Save the file in UTF-8."), code=error.code) from error
