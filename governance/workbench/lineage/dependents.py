"""What the catalog, governance and the workbench build on tables and columns. Metrics are with their review."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from catalog.engines import table_sql
from catalog.errors import Invalid
from catalog.info import SourceInfo
from catalog.models import Dimension, Join, Term
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.expressions import condition_columns
from catalog.semantic.terms import describe_term
from catalog.snapshot import describe_join
from governance.access import Access, granted_access
from governance.access.mart_exposure import Exposure, columns_read
from governance.actors import Actor
from governance.guard.filters import sample_row_filter
from governance.models import Grant
from governance.models.grants import EVERYTHING
from governance.runtime.links import Link
from governance.workbench import editor, marts
from governance.workbench.lineage.nodes import (
    Dependent,
    Kind,
    Trace,
    join_places,
    register_curated,
    register_kind,
    trace_sql,
)
from governance.workbench.models.changes import Breakage
from governance.workbench.models.marts import Mart
from governance.workbench.models.quality import QualityRule
from governance.workbench.models.queries import SavedQuery

Traces = Iterator[tuple[int, Trace]]


def _dimensions(source: SourceInfo) -> Traces:
    for each in source.dimensions:
        with suppress(Invalid):
            yield each.id, Trace.using({(each.table_id, ""), *dimension_reads(each, source)})


def _joins(source: SourceInfo) -> Traces:
    for join in Join.objects.filter(table__source=source.id, curated=True):  # a foreign key goes with its column
        yield join.pk, Trace.using(join_places(describe_join(join)))


def _terms(source: SourceInfo) -> Traces:
    for term in Term.objects.filter(source=source.id, state=Term.State.APPROVED):
        with suppress(ValidationError):
            reads = describe_term(term, source).reads
            trace = Trace.using(((pk, name) for pk, names in reads.items() for name in ("", *names)), typed=False)
            if term.condition:
                trace |= Trace.using(condition_columns(term.condition, source, [source.tables[pk] for pk in reads]))
            yield term.pk, trace


def _grants(source: SourceInfo) -> Traces:
    for grant in Grant.objects.filter(source=source.id):
        if table := source.tables.get(grant.table_id or 0):
            names = {"", *grant.hide, *grant.mask, *grant.reveal} - {EVERYTHING}
            trace = Trace.using(((table.id, name) for name in names), typed=False)
            if grant.rows:
                with suppress(Invalid):
                    condition = sample_row_filter(grant.rows, source, table)
                    trace |= trace_sql(f"SELECT 1 FROM {table_sql(source, table)} WHERE ({condition})", source)
            yield grant.pk, trace


def _quality_rules(source: SourceInfo) -> Traces:
    for rule in QualityRule.objects.filter(column__table__source=source.id).select_related("column", "target_column"):
        typed = rule.kind not in (QualityRule.Kind.NOT_NULL, QualityRule.Kind.UNIQUE)
        yield rule.pk, Trace.using(((column.table_id, column.name) for column in rule.columns), typed=typed)


def _saved_queries(source: SourceInfo) -> Traces:
    for pk, sql in SavedQuery.objects.filter(source=source.id).values_list("pk", "sql"):
        yield pk, trace_sql(sql, source)


def _own_queries(actor: Actor, access: Access) -> Iterator[Dependent]:
    for query in editor.visible(actor):
        # Over the source as they know it, or its place in the graph would confirm a guess at a hidden table's name.
        if source := access.sources.get(query.source.name):
            yield Dependent(query.pk, query.name, trace_sql(query.sql, source), Link.SAVED_QUERY.to(query.pk))


def _marts(source: SourceInfo) -> Traces:
    for pk, sql, exposure in Mart.objects.filter(source=source.id).exclude(sql="").values_list("pk", "sql", "exposure"):
        trace = trace_sql(sql, source)
        if not trace.tables:
            trace = _as_built(exposure)
        kept = trace.needs | trace.feeds  # what a `*` brings in is a column of the mart, on which others build
        yield pk, replace(trace, needs=kept, typed=kept)


def _as_built(exposure: Exposure) -> Trace:
    """For SQL that no longer fits its source, and so cannot be traced."""
    inputs = exposure.get("inputs", {}).items()
    return Trace.using((int(pk), name) for pk, table in inputs for name in ("", *columns_read(table)))


def _own_marts(actor: Actor) -> QuerySet[Mart]:
    return Mart.objects.filter(owner=actor.user.pk)


def _known_marts(actor: Actor, access: Access) -> Iterator[Dependent]:
    inputs = {policy.source.id: policy.source for policy in access.policies.values()}
    tables = {pk: table for policy in access.policies.values() for pk, table in policy.source.tables.items()}
    inspectable = set(marts.inspectable(actor).values_list("pk", flat=True))  # its mere readers are told no input
    known = list(marts.visible(actor))
    owners = granted_access({mart.owner_id for mart in known if mart.pk in inspectable})
    waiting = Breakage.objects.filter(kind="mart", object_id__in=inspectable, state=Breakage.State.OPEN)
    broken_at = dict(waiting.order_by("change__at").values_list("object_id", "change__at"))
    for mart in known:
        built = tables.get(mart.table_id or 0)
        outputs = tuple(column.name for column in built.columns) if built else ()
        source = inputs.get(mart.source_id) if mart.pk in inspectable and not mart.uploaded else None
        trace = _trace_mart(mart.sql, source, owners.get(mart.owner_id), outputs) if source else Trace()
        unmended = mart.pk in broken_at and (not mart.refreshed_at or mart.refreshed_at < broken_at[mart.pk])
        broken_in = source.id if source and (unmended or not trace.tables) else None
        if source and not trace.tables:
            trace = _as_built(mart.exposure)
        link, owner = Link.MART.to(mart.pk), mart.owner.username
        yield Dependent(mart.pk, mart.name, trace, link, mart.table_id, owner=owner, broken_in=broken_in)


def _trace_mart(sql: str, source: SourceInfo, owner: Access | None, outputs: tuple[str, ...]) -> Trace:
    """A `*` brings in no column that is hidden from the owner. If they have lost an input, it is read as written."""
    trace = trace_sql(sql, source, outputs)
    if owner and (seen := owner.sources.get(source.name)):
        own = trace_sql(sql, seen, outputs)
        return own if own.tables == trace.tables else trace
    return trace


def register_kinds() -> None:
    mart = Kind("mart", _("Data mart"), Mart, _marts, _own_marts, Link.MART.to, _known_marts, private=True)
    register_kind(replace(mart, inspectable=marts.inspectable))
    of_column = ("column__table__source",)
    register_curated("dimension", _("Dimension"), Dimension, _dimensions)
    register_curated("join", _("Join"), Join, _joins, names_follow=("table__source", "target__source"))
    register_curated("term", _("Glossary term"), Term, _terms)
    register_curated("grant", _("Grant"), Grant, _grants, names_follow=("group", "user", "table__source"))
    register_curated("quality_rule", _("Quality rule"), QualityRule, _quality_rules, names_follow=of_column)
    register_kind(
        Kind(
            "saved_query",
            _("Saved query"),
            SavedQuery,
            _saved_queries,
            editor.visible,
            Link.SAVED_QUERY.to,
            _own_queries,
            private=True,
        )
    )
