"""The rules for the glossary. A steward curates the terms of their sources and of none, up to their clearance."""

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Invalid
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.models import Term
from catalog.terms import describe_term
from governance import guard
from governance.actors import Actor
from governance.curation.rules import Rule, register, visible
from governance.models import Role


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
    if level > actor.user.clearance and not actor.has_role(Role.ADMIN):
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
    return Q(Q(source=None) | Q(source__in=actor.stewarded_sources()), level__lte=actor.user.clearance)


def register_rules() -> None:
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
