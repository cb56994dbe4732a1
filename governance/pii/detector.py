"""Registration, card, business, passport and phone numbers. A pattern finds a candidate, and a function judges it."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime

from stdnum import ean, luhn

from governance.pii.detector.findings import Finding, PersonalKind, compiled, unescaped

_LABEL_REACH = 40
_LABELS = {
    "resident": r"주민|외국인|등록 ?번호|rrn|jumin|resident|foreigner|alien",
    "card": r"카드|card",
    "passport": r"여권|passport",
    "business": r"사업자|business|brn|biz",
    "order": r"(?:주문|송장|거래|상품) ?(?:번호|코드|id)|(?:order|invoice|tracking|transaction)[ _]?(?:id|no|number|#)",
}
_LABEL = {name: compiled(rf"(?i:{words})[^\d,.;]{{0,20}}\Z") for name, words in _LABELS.items()}
_ANY_LABEL = compiled(rf"(?i:{'|'.join(_LABELS.values())}|authorization|bearer)[^\d,.;]{{0,20}}\Z")
_GAP = r"(?: ?-\s{0,2}|\.|\s{1,2})"
_SEVEN_DIGITS = compiled(r"\d(?:[-.\s()A-Za-z]{0,4}\d){6}")
_UUID = compiled(r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})")
_PART_OF_MORE = compiled(r"(?:\d\.|\d[A-Za-z]{1,8}|[A-Z]{2}-|[$₩€£])\Z")
_GOES_ON = compiled(r"\.\d|[A-Za-z]| ?원")
_ISSUER = compiled(r"(?:4|5[1-5]|2[2-7]|35|6[0245]|94)\d+(?<=\d{16})|3[47]\d{13}|3[068]\d{12}")


def _labelled(match: re.Match[str], label: str) -> bool:
    return bool(_LABEL[label].search(match.string, max(0, match.start() - _LABEL_REACH), match.start()))


def _stands_alone(match: re.Match[str]) -> bool:
    """Whether it is not a decimal, an amount, or part of a hash or an order id."""
    text, start = match.string, match.start()
    joined = _PART_OF_MORE.search(text, max(0, start - 9), start) or _GOES_ON.match(text, match.end())
    return not (joined and match[0].isdigit()) and not _labelled(match, "order")


def _weighted(digits: str, weights: str) -> int:
    return sum(int(digit) * int(weight) for digit, weight in zip(digits, weights, strict=False))


def _registration(match: re.Match[str], digits: str) -> PersonalKind | None:
    kind = PersonalKind.FOREIGNER_NUMBER if digits[6] in "5678" else PersonalKind.RESIDENT_NUMBER
    if _labelled(match, "resident"):
        return kind
    century = 2000 if digits[6] in "3478" else 1900 if digits[6] in "1256" else 1800
    try:
        born = date(century + int(digits[:2]), int(digits[2:4]), int(digits[4:6]))
    except ValueError:
        return None
    if century == 1800 or not _stands_alone(match):  # nobody born then is alive, but a serial often starts with 0
        return None
    if "-" in match[0]:
        return kind
    # Thirteen digits that start with 1 are also the epoch milliseconds of 2001 to 2033.
    if born.year > datetime.now(UTC).year or (match[0].isdigit() and digits[0] == "1"):
        return None
    # Numbers issued since October 2020 have no check digit, so it only settles a likeness to an amount or a barcode.
    checks = (11 - _weighted(digits, "234567892345") % 11) % 10 == int(digits[12])
    lookalike = digits.endswith("0000") or (digits.startswith("880") and ean.is_valid(digits))
    return kind if checks or not lookalike else None


def _card(match: re.Match[str], digits: str) -> PersonalKind | None:
    grouped, hyphenated = not match[0].isdigit(), match[0].count("-") >= 3
    if _labelled(match, "card") and (grouped or luhn.is_valid(digits) or digits.startswith("94")):
        return PersonalKind.CARD
    domestic = hyphenated and digits.startswith("9")  # these may fail the Luhn check
    issued = (_ISSUER.fullmatch(digits) or (hyphenated and not digits.startswith(("0", "20")))) and luhn.is_valid(
        digits
    )
    return PersonalKind.CARD if (domestic or issued) and match[0].count("\n") < 2 and _stands_alone(match) else None


def _business(match: re.Match[str], digits: str) -> PersonalKind | None:
    checks = -(_weighted(digits, "137137135") + int(digits[8]) * 5 // 10) % 10 == int(digits[9])
    if match[0].count("-") == 2:
        found = _labelled(match, "business") or (checks and _stands_alone(match))
    else:
        found = checks and _labelled(match, "business")
    return PersonalKind.BUSINESS_NUMBER if found else None


def _passport(match: re.Match[str], digits: str) -> PersonalKind | None:
    # A letter and eight digits is also the shape of many ids; only ordinary passports' M counts without a label.
    distinct = re.fullmatch(r"[MSROD]\d{3}[A-Z]\d{4}|M(?!000|20[0-3]\d[01]\d[0-3])\d{8}", match[0])
    return PersonalKind.PASSPORT if _labelled(match, "passport") or (distinct and _stands_alone(match)) else None


def _korean_phone(match: re.Match[str], digits: str) -> PersonalKind | None:
    mobile = digits.startswith("010") and len(digits) == 11
    if match[0].isdigit() and not mobile and not (digits[0] == "0" and _dials(f"+82{digits[1:]}")):
        return None
    return PersonalKind.PHONE if _stands_alone(match) or (mobile and "-" in match[0]) else None


def _international_phone(match: re.Match[str], digits: str) -> PersonalKind | None:
    if re.fullmatch(r"\+\d+\.\d+", match[0]) or re.fullmatch(r"821[568]\d{6}", digits):  # a decimal; a business line
        return None
    signed_amount = re.fullmatch(r"\+(?:\d+|\d{1,3}(?:[ .]\d{3})+)", match[0])
    return PersonalKind.PHONE if not signed_amount or _dials(f"+{digits}") else None


def _american_phone(match: re.Match[str], digits: str) -> PersonalKind | None:
    return PersonalKind.PHONE if _stands_alone(match) and _dials(f"+1{digits[-10:]}") else None


def _dials(number: str) -> bool:
    import phonenumbers  # slow to import, and most text never needs it

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number))
    except phonenumbers.NumberParseException:
        return False


_AREA = r"(?:1[016789]|2|[3-6][1-5]|70|50\d)"
_NUMBERS = [
    (compiled(rf"(?<!\d)(?<!\d-)(?:{source})(?!-?\d)"), judge)
    for source, judge in [
        (r"\d{6}(?: ?-)?\s{0,2}\d{7}", _registration),
        (rf"\d{{4}}(?:{_GAP}\d{{4}}){{2}}{_GAP}\d{{3,4}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|\d{{14,19}}", _card),
        (r"\d{3}[- ]?\d\d[- ]?\d{5}", _business),
        (r"(?<![A-Za-z])(?:[A-Za-z]{1,2}\d{7,8}|[A-Za-z]\d{3}[A-Za-z]\d{4}|\d{9})(?![A-Za-z])", _passport),
        (
            rf"(?:\(0{_AREA}\) ?|(?:0|(?:00)?82{_GAP}0?){_AREA}(?:\) ?|{_GAP})?)\d{{3,4}}{_GAP}?\d{{4}}",
            _korean_phone,
        ),
        # It ends in two digits: a single one is more likely a count that follows the number.
        (rf"(?<!\w)\+[1-9](?:(?:{_GAP}| ?\(|\)[ -]?)?\d){{6,13}}\d", _international_phone),
        (r"(?:1[-. ])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[-.])[2-9]\d\d[-.]\d{4}", _american_phone),
    ]
]


def find_numbers(text: str) -> Iterator[Finding]:
    text = unescaped(text)
    if not _SEVEN_DIGITS.search(text):
        return
    if text.count("-") >= 4:
        text = _UUID.sub("\0" * 36, text)
    for pattern, judge in _NUMBERS:
        position = 0
        while match := pattern.search(text, position):
            if kind := judge(match, "".join(filter(str.isdigit, match[0]))):
                yield Finding(*match.span(), kind)
            # A rejected run of groups may still end in the start of a real number.
            position = match.end() if kind else match.start() + 1


def open_label(text: str, index: int) -> int:
    """Return where a label starts that would decide what a value at `index` is; or else `index`."""
    label = _ANY_LABEL.search(text, max(0, index - _LABEL_REACH), index)
    return label.start() if label else index
