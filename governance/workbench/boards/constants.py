"""The constants of someone else's tile, and how they are kept from a reader who could not get them by asking.

A constant is data (see `governance.access.quoting`). A reader may know one if their grants show its column in full,
or if it is in a row that they can see, which is looked up live.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum, auto

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import StewardError
from catalog.info import DimensionInfo
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.query import Filter, Op, RecordQuery
from catalog.semantic.records import compile_records
from catalog.sql.tokens import Token, tokenize
from catalog.sql.types import Kind
from governance.access import Access
from governance.access.quoting import GAP, Redactor, name_words, sql_words, whole_tables, without, words_of
from governance.gateway import QueryResult
from governance.guard.statement import parse
from governance.metrics.queries import may_see_values
from governance.workbench.boards.questions import Question

COLUMNS_LOOKED_UP = 8  # for one tile of SQL
SHORT_NUMBER = 2  # digits; such as a column's place or a count of decimals, unless something is compared with it
_COMPARISONS = frozenset({"=", "<>", "!=", "<", "<=", ">", ">=", "between"})
_LISTED = -9  # the id of a dimension made up for a column: any but 0 lists each value once
Run = Callable[[str], QueryResult]


class _Use(Enum):
    TEST = auto()  # it picks rows, or is calculated with
    OUTPUT = auto()  # it may come out as it is
    LABEL = auto()


@dataclass(frozen=True)
class Hidden:
    """The constants of a question that its reader may not know. It is false if there are none."""

    values: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()  # of the values and of their other names
    echoed: frozenset[str] = frozenset()  # the values that the SQL puts into its rows

    def __bool__(self) -> bool:
        return bool(self.values)

    def text(self, text: str) -> str:
        return without(self.words, text)

    def value(self, value: str) -> str:
        return GAP if value in self.values else value


def hidden_in(
    access: Access, question: Question, today: date, run: Run | None = None, *, given: Collection[Filter] = ()
) -> Hidden:
    """With no `run`, nothing is looked up, and so more is hidden. `given` are filters that the reader chose."""
    if question.query is None:
        return _in_sql(access, question, today, run)
    values, names = set[str](), list[str]()
    for each in question.filters:
        parts = each.dimension.stand_ins.values() or [each.dimension]
        if each in given or all(not d.table_id or may_see_values(access, question.source, d) for d in parts):
            continue
        unknown = set(each.values)
        for dimension in parts if run and each.op in (Op.EQ, Op.NE) else ():
            unknown -= _seen(question, replace(dimension, via=(), stand_ins={}), unknown, today, run)
        values |= unknown
        names += (name for value in unknown for name in each.dimension.values.get(value, ()))
    if question.figures and not _sees_all(question):
        limits = [each.value for each in question.figures.thresholds]
        values |= {f"{limit:f}" for limit in limits}
        names += (f"{limit:,f}" for limit in limits)
    return Hidden(frozenset(values), frozenset(words_of(*values, *names) - name_words(question.source)))


def personal_in(access: Access, question: Question) -> Hidden:
    """The values that it looks for in personal columns. The detector would not find a person's name in a title."""
    source, tables = question.source, access.policy(question.source.name).tables
    values, names = set[str](), list[str]()
    if question.query is None and question.guarded.personal_read:
        values = {value for value, use in _constants(question) if use is _Use.TEST and any(map(str.isalpha, value))}
    for each in question.filters:
        parts = (part for part in (each.dimension, *each.dimension.stand_ins.values()) if part.table_id)
        reads = (column for part in parts for column in dimension_reads(part, source))
        if any(column.name in tables[column.table_id].personal for column in reads):
            values |= set(each.values)
            names += (name for value in each.values for name in each.dimension.values.get(value, ()))
    return Hidden(frozenset(values), frozenset(words_of(*values, *names) - name_words(source)))


def _sees_all(question: Question) -> bool:
    """Every row of the tables that it reads, and the columns that it reads in the clear."""
    guarded = question.guarded
    return not (guarded.filtered or guarded.masked_shown or guarded.masked_computed)


def _seen(question: Question, dimension: DimensionInfo, values: set[str], today: date, run: Run | None) -> set[str]:
    """Those of the values that the reader's own rows hold."""
    if not (run and values):
        return set()
    listing = RecordQuery(question.source, (dimension,), (Filter(dimension, tuple(sorted(values))),))
    try:
        cells = {str(cell).casefold() for (cell,) in run(compile_records(listing, today).sql).rows}
    except StewardError:
        return set()
    cells |= {word for word, digit in (("true", "1"), ("false", "0")) if digit in cells}
    return {value for value in values if value.casefold() in cells}


def _in_sql(access: Access, question: Question, today: date, run: Run | None) -> Hidden:
    source, guarded = question.source, question.guarded
    if guarded.tables and whole_tables(access) >= guarded.tables:
        return Hidden()
    plain = name_words(source) | sql_words(source)  # as in date_trunc('month', …)
    constants = list(_constants(question))
    values = {value for value, use in constants if use is not _Use.LABEL and words_of(value) - plain}
    texts = sorted((table.id, column.name) for table, column in guarded.columns if column.kind is Kind.TEXT)
    for table_id, column in texts[:COLUMNS_LOOKED_UP]:
        values -= _seen(question, DimensionInfo(_LISTED, column, table_id, column), values, today, run)
    outputs = [text for text, use in constants if use is not _Use.TEST]
    echoed = (value for value in values if any(value in text for text in outputs))
    return Hidden(frozenset(values), frozenset(words_of(*values) - plain), frozenset(echoed))


def _constants(question: Question) -> Iterator[tuple[str, _Use]]:
    statement = parse(question.sql, dialect_of(question.source))
    literals = {node.meta.get("start"): node for node in statement.nodes if isinstance(node, exp.Literal)}
    for place, token in enumerate(statement.tokens):
        node = literals.get(token.start)
        parent = node.parent if node else None
        if token.kind == "string":
            tested = node and isinstance(node.find_ancestor(exp.Predicate, exp.Select), exp.Predicate)
            yield _content(token), _Use.TEST if tested else _Use.LABEL if node and _is_label(node) else _Use.OUTPUT
        elif token.kind == "number" and not isinstance(parent, exp.Limit | exp.Offset | exp.Fetch):
            compared = statement.at(place - 1).key in _COMPARISONS or isinstance(parent, exp.In)
            if (compared and token.text != "0") or len(token.text) > SHORT_NUMBER:
                yield token.text, _Use.OUTPUT if isinstance(parent, exp.Alias | exp.Select | exp.Tuple) else _Use.TEST


def _is_label(node: exp.Expr) -> bool:
    """What CASE or COALESCE calls a group of the reader's own rows. Like a title, it is the author's wording."""
    outcome = isinstance(node.parent, exp.If | exp.Case) and node.arg_key in ("true", "false", "default")
    return outcome or isinstance(node.parent, exp.Coalesce)


def _content(token: Token) -> str:
    """Without its quotes, and any prefix such as N."""
    text = token.text
    quote = text[-1]
    return text[text.index(quote) + 1 : -1].replace(quote * 2, quote)


def redacted(found: QueryResult, question: Question, hidden: Hidden, redactor: Redactor) -> QueryResult:
    """Someone else's tile's result, as this reader may see it."""
    if not hidden:
        if question.query or redactor.sees_constants(found.sql, question.source):
            return found
        sql = tokenize(found.sql, dialect_of(question.source))[0].strip()  # without its comments
        return replace(found, sql=sql, template=sql)
    sql = redactor.without_constants(found.sql, question.source)
    columns, rows = found.columns, found.rows
    if question.query is None:
        columns = [replace(column, name=hidden.text(column.name)) for column in columns]
    if words := words_of(*hidden.echoed) & hidden.words:
        rows = [[_cell(cell, hidden, words) for cell in row] for row in rows]
    note = _("This tile's query has values that your own access does not show. They apply, and are shown as “…”.")
    return replace(found, sql=sql, template=sql, query=None, columns=columns, rows=rows, caveats=[*found.caveats, note])


def _cell(cell: object, hidden: Hidden, words: Collection[str]) -> object:
    if isinstance(cell, str) and any(value in cell for value in hidden.echoed if not value[0].isdigit()):
        return without(words, cell)
    return None if str(cell) in hidden.echoed else cell
