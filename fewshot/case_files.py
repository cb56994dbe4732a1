"""Reads cases from JSON Lines: `{id?, db, question, instructions?, gold_sql?, category?}` on each line."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.models import Source
from fewshot.models.evaluation import EvaluationCase
from governance import curation

MOST_BYTES = 2_000_000
MOST_CASES = 2000
_TEXTS = {"id": "label", "question": "question", "instructions": "instructions", "category": "category"}
_KNOWN = {*_TEXTS, "db", "gold_sql"}


def read_cases(text: str, sources: Iterable[Source]) -> dict[int, EvaluationCase]:
    """Return unsaved cases that belong to no set, by line number."""
    named = {source.name: source for source in sources}
    if text.lstrip().startswith("["):
        raise Invalid(_("This is a JSON array. Write one object on each line, as `jq -c '.[]'` does."))
    # Not `splitlines`: JSON leaves U+2028 and the like unescaped.
    written = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = {number: line for number, line in enumerate(written, 1) if line.strip()}
    if not 0 < len(lines) <= MOST_CASES:
        raise Invalid(_("A file needs 1 to %(limit)d questions, one on each line.") % {"limit": MOST_CASES})
    cases, seen = {}, dict[tuple[str, str], int]()
    for number, line in lines.items():
        with on_line(number):
            case = cases[number] = _case(_object(line), named)
            if (first := seen.setdefault((case.source.name, case.label or case.message), number)) != number:
                raise Invalid(_("It repeats line %(line)d. Give each an id of its own.") % {"line": first})
    return cases


@contextmanager
def on_line(number: int) -> Iterator[None]:
    try:
        with curation.as_invalid():
            yield
    except Invalid as error:
        raise Invalid(_("Line %(line)d: %(fault)s") % {"line": number, "fault": error.message}) from error


def _object(line: str) -> dict[str, Any]:
    try:
        entry = json.loads(line)
        json.dumps(entry, ensure_ascii=False).encode()  # raises for half a surrogate pair
    except json.JSONDecodeError as error:
        message = _("This is not a JSON object, from column %(column)d. Write one on each line, and nothing else.")
        raise Invalid(message % {"column": error.colno}) from error
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        raise Invalid(_("This is not a JSON object. Write one whole object on each line."))
    return {key.strip().lower(): value for key, value in entry.items()}


def _case(entry: dict[str, Any], sources: Mapping[str, Source]) -> EvaluationCase:
    keys = entry.get("gold_sql")
    if keys is None and (unknown := sorted(entry.keys() - _KNOWN)):  # a misspelt key must not mean "unanswerable"
        message = _("It has %(field)s but no gold_sql. For a question that has no answer, give gold_sql as [].")
        raise Invalid(message % {"field": unknown[0][:100]})
    name = str(entry.get("db") or "").strip()
    if name not in sources:
        message = _("db must name a source that you steward (%(sources)s), and is “%(name)s”.")
        raise Invalid(message % {"name": name[:100], "sources": ", ".join(sorted(sources)[:20]) or "–"})
    case = EvaluationCase(source=sources[name], gold_sql=[keys] if isinstance(keys, str) else keys)
    if keys is None:
        case.gold_sql = []
    for key, field in _TEXTS.items():
        value = entry.get(key)
        if not isinstance(value, str | int | None):
            raise Invalid(_("%(field)s must be text.") % {"field": key})
        setattr(case, field, "" if value is None else str(value).strip())
    case.clean_fields(exclude=["set", "source"])
    case.clean()
    return case
