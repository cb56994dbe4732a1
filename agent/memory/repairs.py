"""Remembers how failed SQL was repaired, and recalls the repairs within the asker's grants.

Only an error's kind is stored, never its text.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from django.db.models import F
from django.utils import timezone

from agent.memory import words
from agent.memory.words import Edit, Wording
from agent.models.repairs import Repair
from agent.tool_registry import ToolContext, source_of
from catalog import snapshot
from catalog.engines import dialect_of
from catalog.errors import QueryFailed, StewardError
from catalog.fields import Level
from catalog.info import SourceInfo, TableInfo
from governance.access import Clearance
from governance.access.clearance import may_send
from governance.access.policies import digest
from governance.actors import Actor, EntryPoint
from governance.gateway import QueryResult, RevealingError
from governance.guard.statement import parse

Kind = Repair.Kind
_BY_CODE = {"unknown_table": Kind.TABLE, "function_not_allowed": Kind.FUNCTION, "type_not_allowed": Kind.TYPE}
_BY_TEXT = {
    Kind.AMBIGUOUS: r"ambiguous",
    Kind.GROUPING: r"group by|aggregate",
    Kind.COLUMN: r"no such column|column .* (?:does not exist|not found)|not have a column|from.clause",
    Kind.FUNCTION: r"function",
    Kind.TYPE: r"operator does not|cannot (?:compare|mix|cast)|\btypes?\b",
    Kind.SYNTAX: r"syntax error|parser error",
}


@dataclass(frozen=True)
class Failure:
    sql: str
    source: str  # as the model named it, if it did
    error: StewardError

    @property
    def mendable(self) -> bool:
        return isinstance(self.error, QueryFailed) or self.error.code in _BY_CODE

    @property
    def headline(self) -> str:
        """Later lines quote the whole query, or offer other names."""
        return "" if isinstance(self.error, RevealingError) else self.error.message.partition("\n")[0].casefold()

    def kind(self, source: SourceInfo) -> Kind:
        if self.error.code in _BY_CODE:
            return _BY_CODE[self.error.code]
        if isinstance(self.error, RevealingError):
            return Kind.VALUE
        try:
            parse(self.sql, dialect_of(source))
        except StewardError:
            return Kind.SYNTAX
        return next((kind for kind, text in _BY_TEXT.items() if re.search(text, self.headline)), Kind.OTHER)


KEPT = 200  # for each source
RECALLED = 3
LISTED = 50
EDITS, EDIT_WORDS = 3, 20  # a larger difference is a new query
SQL_CHARS = 5000  # comparing takes quadratic time
HEADING = "Edits that mended such an error before. Use one only if it fits the question (? is a constant):"


@dataclass(frozen=True)
class Repeated:
    source: str
    kind: str
    fix: str
    count: int


def remember(context: ToolContext, failure: Failure, result: QueryResult) -> bool:
    """Say whether the query that gave `result` is a repair of the failed one, and if so keep the difference."""
    if context.actor.entry_point == EntryPoint.EVALUATION or not failure.mendable:
        return False
    first, second = _read(context, failure.sql, failure.source), _read(context, result.template, result.source)
    if not (first and second) or first[0] is not second[0]:
        return False
    source, mended = second
    failed = words.read(failure.sql, source, also=mended.tables)  # with a misspelt table, its columns were unknown
    edits, culprits = words.difference(failed, mended), _culprits(failure, failed)
    edits = [edit for edit in edits if culprits.intersection(edit[0])] or edits
    if not 0 < len(edits) <= EDITS or any(len(side) > EDIT_WORDS for edit in edits for side in edit):
        return False
    changed = {word for before, _after in edits for word in before}
    culprits = culprits & changed or {word for word in culprits if word[0] in (words.NAME, words.UNKNOWN)}
    named = culprits | changed | {word for _before, after in edits for word in after}
    facts = {
        "kind": failure.kind(source),
        "culprits": sorted(culprits),
        "edits": edits,
        "needs": _needs(named, mended.tables),
    }
    repair, new = Repair.objects.get_or_create(source_id=source.id, key=digest(facts), defaults=facts)
    if new:
        _prune(context.access.policies[source.name].source)
    else:
        Repair.objects.filter(pk=repair.pk).update(count=F("count") + 1, last_seen=timezone.now())
    return True


def recall(context: ToolContext, failure: Failure) -> str:
    """Return lines to add to the error that the model reads, or nothing."""
    if not (failure.mendable and (found := _read(context, failure.sql, failure.source))):
        return ""
    source, failed = found
    culprits = _culprits(failure, failed)
    kept = Repair.objects.filter(source=source.id, kind=failure.kind(source)).order_by("-count", "-last_seen")
    fitting = (each for each in kept if _fits(each, source, context.ceiling) and _is_like(each, failed, culprits))
    lines = [f"- {'; '.join(_advice(edit, failed) for edit in each.edits)}" for each in islice(fitting, RECALLED)]
    return "\n".join(["", HEADING, *dict.fromkeys(lines)]) if lines else ""


def repeated_repairs(actor: Actor) -> list[Repeated]:
    """Those made more than once in the actor's own sources, the most frequent first."""
    sources = {source.id: source for source in snapshot.current().sources.values()}
    clearance = Clearance.to_manage(actor)
    kept = Repair.objects.filter(source__in=actor.stewarded_sources().filter(pk__in=sources), count__gt=1)
    fitting = (each for each in kept.order_by("-count", "-pk") if _fits(each, sources[each.source_id], clearance))
    return [
        Repeated(sources[each.source_id].name, str(each), "; ".join(map(_summary, each.edits)), each.count)
        for each in islice(fitting, LISTED)
    ]


def _read(context: ToolContext, sql: str, name: str) -> tuple[SourceInfo, Wording] | None:
    if len(sql) > SQL_CHARS:
        return None
    try:
        source = context.access.sources.get(name or source_of(context, sql))
        return (source, words.read(sql, source)) if source else None
    except StewardError:
        return None


def _culprits(failure: Failure, failed: Wording) -> set[str]:
    """The names and functions of the query that its error mentions."""
    called = {word for word, following in zip(failed.words, failed.words[1:], strict=False) if following == "("}
    return {
        word
        for word, text in failed.spelling.items()
        if (word in called or not word[0].isalpha())
        and re.search(rf"(?<![a-z\d_]){re.escape(text.casefold())}(?![a-z\d_.]*[a-z\d_])", failure.headline)
    }


def _needs(named: set[str], tables: Iterable[TableInfo]) -> dict[str, list[str]]:
    needs = {}
    for table in sorted(tables, key=lambda table: table.id):
        columns = [name for name in table.column_named if words.NAME + name in named]
        if columns or {words.NAME + table.name, words.NAME + table.schema} & named:
            needs[str(table.id)] = columns
    return needs


def _fits(repair: Repair, source: SourceInfo, ceiling: int) -> bool:
    """Whether all that it names is in this view of the source, at or under the ceiling."""
    for pk, names in repair.needs.items():
        table = source.tables.get(int(pk))
        if table is None or not set(names) <= table.column_named.keys():
            return False
        if not may_send(ceiling, table.level, *(table.column_named[name].level for name in names)):
            return False
    return True


def _is_like(repair: Repair, failed: Wording, culprits: set[str]) -> bool:
    same_tables = not repair.needs or any(str(table.id) in repair.needs for table in failed.tables)
    if repair.culprits:
        anywhere = repair.kind in (Repair.Kind.TABLE, Repair.Kind.FUNCTION)
        return not culprits.isdisjoint(repair.culprits) and (same_tables or anywhere)
    return same_tables and all(set(before) <= set(failed.words) for before, _after in repair.edits)


def _advice(edit: Edit, failed: Wording) -> str:
    # The statement that failed could hold any words in any order, so only those that the reader wrote too are shown.
    before, after = words.spell(edit[0], failed.spelling), words.spell(edit[1])
    return (
        f"`{before}` became `{after}`" if before and after else f"added `{after}`" if after else f"removed `{before}`"
    )


def _summary(edit: Edit) -> str:
    before, after = map(words.spell, edit)
    return f"{before} → {after}" if before and after else f"+ {after}" if after else f"− {before}"


def _prune(source: SourceInfo) -> None:
    """`source` is all of it."""
    kept = Repair.objects.filter(source=source.id)
    fitting = [each.pk for each in kept.order_by("-last_seen") if _fits(each, source, Level.RESTRICTED)]
    kept.filter(pk__lte=max(fitting, default=0)).exclude(pk__in=fitting[:KEPT]).delete()
