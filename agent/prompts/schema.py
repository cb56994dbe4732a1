"""The part of the prompt that describes the data: the tables that matter to a question, within a budget."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from sqlglot import Dialect, exp

from agent.llm import tokens
from agent.prompts.evidence import Inquiry, Part, part_of
from catalog.engines import ENGINES, dialect_of, spelling_of
from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo, derived
from catalog.search.tables import Located, metrics_by_table, table_search
from catalog.semantic.dependencies import dimension_reads
from governance.access import Access, On
from governance.access.clearance import ceiling_for_values, may_send
from governance.access.mart_masks import shown_masks
from governance.pii.detector import redact

NO_DATA = "No data has been granted to this user (admins need a grant too). Say so; they can request access."
VALUES = "Values include"
FORMULA = "A formula over other metrics, not SQL: use query_metric."
VALUES_SHOWN = 30
NAMES_SHARE = 0.15  # of the budget, for listing the tables that there is no room to describe
MISSES = 5  # tables passed over for their size before the search for one that fits ends


def describe_data(inquiry: Inquiry, *, first: Sequence[int], budget: int, spare: int | None = None) -> list[Part]:
    search = table_search(tuple(inquiry.sources), inquiry.access.terms)
    ranked = list(search.relevant(inquiry.question, first=first))
    if spare in search.tables:
        ranked.insert(len(set(first)) or 1, search.tables[spare])
    relevant = dict.fromkeys(ranked)
    room = budget * (1 - NAMES_SHARE)
    sections: dict[SourceInfo, list[Part]] = {}
    passed_over: list[Located] = []
    remaining = chain(relevant, (located for located in search.tables.values() if located not in relevant))
    for located in remaining:
        heading = [] if located.source in sections else [_heading(located.source)]
        text = _table(inquiry.access, *located, ceiling_for_values(inquiry.ceiling))
        cost = sum(map(tokens.count, [*heading, text]))
        if cost <= room:
            source, table = located
            section = sections.setdefault(source, [part_of(each, On.SOURCE.key(source.id)) for each in heading])
            level = max([table.level, *(column.level for column in table.columns)])
            section.append(part_of(text, On.TABLE.key(table.id), level=level, table=table.id))
            room -= cost
        else:
            passed_over.append(located)
            if len(passed_over) == MISSES:
                break

    parts = [part for section in sections.values() for part in section]
    if passed_over:
        listed = tokens.leading(map(_listed, chain(passed_over, remaining)), int(room + budget * NAMES_SHARE))
        left = len(search.tables) - sum(len(section) - 1 for section in sections.values())
        text = f"## {left} more tables (use search_catalog and get_columns)\n{', '.join(listed)}"
        parts.append(part_of(text, *inquiry.source_needs))
    return parts or [part_of(NO_DATA)]


@derived(maxsize=20_000)
def _listed(located: Located) -> str:
    return redact(f"{located.source.name}: {located.source.short_name(located.table)}")


def _heading(source: SourceInfo) -> str:
    engine = ENGINES[source.engine]
    return "\n".join(
        filter(None, [f"## Source {source.name} ({engine.label})", redact(source.description), engine.prompt_notes])
    )


@derived(maxsize=20_000)
def _table(access: Access, source: SourceInfo, table: TableInfo, values_up_to: int) -> str:
    policy = access.policies[source.name].tables[table.id]
    notes = [table.description, "The user sees only some of its rows." if policy.filtered else ""]
    lines = [_remark(f"{'VIEW' if table.is_view else 'TABLE'} {sql_table_name(source, table)}", *notes)]
    masks = shown_masks(access.policies[source.name], table.id)
    lines += [_column(source, column, masked=column.name in masks) for column in table.columns]
    for join in _joins(source).get(table.id, ()):
        target = sql_table_name(source, source.tables[join.target_id])
        pairs = zip(join.columns, join.target_columns, strict=True)
        on = " AND ".join(f"{sql_name(source, own)} = {target}.{sql_name(source, other)}" for own, other in pairs)
        lines.append(f"  joins (many to one): {on}")
    for metric in metrics_by_table(source).get(table.id, ()):
        dated = f", dated by {source.tables[metric.date[0]].name}.{metric.date_column}" if metric.date_column else ""
        definition = f"  metric {_names(metric.name, metric.synonyms)}: {metric.definition}{dated}"
        lines.append(_remark(definition, metric.description, FORMULA if metric.formula else ""))
    for dimension in source.dimensions:
        if dimension.table_id == table.id:
            read = [table.column_named[each.name] for each in dimension_reads(dimension, source)]
            private = any(each.personal_mask or not may_send(values_up_to, table.level, each.level) for each in read)
            restricted = not policy.shows_in_full(each.name for each in read)
            named = [] if private or restricted else list(dimension.values.items())[:VALUES_SHOWN]
            values = ", ".join(_names(f"'{value}'", names) for value, names in named)
            via = f", joined through {' > '.join(dimension.via)}" if dimension.via else ""
            shown = dimension.column or dimension.expression
            definition = f"  dimension {_names(dimension.name, dimension.synonyms)}: {shown}{via}"
            lines.append(_remark(definition, dimension.description, values and f"{VALUES} {values}"))
    return redact("\n".join(lines))


@derived(maxsize=256)
def _joins(source: SourceInfo) -> dict[int, list[JoinInfo]]:
    joins = defaultdict(list)
    for join in source.joins:
        joins[join.table_id].append(join)
    return joins


def _column(source: SourceInfo, column: ColumnInfo, *, masked: bool) -> str:
    key = " PK" if column.primary_key else ""
    return _remark(
        f"  {sql_name(source, column.name)} {column.type}{key}", "(masked)" if masked else "", column.description
    )


def _remark(line: str, *notes: str) -> str:
    remark = " ".join(" ".join(notes).split())
    return f"{line} -- {remark}" if remark else line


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
