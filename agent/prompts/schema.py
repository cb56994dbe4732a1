"""The part of the prompt that describes the data, within a budget, as the CREATE TABLE statements that models know.

A small catalog is described whole and in a fixed order, so that a server's cache holds it from one question to the
next. Of a large one, the tables that matter most to the question are described.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from sqlglot import Dialect, exp

from agent.llm import tokens
from agent.prompts.evidence import Inquiry, Part, may_quote, part_of, placed
from catalog.engines import ENGINES, dialect_of, spelling_of
from catalog.info import ColumnInfo, JoinInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.search.schema_names import shapes_of
from catalog.search.tables import Located, metrics_by_table, table_search
from catalog.semantic.dependencies import dimension_reads
from governance.access import Access, On
from governance.access.clearance import ceiling_for_values
from governance.access.mart_masks import shown_masks
from governance.guard.policy import TablePolicy
from governance.pii.detector import redact

NO_DATA = "No data has been granted to this user (admins need a grant too). Say so; they can request access."
VALUES = "Values include"
FORMULA = "A formula over other metrics, not SQL: use query_metric."
VALUES_SHOWN = 30
NAMES_SHARE = 0.15  # of the budget, for listing the tables that there is no room to describe
MISSES = 5  # tables passed over for their size before the search for one that fits ends
WHOLE_SHARE = 0.8  # of the budget. With the rest to spare, few questions' terms and examples change the layout.
FEW_TABLES = 15  # so few are all described, even if that leaves room for the remarks on only some

# Lengths and precisions, which no query needs, and the long names of common types.
_TYPE_NOISE = re.compile(r"\s*\([\d, ]+\)| without time zone|(?<=double) precision", re.IGNORECASE)


class Described(NamedTuple):
    outline: str  # its columns, keys and metrics
    remarks: str  # descriptions and dimensions

    @property
    def text(self) -> str:
        return f"{self.outline}\n{self.remarks}".rstrip()


def describe_data(
    inquiry: Inquiry, *, first: Sequence[int], budget: int, spare: int | None = None, taken: int = 0
) -> list[Part]:
    """`taken` is how much of the budget the question's terms and examples have used."""
    search = table_search(tuple(inquiry.sources), inquiry.access.terms)
    tables, left = search.tables.values(), budget - taken
    if whole := _all_of(inquiry, tables, min(left, int(budget * WHOLE_SHARE)), remarks=True):
        return whole

    ranked = list(search.relevant(inquiry.question, first=first))
    if spare in search.tables:
        ranked.insert(len(set(first)) or 1, search.tables[spare])
    relevant = dict.fromkeys(ranked)
    ordered = chain(relevant, (located for located in tables if located not in relevant))
    if len(tables) <= FEW_TABLES and (outlines := _all_of(inquiry, tables, left, remarks=False)):
        return [*outlines, *_remarks(inquiry, relevant, left - sum(tokens.count(part["text"]) for part in outlines))]
    return placed("opening", _most_relevant(inquiry, ordered, len(tables), left) or [part_of(NO_DATA)])


def _all_of(inquiry: Inquiry, tables: Iterable[Located], room: int, *, remarks: bool) -> list[Part]:
    """Return nothing unless they all fit."""
    parts, source = [], None
    for located in tables:
        described = _described(inquiry, located)
        new = [] if located.source is source else [_heading(source := located.source)]
        new.append(_part(located, described.text if remarks else described.outline))
        if (room := room - sum(tokens.count(part["text"]) for part in new)) < 0:
            return []
        parts += new
    return placed("opening", parts)


def _remarks(inquiry: Inquiry, tables: Iterable[Located], room: int) -> list[Part]:
    parts = []
    for located in tables:
        remarks = _described(inquiry, located).remarks
        if remarks and (cost := tokens.count(text := f"-- About {_listed(located)}\n{remarks}")) <= room:
            parts.append(_part(located, text))
            room -= cost
    return placed("notes", parts)


def _most_relevant(inquiry: Inquiry, ordered: Iterator[Located], count: int, budget: int) -> list[Part]:
    room = budget * (1 - NAMES_SHARE)
    sections: dict[SourceInfo, list[Part]] = {}
    passed_over: list[Located] = []
    for located in ordered:
        heading = [] if located.source in sections else [_heading(located.source)]
        described = _described(inquiry, located)
        space = room - sum(tokens.count(part["text"]) for part in heading)
        if text := next((each for each in (described.text, described.outline) if tokens.count(each) <= space), ""):
            sections.setdefault(located.source, heading).append(_part(located, text))
            room = space - tokens.count(text)
        else:
            passed_over.append(located)
            if len(passed_over) == MISSES:
                break

    parts = [part for section in sections.values() for part in section]
    if passed_over:
        listed = tokens.leading(map(_listed, chain(passed_over, ordered)), int(room + budget * NAMES_SHARE))
        left = count - sum(len(section) - 1 for section in sections.values())
        text = f"## {left} more tables (find_tools has search_catalog and get_columns)\n{', '.join(listed)}"
        parts.append(part_of(text, *inquiry.source_needs))
    return parts


def _described(inquiry: Inquiry, located: Located) -> Described:
    return _table(inquiry.access, *located, ceiling_for_values(inquiry.ceiling))


def _part(located: Located, text: str) -> Part:
    table = located.table
    level = max([table.level, *(column.level for column in table.columns)])
    return part_of(text, On.TABLE.key(table.id), level=level, table=table.id)


@derived(maxsize=20_000)
def _listed(located: Located) -> str:
    return redact(f"{located.source.name}: {located.source.short_name(located.table)}")


@derived(maxsize=256)
def _heading(source: SourceInfo) -> Part:
    engine = ENGINES[source.engine]
    lines = [f"## Source {source.name} ({engine.label})", redact(source.description), engine.prompt_notes]
    if source.instructions:
        lines.append(f"Follow these rules of its steward:\n{redact(source.instructions)}")
    return part_of("\n".join(filter(None, lines)), On.SOURCE.key(source.id))


@derived(maxsize=20_000)
def _table(access: Access, source: SourceInfo, table: TableInfo, values_up_to: int) -> Described:
    policy = access.policies[source.name].tables[table.id]
    metrics = metrics_by_table(source).get(table.id, ())
    outline = [
        _create(source, table, shown_masks(access.policies[source.name], table.id)),
        _comment("The user sees only some of its rows." if policy.filtered else ""),
        *(_metric(source, metric) for metric in metrics),
    ]
    remarks = [
        _comment(table.description),
        *(_comment(f"{each.name}:", each.description) for each in [*table.columns, *metrics] if each.description),
        *_dimensions(source, table, policy, values_up_to),
    ]
    return Described(*(redact("\n".join(filter(None, lines))) for lines in (outline, remarks)))


def _create(source: SourceInfo, table: TableInfo, masked: Iterable[str]) -> str:
    def names(columns: Iterable[str]) -> str:
        return ", ".join(sql_name(source, name) for name in columns)

    key = tuple(column.name for column in table.columns if column.primary_key)
    constraints: dict[tuple[str, ...], list[str]] = defaultdict(list)
    if key:
        constraints[key].append("PRIMARY KEY")
    shapes = shapes_of(source)
    inferred = [] if table.id in shapes.copies else list(shapes.guessed_joins(shapes.of[table.id]))
    joins: list[JoinInfo] = [*shapes.declared.get(table.id, ()), *inferred]
    for join in joins:
        target = f"{sql_table_name(source, source.tables[join.target_id])}({names(join.target_columns)})"
        constraints[join.columns].append(f"REFERENCES {target}{' /* inferred */' * (join in inferred)}")
    for name in masked:
        constraints[name,].append("/* masked */")
    entries = [
        " ".join(filter(None, [sql_name(source, column.name), _type(column), *constraints.get((column.name,), ())]))
        for column in table.columns
    ]
    entries += [
        f"{rule} ({names(columns)})" if rule == "PRIMARY KEY" else f"FOREIGN KEY ({names(columns)}) {rule}"
        for columns, rules in constraints.items()
        if len(columns) > 1
        for rule in rules
    ]
    return f"CREATE {'VIEW' if table.is_view else 'TABLE'} {sql_table_name(source, table)} ({', '.join(entries)});"


def _type(column: ColumnInfo) -> str:
    return _TYPE_NOISE.sub("", column.type).replace("character varying", "varchar")


def _metric(source: SourceInfo, metric: MetricInfo) -> str:
    dated = f", dated by {source.tables[metric.date[0]].name}.{metric.date_column}" if metric.date_column else ""
    shown = metric.format
    unit = "a fraction (0.5 is 50%)" if shown.style == "percent" else shown.currency or shown.unit
    definition = f"metric {_names(metric.name, metric.synonyms)}: {metric.definition}{dated}"
    return _comment(f"{definition}{f', unit: {unit}' if unit else ''}", FORMULA if metric.formula else "")


def _dimensions(source: SourceInfo, table: TableInfo, policy: TablePolicy, values_up_to: int) -> Iterator[str]:
    for dimension in source.dimensions:
        if dimension.table_id == table.id:
            read = [each.name for each in dimension_reads(dimension, source)]
            listed = may_quote(values_up_to, table, read) and policy.shows_in_full(read)
            named = list(dimension.values.items())[:VALUES_SHOWN] if listed else []
            values = ", ".join(_names(f"'{value}'", names) for value, names in named)
            via = f", joined through {' > '.join(dimension.via)}" if dimension.via else ""
            shown = dimension.column or dimension.expression
            definition = f"dimension {_names(dimension.name, dimension.synonyms)}: {shown}{via}"
            yield _comment(
                ". ".join(filter(None, [definition, dimension.description, values and f"{VALUES} {values}"]))
            )


def _comment(*texts: str) -> str:
    line = " ".join(" ".join(texts).split())
    return line and f"-- {line}"


def _names(name: str, others: Sequence[str]) -> str:
    return f"{name} ({', '.join(others)})" if others else name


def sql_table_name(source: SourceInfo, table: TableInfo) -> str:
    schema = [] if table.schema == source.default_schema else spelling_of(source).schema_parts(table.schema)
    return ".".join(sql_name(source, part) for part in [*schema, table.name])


@derived(maxsize=50_000)
def sql_name(source: SourceInfo, name: str) -> str:
    """Spell it as SQL must: quoted where the dialect would otherwise fold or misread it."""
    dialect = Dialect.get_or_raise(dialect_of(source).name)
    keyword = dialect.tokenizer_class.KEYWORDS.get(name.upper())
    reserved = keyword is not None and keyword not in dialect.parser_class.ID_VAR_TOKENS
    # The tokenizer lets `order` and `user` pass. DuckDB's list is PostgreSQL's, and quoting is harmless elsewhere.
    reserved |= name.lower() in Dialect.get_or_raise("duckdb").generator_class.RESERVED_KEYWORDS
    reserved |= name.lower() in dialect.generator_class.RESERVED_KEYWORDS
    plain = re.fullmatch(spelling_of(source).bare_name, name) and not reserved and not dialect.case_sensitive(name)
    return name if plain else exp.to_identifier(name, quoted=True).sql(dialect)
