"""Which models are curated, and by whom. Each app registers its own in `AppConfig.ready`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance.actors import Actor
from governance.models import Role

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Relation:
    """A set of other objects that is saved and audited with its owner, such as a user's groups."""

    model: type[Model]
    pairs: Callable[[list[int]], Iterable[tuple[int, int]]]  # for these owners, each (owner's id, other's id)
    write: Callable[[Any, list[Any]], None]


@dataclass(frozen=True)
class Rule:
    role: Role = Role.ADMIN  # who may edit; a steward does so only within their own sources
    source: str = ""  # the lookup from this model to its source; that source's stewards may read it
    stewarded: Callable[[Actor], Q] | None = None  # those that a steward reads, if not just their sources'
    withheld: Callable[[Actor], Q] | None = None  # those that quote data which this person, even an admin, may not read
    confidential: Callable[[Any], bool] | None = None  # if so, only admins read the audit records of its changes
    synced: bool = False  # only sync creates and deletes these
    kept: tuple[str, ...] = ()  # fields that something else writes: a save leaves them as they are stored
    relations: Mapping[str, Relation] = field(default_factory=dict)
    # Runs before the transaction, so it may wait on the network.
    prepare: Callable[[Any], None] | None = None
    # Rows to lock first, where a check reads more than the object itself. Its source is always locked.
    lock: Callable[[], QuerySet[Any]] | None = None
    # Gets the object as it will be and as it is stored (None if new), and raises ValidationError.
    validate: Callable[[Any, Any], None] | None = None
    validate_for: Callable[[Actor, Any, Any], None] | None = None  # the same, where it depends on who saves
    after_save: Callable[[Actor, Any, Any], None] | None = None  # gets the same, once it is written
    before_delete: Callable[[Any], None] | None = None


_rules: dict[type[Model], Rule] = {}


def register(model: type[Model], rule: Rule) -> None:
    _rules[model] = rule


def rule_for(model: type[Model]) -> Rule:
    return _rules[model]


def reading_role(model: type[Model]) -> Role:
    return Role.STEWARD if rule_for(model).source else Role.ADMIN


def visible(actor: Actor, model: type[M]) -> QuerySet[M]:
    """Return those that the actor may read in the admin site and its REST twin."""
    everything = model._default_manager.all()
    if (withheld := rule_for(model).withheld) and actor.user.pk:  # the operator has the database itself
        everything = everything.exclude(withheld(actor))
    if actor.has_role(Role.ADMIN):
        if lookup := rule_for(model).source:  # the marts' store is nobody's to curate
            return everything.exclude(**{f"{lookup}__in": Source.objects.filter(name=MART_STORE)})
        return everything
    if stewarded := rule_for(model).stewarded:
        return everything.filter(stewarded(actor)) if actor.has_role(Role.STEWARD) else everything.none()
    lookup = rule_for(model).source
    return everything.filter(**{f"{lookup}__in": actor.stewarded_sources()}) if lookup else everything.none()


def editable(actor: Actor, model: type[M]) -> QuerySet[M]:
    return visible(actor, model) if actor.has_role(rule_for(model).role) else model._default_manager.none()


def related(obj: Model, relation: str) -> list[Model]:
    others = rule_for(obj._meta.model).relations[relation]
    return list(others.model._default_manager.filter(pk__in=[other for _, other in others.pairs([obj.pk])]))
