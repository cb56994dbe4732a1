"""What can be asked for. Each app registers its own kinds in `AppConfig.ready`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pydantic
from django.db.models import Model, Q
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from catalog.errors import Invalid
from catalog.snapshot import Snapshot
from governance.actors import Actor
from governance.models import ApprovalRequest, Role
from governance.models.approvals import TITLES


class Options(pydantic.BaseModel, extra="forbid"):
    """What a reviewer may set when approving. A misspelt restriction must not be dropped."""


@dataclass(frozen=True)
class Review:
    """What approving would do right now, in sentences for the reviewer."""

    effects: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    obstacle: str = ""  # why it cannot be approved as it stands


class Change(NamedTuple):
    field: str
    label: StrOrPromise
    before: Any
    after: Any


@dataclass(frozen=True)
class Kind:
    name: str
    label: StrOrPromise
    role: Role  # who reviews; a steward does so only within their own sources and clearance
    title: Callable[[ApprovalRequest], str]  # the requester reads it too
    # Both get the reviewer, the request and its `options`. They check all again, and raise a `StewardError` if it no
    # longer holds. `apply` runs in the decision's transaction, and returns what it made, if anything.
    review: Callable[[Actor, ApprovalRequest, Any], Review]
    apply: Callable[[Actor, ApprovalRequest, Any], Model | None]
    fields: Mapping[str, StrOrPromise]  # labels for the keys of `before` and `after`, in the order to show them
    choices: Mapping[str, Mapping[str, StrOrPromise]] = field(default_factory=dict)  # labels for a field's values
    options: type[Options] = Options
    # Runs before that transaction, so it may wait on a source. `apply` must check that what it tried is unchanged.
    trial: Callable[[Actor, ApprovalRequest], None] | None = None
    # Returns a copy of the catalog as approving would leave it, for a kind that can change answers.
    suppose: Callable[[Actor, ApprovalRequest, Snapshot], Snapshot] | None = None
    # Which of its requests a person reviews, in place of the rule of sources and clearance.
    reviewed_by: Callable[[Actor], Q] | None = None
    on_reject: Callable[[Actor, ApprovalRequest], None] | None = None  # runs in the decision's transaction

    def read_options(self, given: Mapping[str, Any] | None) -> Options:
        try:
            return self.options.model_validate(given or {})
        except pydantic.ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise Invalid(_("These options are wrong: %(faults)s") % {"faults": faults}) from None


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    KINDS[kind.name], TITLES[kind.name] = kind, kind.title


def kind_of(request: ApprovalRequest) -> Kind:
    return KINDS[request.kind]


def changes(request: ApprovalRequest) -> list[Change]:
    def shown(side: Mapping[str, Any], name: str) -> Any:
        labels = kind_of(request).choices.get(name)
        return labels[side[name]] if labels and name in side else side.get(name)

    found = []
    for name, label in kind_of(request).fields.items():
        before, after = shown(request.before, name), shown(request.after, name)
        if isinstance(after, dict):  # one change for each key
            was = before or {}
            found += [Change(name, f"{label}: {key}", was.get(key), after.get(key)) for key in sorted(was | after)]
        elif name in request.before or name in request.after:
            found.append(Change(name, label, before, after))
    return found
