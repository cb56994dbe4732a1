"""Validates metrics, dimensions and joins: each by itself, and what a change does to those built on it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from uuid import UUID

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Conflict, StewardError
from catalog.info import DimensionInfo, MetricInfo, SourceInfo, derived
from catalog.models import Dimension, EntityKind, Join, Metric, Revision, Source
from catalog.semantic.aggregates import without_percentiles
from catalog.semantic.definitions import row_fragment
from catalog.semantic.dependencies import metric_reads
from catalog.semantic.entities import bound_metrics
from catalog.semantic.names import id_of, key_of
from catalog.semantic.references import Definition, definitions_in, renaming, sql_in, supposing, uses_of, without
from governance import guard
from governance.actors import Actor
from governance.curation import batches
from governance.curation.services import save

Curated = Metric | Dimension | Join
UNSAVED = 0  # stands for the id of a new one


def validate_metric(metric: Metric, stored: Metric | None) -> None:
    _require_own_name(metric)
    source = defined_in(metric.source) if metric.kind_id else snapshot.describe_around(metric)
    if not metric.formula:
        _check_aggregate(metric, source)
    _check_with_others(metric, stored, alone=not (metric.formula or metric.kind_id) and _holds(metric, source))


def validate_dimension(dimension: Dimension, stored: Dimension | None) -> None:
    if dimension.expression:
        source = snapshot.describe_named(dimension.source, dimension.table.name)
        with _on("expression"):
            guard.check_fragment(dimension.expression, source)
            row_fragment(dimension.expression, source, (dimension.table_id,))
    _check_with_others(dimension, stored, alone=not dimension.via)


def validate_join(join: Join, stored: Join | None) -> None:
    if not stored or (stored.ends, stored.name) != (join.ends, join.name):
        join.curated |= bool(stored)  # a foreign key that a steward has edited is theirs, and sync leaves it alone
        _check_with_others(join, stored, alone=True)


def follow_rename(actor: Actor, obj: Curated, stored: Curated | None) -> None:
    """Write its new name into the definitions that name it."""
    if stored and stored.name != obj.name and stored.source == obj.source and _may_matter(obj, stored):
        with batches.batch():
            for each in _rewritten(obj, stored, _with(defined_in(obj.source), stored)):
                if isinstance(each, MetricInfo):
                    metric = Metric.objects.get(pk=each.id)
                    metric.formula, metric.filter = each.formula, each.filter
                    save(actor, metric)
                else:
                    dimension = Dimension.objects.get(pk=each.id)
                    dimension.via = list(each.via)
                    save(actor, dimension)


def require_unused(obj: Curated | EntityKind) -> None:
    """Refuse to delete what another definition is built on."""
    if not _put_off(obj, obj.source) and (fault := _fault_without(obj)):
        raise Conflict(fault, code="in_use")


def why_unusable(metric: Metric) -> str:
    """Of one that is valid and in use: whether a metric that it is built on is out of use."""
    if not (metric.formula or "metric_by" in metric.filter.lower()):
        return ""
    source = defined_in(metric.source)
    uses = {use.id for use in uses_of(described(metric, source), source)}
    unused = metric.source.metrics.exclude(state=Metric.State.IN_USE)
    name = next((each.name for each in unused if _id(each) in uses), "")
    return name and _("It is built on %(name)s, which is out of use.") % {"name": name}


# Each by itself.


@contextmanager
def _on(name: str) -> Iterator[None]:
    try:
        yield
    except StewardError as error:
        raise ValidationError({name: error.message}) from error


def _require_own_name(metric: Metric) -> None:
    """A table's name can tell two metrics apart, as in `orders.revenue`. A formula has no table."""
    others = Metric.objects.filter(source=metric.source_id).exclude(pk=metric.pk)
    if not metric.formula:
        others = others.filter(Q(table=metric.table_id, kind=metric.kind_id) | Q(table=None, kind=None))
    key = key_of(metric.name)
    if other := next((name for name in others.values_list("name", flat=True) if key_of(name) == key), None):
        message = _("There is a metric named %(name)s already. Change that one, or choose another name.")
        raise ValidationError({"name": message % {"name": other}})


def _check_aggregate(metric: Metric, source: SourceInfo) -> None:
    """One part at a time, so that an error lands on the field that caused it."""
    bound = [snapshot.describe_metric(metric, source)]
    if metric.kind_id:  # an entity that is added later and does not fit is reported when it is asked about
        supported = replace(source, entities=tuple(entity for entity in source.entities if entity.supported))
        if not (bound := list(bound_metrics(bound[0], supported))):
            raise ValidationError({"role": _("No supported entity of this kind has a table in this role.")})
    with _on("aggregate"):
        guard.check_fragment(without_percentiles(metric.aggregate, source), source)
    if metric.filter and "metric_by" not in metric.filter.lower():  # that one is no SQL until its names are known
        with _on("filter"):
            guard.check_fragment(metric.filter, source)
    for each in bound:
        whole = replace(each, filter="")
        dated = replace(whole, balance_per=())
        for name, part in (
            ("aggregate", replace(dated, date_column="", date_table_id=None, balance="")),
            ("role_date_column" if metric.kind_id else "date_column", dated),
            ("balance_per", whole),
        ):
            with _on(name):
                metric_reads(part, source)


def _holds(metric: Metric, source: SourceInfo) -> bool:
    try:
        metric_reads(snapshot.describe_metric(metric), source)
    except StewardError:
        return False
    return True


# Together with the others.


def defined_in(source: Source) -> SourceInfo:
    return _definitions(source, Revision.current())


@derived(maxsize=4)
def _definitions(source: Source, revision: UUID | None) -> SourceInfo:
    """A suspended metric counts: it keeps its name, and is expected back."""
    found = snapshot.describe(Source.objects.get(pk=source.pk), states=[Metric.State.IN_USE, Metric.State.SUSPENDED])
    return replace(found, joins=tuple(j for j in found.joins if {j.table_id, j.target_id} <= found.tables.keys()))


def described(obj: Metric | Dimension, source: SourceInfo) -> Definition:
    found = snapshot.describe_metric(obj, source) if isinstance(obj, Metric) else snapshot.describe_dimension(obj)
    return replace(found, id=obj.pk or UNSAVED)


def _with(source: SourceInfo, obj: Curated) -> SourceInfo:
    if not isinstance(obj, Join):
        return supposing(source, described(obj, source))
    joins = [*_joins(obj.source).exclude(pk=obj.pk), obj]
    return replace(source, joins=tuple(map(snapshot.describe_join, joins)))


def _joins(source: Source) -> QuerySet[Join]:
    return Join.objects.filter(table__source=source, table__present=True, target__present=True)


def _may_matter(*versions: Curated | EntityKind) -> bool:
    """Whether another definition could be built on it. Reading a large source takes long, and most are not."""
    obj = versions[0]
    metrics = Metric.objects.filter(source=obj.source).exclude(state=Metric.State.RETIRED)
    naming = ~Q(formula="", filter="")
    if not isinstance(obj, Metric | Dimension):
        dated_elsewhere = Q(date_column__isnull=False) & ~Q(date_column__table=F("table"))
        paths = Dimension.objects.filter(table__source=obj.source).exclude(via=[])
        return metrics.filter(naming | dated_elsewhere).exists() or paths.exists()
    texts = " ".join(_letters(" ".join(row)) for row in metrics.filter(naming).values_list("formula", "filter"))
    named = (each for each in versions if isinstance(each, Metric | Dimension))
    return any(_letters(name) in texts for each in named for name in (each.name, *each.synonyms))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", key_of(text))


def _check_with_others(obj: Curated, stored: Curated | None, *, alone: bool) -> None:
    """`alone` says that it names no other definition."""
    if stored and stored.source != obj.source:
        if not _put_off(stored, stored.source) and (fault := _fault_without(stored)):
            raise ValidationError(fault)
        stored = None
    if _put_off(obj, obj.source) or (alone and not _may_matter(obj, stored or obj)):
        return
    before = defined_in(obj.source)
    after = _with(before, obj)
    if stored and stored.name != obj.name:
        after = supposing(after, *_rewritten(obj, stored, before))
    own = "" if isinstance(obj, Join) else _id(obj)
    if own:
        _check_names(definitions_in(after)[own], after)
    if faults := [fault for _uses, fault in _harmed(before, after, but=[own])]:
        renamed = not isinstance(obj, Join) and (not stored or stored.name != obj.name)
        raise ValidationError({"name" if renamed else NON_FIELD_ERRORS: faults[:3]})


def _check_names(thing: Definition, source: SourceInfo) -> None:
    with _on("via" if isinstance(thing, DimensionInfo) else "formula" if thing.formula else "filter"):
        uses_of(thing, source)
        for sql in sql_in(thing, source) if isinstance(thing, MetricInfo) else ():
            guard.check_fragment(sql, source)


def _rewritten(obj: Curated, stored: Curated, before: SourceInfo) -> list[Definition]:
    if isinstance(stored, Join):
        if not obj.name or _joins(obj.source).filter(name=stored.name).exclude(pk=obj.pk).exists():
            return []
        paths = (each for each in before.dimensions if stored.name in each.via)
        return [replace(d, via=tuple(obj.name if step == stored.name else step for step in d.via)) for d in paths]
    if not (old := definitions_in(before).get(_id(stored))):
        return []
    naming = (each for each in before.all_metrics if (each.formula or each.filter) and each is not old)
    pairs = ((each, renaming(each, old, obj.name, before)) for each in naming)
    return [new for each, new in pairs if (new.formula, new.filter) != (each.formula, each.filter)]


def _fault_without(obj: Curated | EntityKind) -> str:
    if not _may_matter(obj):
        return ""
    before = defined_in(obj.source)
    if isinstance(obj, Join):
        after = replace(before, joins=tuple(map(snapshot.describe_join, _joins(obj.source).exclude(pk=obj.pk))))
    elif isinstance(obj, EntityKind):
        after = without(before, *(each for each in before.role_metrics if each.kind and each.kind.id == obj.pk))
    else:
        after = without(before, described(obj, before))
    return " ".join([fault for _uses, fault in _harmed(before, after)][:3])


def _harmed(before: SourceInfo, after: SourceInfo, but: Sequence[str] = ()) -> Iterator[tuple[set[str], str]]:
    """For each definition that would stop holding, or would name something else: what it is built on, and a message."""
    old, new = definitions_in(before), definitions_in(after)
    for key, thing in new.items():
        if key in but or key not in old or not _names_others(thing):
            continue
        try:
            used = uses_of(old[key], before)
        except StewardError:  # it was broken already
            continue
        ids = {use.id for use in used}
        try:
            uses = uses_of(thing, after)
        except StewardError as error:
            message = _("This would break %(name)s. Change or delete that first. (%(reason)s)")
            yield ids, message % {"name": thing.name, "reason": error.message}
            continue
        # Where one of its inputs is redefined, it is meant to follow.
        redefined = any(_links(old[each]) != _links(new[each]) for each in ids & old.keys() & new.keys() & {*but})
        if uses != used and not redefined:
            message = _("This would change what a name in %(name)s stands for. Change or delete that first.")
            yield ids, message % {"name": thing.name}


def _names_others(thing: Definition) -> bool:
    if isinstance(thing, DimensionInfo):
        return bool(thing.via)
    return bool(thing.formula or thing.filter or thing.date[0] != thing.table_id)


def _links(thing: Definition) -> object:
    if isinstance(thing, DimensionInfo):
        return thing.table_id, thing.via
    return thing.table_id, thing.kind and thing.kind.id, thing.role, thing.formula, thing.filter


@dataclass
class _Changes:
    """What one batch does to one source's definitions."""

    source: Source
    before: SourceInfo
    touched: list[Curated | EntityKind] = field(default_factory=list)

    def __call__(self) -> Iterator[batches.Fault]:
        after = defined_in(self.source)
        now, faulty = definitions_in(after), False
        by_id = {_id(obj): obj for obj in self.touched if isinstance(obj, Metric | Dimension)}
        # Formulas last: one shows the faults of its inputs too.
        for key in sorted(
            by_id.keys() & now.keys(), key=lambda key: (bool(getattr(now[key], "formula", "")), now[key].id)
        ):
            try:
                if _names_others(now[key]):
                    _check_names(now[key], after)
            except ValidationError as error:
                faulty = True
                yield by_id[key], error
        for ids, fault in () if faulty else _harmed(self.before, after, but=list(by_id)):
            yield next((obj for key, obj in by_id.items() if key in ids), self.touched[-1]), ValidationError(fault)


def _id(obj: Metric | Dimension) -> str:
    pk = obj.pk or UNSAVED
    return id_of(MetricInfo(pk, "") if isinstance(obj, Metric) else DimensionInfo(pk, "", 0, ""))


def _put_off(obj: Curated | EntityKind, source: Source) -> bool:
    """In a batch, note the change and leave the check to its end."""
    if (checks := batches.waiting()) is None:
        return False
    changes = checks.get(source.pk) or checks.setdefault(source.pk, _Changes(source, defined_in(source)))
    assert isinstance(changes, _Changes)
    changes.touched.append(obj)
    return True
