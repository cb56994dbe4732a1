"""Who is acting, and what their role lets them do."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from guardian.shortcuts import get_objects_for_user

from catalog.errors import Refused, Unavailable
from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance.models import Role, User
from governance.runtime.request_id import current_or_new

STEWARDSHIP = "catalog.steward_source"
_RANK = [Role.USER, Role.STEWARD, Role.ADMIN]


class EntryPoint(StrEnum):
    PAGE = "page"
    ADMIN = "admin"
    REST = "rest"
    WEBSOCKET = "websocket"
    COMMAND = "command"
    MCP = "mcp"
    SCHEDULE = "schedule"
    EVALUATION = "evaluation"
    WEBHOOK = "webhook"
    SLACK = "slack"


@dataclass(frozen=True)
class Actor:
    user: User
    entry_point: EntryPoint
    request_id: str = field(default_factory=current_or_new)
    metered: bool = True  # false for scheduled work, and within a tool call that has been counted already
    by_token: bool = False  # a program showed an API token, where a person would have a login
    quoting: bool = False  # they run someone else's query, whose constants may not be theirs to read
    assistant: bool = False  # the assistant acts for the user, without the tables that are hidden from it

    @classmethod
    def operator(cls, entry_point: EntryPoint = EntryPoint.COMMAND) -> "Actor":
        """Steward itself, or whoever runs a command on its server: an admin with no account, and so with no grants."""
        return cls(User(username="(operator)", role=Role.ADMIN), entry_point)

    @classmethod
    def stranger(cls, entry_point: EntryPoint) -> "Actor":
        """Someone who has not logged in."""
        return cls(User(username="(anonymous)"), entry_point)

    def as_operator(self) -> "Actor":
        """For what this request sets off, but must not end with this person's account."""
        return replace(self, user=self.operator().user)

    def has_role(self, role: Role) -> bool:
        """Each role includes those below it."""
        return self.user.is_active and _RANK.index(Role(self.user.role)) >= _RANK.index(role)

    def stewarded_sources(self) -> QuerySet[Source]:
        if self.has_role(Role.ADMIN):
            return Source.objects.exclude(name=MART_STORE)
        if self.has_role(Role.STEWARD):
            return get_objects_for_user(self.user, STEWARDSHIP, Source, accept_global_perms=False)
        return Source.objects.none()


def inactive_account() -> Refused:
    return Refused(_("This account is no longer active."), code="inactive_user")


def require_role(actor: Actor, role: Role) -> None:
    if not actor.has_role(role):
        raise Refused(_("This needs the %(role)s role.") % {"role": role.label})


def require_unmanaged(source: Source) -> None:
    if source.managed:
        message = _("Steward manages this source itself. Change or share a mart on its own page.")
        raise Refused(message, code="managed_source")


def require_steward_of(actor: Actor, source: Source) -> None:
    require_unmanaged(source)
    if not actor.stewarded_sources().filter(pk=source.pk).exists():
        raise Refused(_("Only a steward of this source can do that."))


def outage_as_told(actor: Actor, source: str, error: Unavailable) -> Unavailable:
    """Why a source is down names hosts and files, so only an admin is told."""
    if actor.has_role(Role.ADMIN):
        return error
    message = _("The source %(source)s cannot be reached. Try again later; an admin can test it to see why.")
    return Unavailable(message % {"source": source})
