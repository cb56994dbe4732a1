"""What an engine cannot tell of its functions: the forms that are grammar, and where each is documented."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Page(NamedTuple):
    category: str
    path: str
    pattern: str  # matches the start of `kind name(arguments) -> type`, for any overload of its functions


@dataclass(frozen=True)
class Manual:
    root: str
    forms: Mapping[str, str]  # name -> how it is written
    pages: tuple[Page, ...]  # the first that matches counts
    overview: str

    def page(self, overloads: Iterable[str]) -> tuple[str, str]:
        """Return a category and a link."""
        lines = list(overloads)
        fitting = (page for page in self.pages if any(re.match(page.pattern, line, re.I) for line in lines))
        found = next(fitting, Page("other", self.overview, ""))
        return found.category, self.root + found.path


def forms(*written: str) -> dict[str, str]:
    return {re.split(r"\W", form)[0].lower(): form for form in written}


def named(names: str) -> str:
    return rf"\w+ (?:{'|'.join(names.split())})\b"


def typed(arguments: str, returns: str) -> str:
    return rf"\w+ \w+\({arguments}\) -> (?:{returns})$"


COMMON_FORMS = (
    "CASE WHEN condition THEN value ELSE value END",
    "CAST(value AS type)",
    "COALESCE(value, value, ...)",
    "CURRENT_DATE",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "EXISTS (query)",
    "NULLIF(value, value)",
)
STANDARD_FORMS = (
    *COMMON_FORMS,
    "ARRAY[value, ...]",
    "EXTRACT(field FROM date)",
    "GROUPING(column, ...)",
    "LOCALTIME",
    "LOCALTIMESTAMP",
    "POSITION(text IN text)",
    "TRIM(BOTH text FROM text)",
)
QUANTIFIERS = {word: f"value = {word.upper()} (query)" for word in ("all", "any", "some")}
_NUMBER = r"(?:\w*int|integer|numeric|decimal|real|float|double(?: precision)?)"
ON_NUMBERS = typed(rf"(?:(?:\w+ )?{_NUMBER}(?:, )?)*", _NUMBER)
