"""The user's page, quoted as data after their question."""

import re
from contextlib import suppress

from agent.page_context import PageContext
from agent.prompts import tokens
from agent.prompts.disclosure import Disclosure
from agent.prompts.evidence import Evidence
from catalog.errors import StewardError
from catalog.fields import Level
from governance.access import Access
from governance.guard import guard

ERROR_CHARS = 1000
TOO_LONG = "(Left out: it is too long for you. Tell the user so, and do not guess at it.)"
PARTLY_WITHHELD = "Words that may be stored values were replaced by … in the error."
# What engines say of a query, whatever its data. Any other word of an error may be a value.
ERROR_WORDS = frozenset(
    """a aggregate allowed ambiguous an and appear argument arguments at available be binder by can cannot cast catalog
    clause column columns conversion convert could date decimal did division does double end error exist expression
    failed field for format found from function group has in input int int32 int64 integer invalid is json line
    malformed match matches mean misuse must name named near no not number numeric of operator or out overflow parser
    query range reference referenced relation returned row select source string subquery such syntax table text the
    time timestamp to type types unknown used value varchar with you zero""".split()  # noqa: SIM905
)


def quote_page(access: Access, context: PageContext, disclosure: Disclosure, budget: int) -> Evidence:
    """A value is given whole or not at all: half of a query is another query."""
    if not context.values:
        return Evidence()
    values, note = dict(context.values), ""
    level, read = _read_by_sql(access, context)
    shows_values = False
    if error := context.text("error"):
        everything = [pk for policy in access.policies.values() for pk in policy.tables]
        shows_values = disclosure.allows(level) and not _personal(access, read or everything)
        said = disclosure.placeholders.hide(error) if shows_values else _without_values(error, context.text("sql"))
        values["error"] = said[:ERROR_CHARS]
        note = "" if shows_values or said == error else f"\n{PARTLY_WITHHELD}"
    for key in sorted(values, key=lambda key: -len(str(values[key]))):
        if tokens.count(tokens.compact(values)) > budget and len(str(values[key])) > len(TOO_LONG):
            values[key] = TOO_LONG
    return Evidence(
        text=f"\n\nPage context: {tokens.compact(values)}{note}",
        tables=[*([context.table.id] if context.table else []), *read],
        fingerprint=(access.fingerprint(read) or access.catalog_fingerprint) if shows_values else {},
        level=level if shows_values else Level.PUBLIC,
    )


def _read_by_sql(access: Access, context: PageContext) -> tuple[int, list[int]]:
    """Return its security level and its tables. If that cannot be told, no tables and the highest level there is."""
    names = [context.source.name] if context.source else list(access.sources)
    if len(names) == 1 and context.text("sql"):
        with suppress(StewardError):
            guarded = guard(context.text("sql"), access.policy(names[0]))
            if guarded.tables:
                return guarded.level, list(guarded.tables)
    tables = access.tables.values()
    levels = (max(t.level, c.level) for t in tables for c in t.columns) if context.text("error") else ()
    return max(levels, default=Level.PUBLIC), []


def _personal(access: Access, tables: list[int]) -> bool:
    return any(
        policy.tables[pk].personal for policy in access.policies.values() for pk in tables if pk in policy.tables
    )


def _without_values(error: str, sql: str) -> str:
    known = ERROR_WORDS | set(re.findall(r"\w+", sql.casefold()))
    return re.sub(r"\w+", lambda word: word[0] if word[0].casefold() in known else "…", error)
