"""Passwords, keys and tokens."""

from collections.abc import Iterator

from governance.pii.detector.findings import Finding, PersonalKind, compiled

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
