"""The rules for what stewards curate: the catalog, the glossary, documents, analytic paths and entities."""

from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Invalid
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.models import (
    AnalyticPath,
    Calendar,
    Column,
    Dimension,
    Document,
    Entity,
    EntityKind,
    EntityTable,
    Instructions,
    Join,
    Metric,
    Source,
    Table,
    Term,
    ValueName,
)
from catalog.semantic.terms import describe_term
from governance import guard
from governance.access import Clearance
from governance.access.clearance import stewarded_by
from governance.actors import Actor
from governance.curation.definitions import (
    follow_rename,
    require_unused,
    validate_dimension,
    validate_join,
    validate_metric,
)
from governance.curation.registry import Rule, editable, register, visible
from governance.curation.services import save
from governance.holds.inheritance import follow_change
from governance.models import Role

# The rules for what stewards curate within their sources.


def _keep_flag(column: Column, stored: Column) -> None:
    """Only a ruling changes it. A form that was opened before a scan must not take the scan's flag away."""
    if column.personal in (Column.Personal.NO, Column.Personal.FLAGGED):
        column.personal = stored.personal


def _keep_level(actor: Actor, obj: Table | Column, stored: Table | Column) -> None:
    """Or a steward could bring any table within their own clearance."""
    before, after = stored.level or Level.PUBLIC, obj.level or Level.PUBLIC
    if after < before and not Clearance.to_manage(actor).covers(before):
        raise ValidationError({"level": _("Its level is above your clearance, so you cannot lower it. Ask an admin.")})


# The rules for the glossary. A steward curates the terms of their sources and of none, up to their clearance.


def fit_to_source(term: Term, source: SourceInfo) -> None:
    """Check its links and condition, and spell the links as the catalog does."""
    described = describe_term(term, source)
    term.tables, term.columns = list(described.tables), list(described.columns)
    if term.condition:
        try:
            guard.check_fragment(term.condition, source)
        except Invalid as error:
            raise ValidationError({"condition": error.message}) from error


def check_level(actor: Actor, level: int) -> None:
    if not Clearance.to_manage(actor).covers(level):
        raise ValidationError({"level": _("This level is above your clearance. Choose a lower one.")})


def check_author(actor: Actor, term: Term, stored: Term | None, known: QuerySet[Term]) -> None:
    """`known` are the terms that the author can see. Only those count as having the name already."""
    check_level(actor, term.level)
    moved = not stored or (stored.name, stored.source_id) != (term.name, term.source_id)
    if moved and known.filter(name__iexact=term.name, source=term.source).exclude(pk=term.pk).exists():
        message = _("There is a term named %(name)s already. Change that one, or choose another name.")
        raise ValidationError({"name": message % {"name": term.name}})


def _validate(term: Term, stored: Term | None) -> None:
    # One whose links a sync has broken can still be retired.
    if term.source and term.is_linked and term.state != Term.State.RETIRED:
        fit_to_source(term, snapshot.describe_named(term.source, " ".join([*term.tables, *term.columns])))


def within_reach(actor: Actor) -> Q:
    return stewarded_by(actor, or_no_source=True)


# The rules for documents. A steward curates those of their sources and of none, up to their clearance.


def _check_author(actor: Actor, document: Document, stored: Document | None) -> None:
    check_level(actor, document.level)
    moved = not stored or (stored.title, stored.source_id) != (document.title, document.source_id)
    namesakes = visible(actor, Document).filter(title__iexact=document.title, source=document.source)
    if moved and namesakes.exclude(pk=document.pk).exists():
        message = _("There is a document titled %(title)s already. Change that one, or choose another title.")
        raise ValidationError({"title": message % {"title": document.title}})


# The rules for analytic paths and entities.


def _take_over_default(actor: Actor, path: AnalyticPath, stored: AnalyticPath | None) -> None:
    for other in AnalyticPath.objects.filter(is_default=True).exclude(pk=path.pk) if path.is_default else ():
        if not editable(actor, AnalyticPath).filter(pk=other.pk).exists():
            message = _("The default path is in a source that you do not steward. Ask an admin to change it.")
            raise ValidationError({"is_default": message})
        other.is_default = False
        save(actor, other)


def register_rules() -> None:
    from_sync = ("name", "identity", "present", "comment")
    of_table = (*from_sync, "source", "schema", "is_view")
    of_column = (*from_sync, "table", "added_at", "position", "type", "kind", "nullable", "primary_key")
    sampled = ("personal_kinds", "sampling")
    synced = Rule(Role.STEWARD, synced=True, validate_for=_keep_level, after_save=follow_change)
    register(Table, replace(synced, source="source", kept=of_table))
    register(
        Column,
        replace(synced, source="table__source", kept=(*of_column, *sampled, "date_layouts"), validate=_keep_flag),
    )
    defined = Rule(Role.STEWARD, "table__source", after_save=follow_rename, before_delete=require_unused)
    register(Join, replace(defined, kept=("repeats",), validate=validate_join))
    of_metric = ("state", "problem", "role_metric_id")
    register(
        Metric, replace(defined, source="source", kept=of_metric, prepare=Metric.infer_owner, validate=validate_metric)
    )
    register(
        Dimension,
        replace(defined, kept=("spelling_varies",), prepare=Dimension.infer_owner, validate=validate_dimension),
    )
    register(Calendar, Rule())
    register(ValueName, Rule(Role.STEWARD, "dimension__table__source"))
    register(
        Term,
        Rule(
            Role.STEWARD,
            "source",
            stewarded=within_reach,
            validate=_validate,
            validate_for=lambda actor, term, stored: check_author(actor, term, stored, visible(actor, Term)),
            confidential=lambda term: term.level > Level.INTERNAL,
        ),
    )
    register(
        Document,
        Rule(
            Role.STEWARD,
            "source",
            stewarded=within_reach,
            validate_for=_check_author,
            confidential=lambda document: document.level > Level.INTERNAL,
        ),
    )
    register(Instructions, Rule(Role.STEWARD, "source"))
    # There is one default among all sources, so all are locked.
    every_source = Source.objects.order_by("pk").all
    register(AnalyticPath, Rule(Role.STEWARD, "table__source", lock=every_source, validate_for=_take_over_default))
    register(EntityKind, Rule(Role.STEWARD, "source", before_delete=require_unused))
    register(Entity, Rule(Role.STEWARD, "kind__source"))
    register(EntityTable, Rule(Role.STEWARD, "entity__kind__source"))
