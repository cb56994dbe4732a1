"""What a fix starts from: a question and its SQL without personal values, and the likely places to mend."""

import re
from contextlib import suppress
from dataclasses import dataclass

from agent.inbox.grouping import FILLER
from agent.inbox.sight import Sight
from catalog.errors import StewardError
from catalog.info import SourceInfo
from catalog.search.tables import table_search
from catalog.search.words import terms
from fewshot.library import any_of
from fewshot.reading import PERSONAL, read_sql
from governance.pii.detector import redact

_PLACEHOLDER = re.compile(r"\[?[A-Z][A-Z_]{2,20}_[0-9A-F]{10}\]?")


@dataclass(frozen=True)
class Leads:
    source: str  # the likeliest
    tables: list[tuple[int, str]]  # the likeliest first
    meanings: list[tuple[str, str]]  # what a synonym can be added to, as ("metric:3", its name)
    word: str  # the question's first that no name has


def leads(sight: Sight, question: str, sql: str) -> Leads:
    """Within the reviewer's own sources."""
    search = table_search(tuple(sight.sources.values()))
    written = set(re.findall(r"\w+", sql.casefold()))
    read = [pk for pk, located in search.tables.items() if located.table.name.casefold() in written]
    likely = list(dict.fromkeys([*search.relevant(question, first=read), *search.tables.values()]))
    meanings = [
        (f"{kind}:{each.id}", f"{source.name}: {each.name}", each)
        for source in dict.fromkeys(located.source for located in likely)
        for kind, listed in (("metric", source.metrics), ("dimension", source.dimensions))
        for each in listed
    ] + [(f"term:{term.id}", term.name, term) for term in sight.catalog.terms if sight.sees([f"term:{term.id}"])]
    names = [name for _key, _label, each in meanings for name in (each.name, *each.synonyms)]
    known = set(terms(" ".join([*names, *(located.table.name for located in likely)])))
    words = re.findall(r"[^\W\d_]{2,}", FILLER.sub(" ", question))
    return Leads(
        likely[0].source.name if likely else "",
        [(table.id, f"{source.name}: {source.short_name(table)}") for source, table in likely],
        [(key, label) for key, label, _each in meanings],
        next((word for word in words if set(terms(word)) - known), ""),
    )


def impersonal(question: str, sql: str, source: SourceInfo) -> tuple[str, str]:
    """Replace what the detector finds, and what the SQL compares with a personal column, in both."""
    with suppress(StewardError):  # SQL that cannot be read cannot be saved as an example either
        reading = read_sql(sql, source)
        if reading.personal:
            sql = reading.sql([])
        if values := [value for value in reading.personal.values() if len(value) > 1]:
            question = any_of(values).sub(PERSONAL, question)
    return _PLACEHOLDER.sub(PERSONAL, redact(question)), _PLACEHOLDER.sub(PERSONAL, redact(sql))
