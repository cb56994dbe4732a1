"""The values that a turn's SQL looks for. They are data, in the question as much as in the SQL."""

import re
from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from sqlglot import exp

from agent.models import Result
from agent.models.chat import Event
from catalog.derived import derived
from catalog.errors import StewardError
from catalog.info import SourceInfo
from fewshot import literals
from governance.guard.dialects import dialect_of
from governance.guard.statement import parse
from governance.quoting import Reader, words_of

_STRING = re.compile(r"'((?:[^']|'')*)")


def withheld_words(reader: Reader, turn_ids: Collection[UUID]) -> dict[UUID, set[str]]:
    """For each turn, the words of the values in its queries on tables that the reader does not see in full."""
    calls = Event.objects.filter(turn__in=turn_ids, type="tool_call").values_list("turn", "turn__source", "data")
    queries = set(Result.objects.filter(turn__in=turn_ids).exclude(sql="").values_list("turn", "source", "sql"))
    for turn, picked, call in calls:
        if sql := call["arguments"].get("sql"):
            queries.add((turn, str(call["arguments"].get("source") or picked), str(sql)))
    words: dict[UUID, set[str]] = defaultdict(set)
    for turn, name, sql in queries:
        source = reader.source(name)
        if (found := _values(tuple(reader.among(source)), sql)) and not reader.sees_constants(sql, source):
            words[turn] |= found
    return words


@derived(maxsize=8192)
def _values(sources: tuple[SourceInfo, ...], sql: str) -> set[str]:
    for dialect in dict.fromkeys(map(dialect_of, sources)):
        try:
            statement = parse(sql, dialect)
        except StewardError:
            continue
        placed = (node for node in literals.constants(statement.nodes) if "start" in node.meta)
        written = ((node, statement.token_of(node).text.strip("'")) for node in placed)
        return words_of(*(text for node, text in written if _is_value(node, text)))
    return words_of(*_STRING.findall(sql))


def _is_value(node: exp.Expr, text: str) -> bool:
    """A number is one only where rows are picked by it, as by an id."""
    picks = not node.is_number or isinstance(node.parent, exp.EQ | exp.In)
    return picks and literals.is_value(node, text)
