"""Finds personal data and credentials in text."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _
from stdnum import ean, luhn


class PersonalKind(models.TextChoices):
    EMAIL = "email", _("E-mail address")
    PHONE = "phone", _("Phone number")
    CARD = "card", _("Card number")
    RESIDENT_NUMBER = "resident_number", _("Resident number")
    FOREIGNER_NUMBER = "foreigner_number", _("Foreigner number")
    PASSPORT = "passport", _("Passport number")
    BUSINESS_NUMBER = "business_number", _("Business number")
    CREDENTIAL = "credential", _("Credential")


class Finding(NamedTuple):
    start: int
    end: int
    kind: PersonalKind


def compiled(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.DOTALL)


def unescaped(text: str) -> str:
    """In JSON and in a `repr`, a line ends in a letter, which would join what follows. Positions hold."""
    return text.replace("\\n", " \n").replace("\\r", "  ").replace("\\t", "  ")


# Passwords, keys and tokens

_LONGEST_SECRET = 256
_PASSWORD = r"(?i:pass(?:word|wd|phrase)|pwd|비밀 ?번호|패스워드|암호|비번)"
_KEY = r"(?i:secret|token|(?:api|access|secret|private)[ _-]?key)"
_PASSWORD_WORDS, _KEY_WORDS = "pass pwd 비밀 패스워드 암호 비번", "secret token key"
_IS = r"""\\?["']?[ \t]{0,8}(?:=>|[=:])\s{0,8}"""
_QUOTED = rf"""(?P<quote>\\?["'])(?P<value>(?>\\.|''|[^\\\n]){{1,{_LONGEST_SECRET}}}?)(?P=quote)(?!')"""
_HAS_DIGIT = r"(?=[!-~]{0,40}\d)"
# Each pattern runs only on text that holds one of its words.
_CREDENTIALS = [
    (words.split(), compiled(source))
    for words, source in [
        ("-----begin", r"(?P<value>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----.*?(?:-----END [A-Z ]+-----|\Z))"),
        ("://", r'://[^\s/:"\[]{0,128}:(?!\d{1,5}[/?#,])(?P<value>[^\s"@]{1,256}(?:@[^\s"@?=,]{1,64}){0,4})@'),
        ("hooks.slack", r"hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
        ("eyj", r"(?:(?<![\w-])|(?<=\\[nrt]))(?P<value>eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*)"),
        ("bearer", r"(?i:bearer)\s{1,8}(?=[\w.~+/-]{0,40}\d|[\w-]{20})(?P<value>[\w.~+/-]{7,}[\w=]=*)"),
        ("authorization", rf"""(?i:authorization{_IS}\\?["']?(?:basic|bearer|token)) (?P<value>[\w.~+/=-]{{6,}})"""),
        (
            "stw_ sk- sk_ rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- aiza hf_ npm_ akia asia",
            r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?P<value>(?:stw_|github_pat_|glpat-|xox[a-z]-|xapp-|AIza)[\w-]{20,}"
            r"|sk-(?=[a-z-]{0,40}[A-Z\d])[\w-]{20,}|(?:gh[pousr]_|hf_|npm_|[sr]k_(?:live|test)_)[A-Za-z0-9]{20,}"
            r"|A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9]))",
        ),
        (f"{_PASSWORD_WORDS} {_KEY_WORDS}", rf"(?:{_PASSWORD}|{_KEY}){_IS}{_QUOTED}"),
        (_PASSWORD_WORDS, rf"""{_PASSWORD}{_IS}(?!\\?["'])(?P<value>[!#-~][^\s"가-힣]*)"""),
        (
            _PASSWORD_WORDS,
            rf"""{_PASSWORD}(?:{_IS}["']|(?:[은는]| is)\s{{1,8}}{_HAS_DIGIT}["']?)(?P<value>[!#-&(-\[\]-~]{{4,}})""",
        ),
        (_KEY_WORDS, rf"{_KEY}{_IS}(?:{_HAS_DIGIT}|(?=[A-Za-z]{{16}}))(?P<value>[\w.~+/=-]{{8,}})"),
    ]
]
_CREDENTIAL_WORDS = sorted({word for words, _source in _CREDENTIALS for word in words})
_NO_SECRET = compiled(
    r"(?i:\*+|\[[a-z_]+\]|\$\{\w+\}|\{\w*\}|%(?:\(\w+\))?s|\?|:[a-z_]+|=.*|\w+\.pass(?:word|wd)"
    r"|null|none|true|false|text|(?:n?var)?char(?:\(\d+\))?|str|string|required)[,;.)}]*"
)
_OPEN_SECRET = compiled(
    rf"""(?:{_PASSWORD}|{_KEY})(?:{_IS}(?:\\?["'][^\n]*|\S*)|(?:[은는]| is?)?\s{{0,8}}\S*)\Z"""
    r"""|비밀 \S*\Z|(?i:api|access|private) \S*\Z|-----BEGIN [A-Z ]*-*\Z"""
)


def find_credentials(text: str) -> Iterator[Finding]:
    present = set(filter(text.lower().__contains__, _CREDENTIAL_WORDS))
    for words, pattern in _CREDENTIALS if present else ():
        if not present.isdisjoint(words):
            for match in pattern.finditer(text):
                if not _NO_SECRET.fullmatch(match["value"]):
                    yield Finding(*match.span("value"), PersonalKind.CREDENTIAL)


def open_secret(text: str, index: int) -> int:
    """Return where a secret starts that the text has not finished, if that is before `index`; or else `index`."""
    opening = _OPEN_SECRET.search(text, max(0, index - _LONGEST_SECRET))
    return min(index, opening.start()) if opening else index


# E-mail addresses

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


# Registration, card, business, passport and phone numbers. A pattern finds a candidate, and a function judges it.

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


# Searching a text, whole or as it streams

_SHORTEST = 5
# One character for one, so that positions hold: full-width forms, dashes, and unusual or invisible spaces.
_PLAIN = (
    {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0xFE63, 0x3161], ord("-"))
    | dict.fromkeys([0xA0, *range(0x2000, 0x200E), 0x202F, 0x2060, 0x3000, 0xFEFF], ord(" "))
)
_UNUSUAL = re.compile(f"[{''.join(map(chr, _PLAIN))}]")
# Read from the end: the unfinished word, and the groups of digits before it that a number may go on from.
_OPEN_END_BACKWARDS = compiled(r"\S*(?:(?:\s{1,2}(?:- ?)?|\s?- )\)?-?\d\S*){0,8}")


def find(text: str) -> list[Finding]:
    """Return the findings in order. They do not overlap."""
    if len(text) < _SHORTEST:
        return []
    text = _plain(text)
    findings: list[Finding] = []
    for search in (find_credentials, find_emails, find_numbers):
        if found := _merged(search(text)):
            findings += found
            # Otherwise the end of a URL's password would also be the start of an e-mail address.
            text = _replace(text, found, lambda finding: "\0" * (finding.end - finding.start))
    return sorted(findings)


def redact(text: str) -> str:
    """Replace each finding by its kind, such as `[phone]`."""
    findings = find(text)
    return _replace(text, findings, lambda finding: f"[{finding.kind.value}]") if findings else text


def open_tail(text: str) -> int:
    """Return the index from which a stream must hold `text` back, because what comes next may complete a value."""
    plain = _plain(text)
    backwards = _OPEN_END_BACKWARDS.match(plain[::-1])
    index = len(text) - (backwards.end() if backwards else 0)
    for start, end, _kind in reversed(find(text)):
        if start < index and (index < end or end == len(text)):
            index = start
    return open_label(plain, open_secret(plain, index))


def _plain(text: str) -> str:
    return text.translate(_PLAIN) if not text.isascii() and _UNUSUAL.search(text) else text


def _merged(findings: Iterator[Finding]) -> list[Finding]:
    merged: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: (finding.start, -finding.end)):
        if merged and finding.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(finding.end, merged[-1].end))
        else:
            merged.append(finding)
    return merged


def _replace(text: str, findings: list[Finding], by: Callable[[Finding], str]) -> str:
    parts, position = [], 0
    for finding in findings:
        parts += [text[position : finding.start], by(finding)]
        position = finding.end
    return "".join(parts) + text[position:]
