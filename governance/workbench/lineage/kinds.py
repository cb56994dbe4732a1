"""The kinds of thing that are built on tables and columns. Each app registers its own in `AppConfig.ready`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import Model, QuerySet
from django.urls import reverse
from django_stubs_ext import StrOrPromise

from catalog.fields import Level
from catalog.info import SourceInfo
from governance import curation
from governance.access import Access
from governance.actors import Actor
from governance.workbench.lineage.traces import Trace


@dataclass(frozen=True)
class Dependent:
    """A thing as one viewer may know it. Its trace can still name what they may not."""

    id: int
    name: str
    trace: Trace
    link: str = ""
    table_id: int | None = None  # the table that it is built into
    level: int = Level.PUBLIC  # of its name
    has_values: bool = False  # its name may quote a stored value
    owner: str = ""
    broken_in: int | None = None  # the source that it no longer fits


@dataclass(frozen=True)
class Suspension:
    """How a kind is taken out of use when a schema change breaks it, and how a review ends that."""

    suspend: Callable[[list[int]], None]
    restore: Callable[[Actor, int], None]  # validates it again, so it may wait on the source
    retire: Callable[[Actor, int, str], None]  # with the reason


@dataclass(frozen=True)
class Kind:
    name: str
    label: StrOrPromise
    model: type[Model]
    traces: Callable[[SourceInfo], Iterable[tuple[int, Trace]]]  # by id: all on that source, whoever's they are
    editable: Callable[[Actor], QuerySet[Any]]  # those that the actor can fix, and so reviews
    link: Callable[[int], str]  # to where that is done
    shown: Callable[[Actor, Access], Iterable[Dependent]] | None = None  # those in the viewer's lineage graph
    private: bool = False  # each has an `owner`, and stewards are told only how many there are
    inspectable: Callable[[Actor], QuerySet[Any]] | None = None  # but for these, which include the editable ones
    quotes_values: bool = False  # a name as written may hold stored values, and so is not for a model
    suspension: Suspension | None = None

    def audited_source(self, source_id: int) -> int | None:
        """A record names the thing. The source's stewards read it only if each of them may know every such thing."""
        if self.private or curation.rule_for(self.model).confidential:
            return None
        return source_id


KINDS: dict[str, Kind] = {}


def register_kind(kind: Kind) -> None:
    KINDS[kind.name] = kind


def register_curated(
    name: str,
    label: StrOrPromise,
    model: type[Model],
    traces: Callable[[SourceInfo], Iterable[tuple[int, Trace]]],
    *,
    names_follow: tuple[str, ...] = (),
    **more: Any,
) -> None:
    """For what is fixed in admin. `names_follow` are the relations that an object's name is made of."""

    def editable(actor: Actor) -> QuerySet[Any]:
        found = curation.editable(actor, model)
        return found.select_related(*names_follow) if names_follow else found

    register_kind(Kind(name, label, model, traces, editable, partial(admin_link, model), **more))


def admin_link(model: type[Model], pk: int) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[pk])
