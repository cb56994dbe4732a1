"""A file of evaluation questions, from a form or from the command line."""

from typing import IO

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from fewshot.case_files import MOST_BYTES
from portal.uploads import decode


def read_text(file: IO[bytes]) -> str:
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Invalid(_("A file of questions can have at most %(limit)d MB.") % {"limit": MOST_BYTES // 10**6})
    try:
        return decode(data, "utf-8")
    except Invalid as error:  # its advice is to choose an encoding, and JSON has only one
        raise Invalid(_("This is not UTF-8 text. Save the file in UTF-8."), code=error.code) from error
