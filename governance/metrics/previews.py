"""Shows a steward what a metric or a dimension would give, before it is saved. Their own grants apply."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Invalid, StewardError
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.models import Dimension, Metric
from catalog.semantic import names
from catalog.semantic.calendar import Grain
from catalog.semantic.compiler import compile_query
from catalog.semantic.definitions import is_dated, measures_of
from catalog.semantic.dependencies import dimension_reads, metric_reads
from catalog.semantic.planner import Extent
from catalog.semantic.query import MetricQuery, RecordQuery
from catalog.semantic.records import compile_records
from catalog.semantic.references import Definition, supposing
from governance import curation
from governance.access import Access, access_of
from governance.actors import Actor, require_steward_of
from governance.curation.definitions import defined_in, described, why_unusable
from governance.gateway import QueryResult
from governance.metrics.queries import MetricRunner


@dataclass(frozen=True)
class Preview:
    title: str
    sql: str = ""
    result: QueryResult | None = None
    obstacle: str = ""  # why there is no result


def preview(actor: Actor, obj: Metric | Dimension) -> list[Preview]:
    """`obj` has the new values. Raise `ValidationError` if its definition is not valid."""
    obj.clean()
    require_steward_of(actor, obj.source)
    model = type(obj)
    validate = curation.rule_for(model).validate
    assert validate is not None
    validate(obj, curation.editable(actor, model).filter(pk=obj.pk).first())
    access, whole = access_of(actor), defined_in(obj.source)
    thing = described(obj, whole)
    known = _as_known(obj, access)
    obstacle = isinstance(obj, Metric) and why_unusable(obj)
    obstacle = obstacle or _("Your grants do not cover all that it reads, so only its SQL is shown.")
    thing, source = known or (thing, supposing(whole, thing))
    runner = MetricRunner(actor, access)
    return [
        _run(runner, title, query) if known else _compiled(title, query, obstacle)
        for title, query in _queries(thing, source)
    ]


def _as_known(obj: Metric | Dimension, access: Access) -> tuple[Definition, SourceInfo] | None:
    """It, and its source as the steward may query it, unless it reads something that they may not."""
    if not (seen := access.sources.get(obj.source.name)):
        return None
    source = supposing(seen, thing := described(obj, seen))
    try:
        reads = metric_reads(thing, source) if isinstance(thing, MetricInfo) else dimension_reads(thing, source)
    except Invalid:
        return None
    shown = all(not name or name in source.tables[table_id].column_named for table_id, name in reads)
    return (thing, source) if reads and shown else None


def _queries(thing: Definition, source: SourceInfo) -> Iterator[tuple[str, MetricQuery | RecordQuery]]:
    if isinstance(thing, DimensionInfo):
        yield _("Its values"), RecordQuery(source, (thing,))
        return
    measures = measures_of(thing, source)
    kinds = dict.fromkeys(each.metric.kind for each in measures if each.metric.kind)
    query = MetricQuery(source, (thing,), tuple(map(names.entity_dimension, kinds)))
    if not any(each.shifts or each.window for each in measures):  # those have a figure only for a period
        yield _("Over all its rows"), query
    if is_dated(thing, source):
        yield _("By month"), replace(query, grain=Grain.MONTH)


def _compiled(title: str, query: MetricQuery | RecordQuery, obstacle: str) -> Preview:
    today = timezone.localdate()
    try:
        if isinstance(query, RecordQuery):
            return Preview(title, compile_records(query, today).sql, obstacle=obstacle)
        return Preview(title, compile_query(query, today, Extent(today, today)).sql, obstacle=obstacle)
    except Invalid as error:
        return Preview(title, obstacle=error.message)


def _run(runner: MetricRunner, title: str, query: MetricQuery | RecordQuery) -> Preview:
    try:
        result = runner.records(query) if isinstance(query, RecordQuery) else runner.figures(query)
    except StewardError as error:
        if error.code == "unreadable_dates":
            return Preview(title, obstacle=_("Steward works out how its dates are stored when you save it."))
        return _compiled(title, query, error.message)
    return Preview(title, result.sql, result)
