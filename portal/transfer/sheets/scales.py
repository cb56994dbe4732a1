"""Finds the unit in which a file's figures are written, such as "단위: 천원" or "in thousands"."""

import re
from typing import NamedTuple

from catalog.text.normalize import plain_forms
from portal.transfer.sheets.cells import CURRENCY, POWERS, currency_code

_SCALE = re.compile(
    r"(?i)(?:(?<=단위)|(?<![0-9가-힣])(?<![0-9] ))(?P<korean>[십백천]?[만억]|천) ?(?:원|달러|[개건명](?![가-힣]))"
    r"|단위\W*(?:(?P<alone>[십백천]?[만억조]|천)(?: ?원)?(?![가-힣])|1(?P<zeros>(?:,?000)+) ?(?:원|달러)?)"
    r"|(?<![0-9])(?<![0-9] )\b(?P<english>thousand|million|billion)(?:s\b|(?=\W*$)| (?=won|dollars|euros|[a-z]{3}\)))"
    rf"|(?:['’(]|{CURRENCY} ?'?)(?P<noughts>000)s?\b"
    rf"|(?:{CURRENCY} ?|\((?=k\)))(?P<letter>k|mn?|mm|bn)\b"
)
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_PLAIN_UNIT = re.compile(r"(?i)[(\[] ?(원|달러|[개건명대점일회]|시간|ea|pcs|units?|days|hours|k?g) ?[)\]]")
_MONEY = re.compile(rf"{CURRENCY}(?![가-힣])")


class Scale(NamedTuple):
    power: int  # of ten
    currency: str = ""


def scales_in(text: str) -> set[Scale]:
    text, found = plain_forms(text), set()
    for each in _SCALE.finditer(text):
        word = each["korean"] or each["alone"] or ""
        power = sum(POWERS[letter] for letter in word) or (each["zeros"] or each["noughts"] or "").count("0")
        money = _MONEY.search(each[0] if word else text)
        power = power or POWERS[(each["english"] or each["letter"]).lower()]
        found.add(Scale(power, currency_code(money[0]) if money else ""))
    return found


def split_heading(heading: str) -> tuple[str, Scale | None]:
    """Take its scale off a heading, which would misname the figures once they are multiplied.

    A plain unit in brackets, as in "Orders (units)", says that the scale of the whole file is not this column's.
    """
    text = plain_forms(heading)
    if not (scale := max(scales_in(text), default=None)):
        return heading, Scale(0) if _PLAIN_UNIT.search(text) else None
    bare = _BRACKETS.sub(lambda each: "" if scales_in(each[0]) else each[0], text)
    return re.sub(r"(?i)\bin\W*$", "", _SCALE.sub("", bare)).strip(" ,_") or heading, scale
