"""What a reviewer may see of other people's turns.

The values that a turn's SQL looks for count as data, in the question as much as in the SQL.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet
from sqlglot import exp

from agent.models import Result, Turn
from agent.models.chat import Event
from agent.models.traces import InboxItem
from catalog import snapshot
from catalog.engines import dialect_of
from catalog.errors import StewardError
from catalog.info import SourceInfo, TableInfo, derived
from catalog.models import Term
from catalog.semantic.dependencies import dimension_reads
from fewshot.examples import analysis
from fewshot.models import Example
from governance import curation
from governance.access import Clearance, On, access_of
from governance.access.dependencies import Dependency
from governance.access.quoting import Redactor, words_of
from governance.actors import Actor
from governance.guard.statement import parse
from governance.models import Role


class ReviewerAccess:
    def __init__(self, actor: Actor) -> None:
        self.actor, self.access = actor, access_of(actor)
        self.admin = actor.has_role(Role.ADMIN)
        self.clearance = Clearance.to_manage(actor)
        self.catalog = snapshot.current()
        stewarded = set(actor.stewarded_sources().values_list("pk", flat=True))
        self.sources: dict[int, SourceInfo] = {s.id: s for s in self.catalog.sources.values() if s.id in stewarded}

    def inbox_items(self) -> QuerySet[InboxItem]:
        """A steward's are those whose every source is theirs, within their clearance. Check `clears` as well."""
        if self.admin:
            return InboxItem.objects.all()
        theirs = "|".join(map(str, [0, *self.sources]))  # no source has the id 0
        return InboxItem.objects.filter(self.clearance.covering(), sources__regex=f"^({theirs})(,({theirs}))*$")

    def clears(self, tables: list[int]) -> bool:
        """A table's level may have been raised since."""
        return self.clearance.covers(*(self.tables[pk].level for pk in tables if pk in self.tables))

    def sees(self, needs: list[str], level: int = 0) -> bool:
        """Whether they could read this in the admin site as well. `needs` are those of a prompt's `Part`."""
        return self.clearance.covers(level) and all(self._sees(Dependency.parse(key)) for key in needs)

    def _sees(self, need: Dependency) -> bool:
        match need.on:
            case On.TABLE:
                return need.id in self.tables and self.clears([need.id])
            case On.SOURCE:
                return need.id in self.sources
            case On.TERM:
                return need.id in self._terms
            case On.EXAMPLE:
                return need.id in self._examples
        return False

    def sees_values(self, table_id: int) -> bool:
        """Whether their own grants show every value of the table's dimensions."""
        own = ((d, s) for s in self.catalog.sources.values() for d in s.dimensions if d.table_id == table_id)
        return self.access.sees_in_full(table_id, [column.name for each in own for column in dimension_reads(*each)])

    @cached_property
    def tables(self) -> dict[int, TableInfo]:
        return {pk: table for source in self.sources.values() for pk, table in source.tables.items()}

    @cached_property
    def _terms(self) -> set[int]:
        return set(curation.visible(self.actor, Term).values_list("pk", flat=True))

    @cached_property
    def _examples(self) -> set[int]:
        return set(curation.visible(self.actor, Example).values_list("pk", flat=True))


_STRING = re.compile(r"'((?:[^']|'')*)")


def withheld_words(redactor: Redactor, turn_ids: Collection[UUID]) -> dict[UUID, set[str]]:
    """For each turn, the words of the values in its queries on tables that the reader does not see in full."""
    calls = Event.objects.filter(turn__in=turn_ids, type="tool_call").values_list("turn", "turn__source", "data")
    queries = set(Result.objects.filter(turn__in=turn_ids).exclude(sql="").values_list("turn", "source", "sql"))
    for turn, picked, call in calls:
        if sql := call["arguments"].get("sql"):
            queries.add((turn, str(call["arguments"].get("source") or picked), str(sql)))
    words: dict[UUID, set[str]] = defaultdict(set)
    for turn, name, sql in queries:
        source = redactor.source(name)
        if (found := _values(tuple(redactor.among(source)), sql)) and not redactor.sees_constants(sql, source):
            words[turn] |= found
    # Retention has removed their SQL, so any word but a name from the catalog may be a value.
    emptied = Turn.objects.filter(pk__in=turn_ids, results_removed=True)
    for turn, question, tables in emptied.values_list("pk", "message", "inbox_item__tables"):
        if not redactor.sees_tables(tables or ()):
            words[turn] |= words_of(question) - words_of(redactor.without_values(question, None))
    return words


@derived(maxsize=8192)
def _values(sources: tuple[SourceInfo, ...], sql: str) -> set[str]:
    for dialect in dict.fromkeys(map(dialect_of, sources)):
        try:
            statement = parse(sql, dialect)
        except StewardError:
            continue
        placed = (node for node in analysis.constants_in(statement.nodes) if "start" in node.meta)
        written = ((node, statement.token_of(node).text.strip("'")) for node in placed)
        return words_of(*(text for node, text in written if _is_value(node, text)))
    return words_of(*_STRING.findall(sql))


def _is_value(node: exp.Expr, text: str) -> bool:
    """A number is one only where rows are picked by it, as by an id."""
    picks = not node.is_number or isinstance(node.parent, exp.EQ | exp.In)
    return picks and analysis.may_be_data(node, text)
