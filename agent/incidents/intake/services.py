"""Setting services up, with their secrets and their people, and deleting their old incidents.

Retention leaves alone an incident that is being analysed or reviewed.
"""

import re
import secrets
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from guardian.models import GroupObjectPermission, UserObjectPermission
from guardian.shortcuts import assign_perm

from agent.incidents.code import repository
from agent.incidents.intake.selectors import APPROVE, SEE
from agent.incidents.models import Incident, Service, host_of
from governance import curation, retention
from governance.actors import Actor, require_role
from governance.models import Role, User

SECRETS = ("repository", "webhook_secret", "sentry_secret", "slack_token", "slack_signing_secret", "github_token")
SHORTEST_SECRET = 16
_TOKEN_FOR = {"slack_url": "slack_token", "github_url": "github_token"}
# These addresses are shown and audited, so they have no room for a password or a key.
_PLAIN_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?")
_BRANCH = re.compile(r"(?!.*(?:\.\.|//|@\{))[^\x00-\x20~^:?*\[\\/.-][^\x00-\x20~^:?*\[\\]*(?<![/.])")
_HEADER_VALUE = re.compile(r"[!-~]*")


def new_secret() -> str:
    return f"stw_hook_{secrets.token_urlsafe(32)}"  # the detector knows this prefix


def renew_secret(actor: Actor, service: Service) -> str:
    """The old one stops working at once."""
    service.webhook_secret = new_secret()
    with curation.as_invalid():
        return curation.save(actor, service).webhook_secret


def dropped_tokens(stored: Service, changes: Mapping[str, Any]) -> list[str]:
    """Name the stored tokens that a change must empty: a token never follows its service to another address."""
    return [
        token
        for address, token in _TOKEN_FOR.items()
        if changes.get(address, getattr(stored, address)) != getattr(stored, address)
        and getattr(stored, token)
        and not changes.get(token)
    ]


def shown_repository(service: Service) -> str:
    """Where it is, without the credentials that its URL may hold."""
    scheme, separator, rest = service.repository.rpartition("://")
    if not separator:
        return rest
    return f"{scheme.partition('://')[0]}://{re.split('[?#]', rest.rpartition('@')[2])[0]}"


def check_repository(actor: Actor, service: Service) -> str:
    """Fetch the branch, and say what is there."""
    require_role(actor, Role.ADMIN)
    tree = repository.open_repository(service.repository, service.branch, service.git_token)
    found = {"branch": service.branch, "commit": tree.commit[:10], "count": len(tree.paths)}
    return _("The branch %(branch)s is at commit %(commit)s. Files: %(count)d.") % found


def _prepare(service: Service) -> None:
    if service._state.adding and not service.webhook_secret:
        service.webhook_secret = new_secret()


def _validate(service: Service, stored: Service | None) -> None:
    faults = {
        name: _("Give an http or https address, with no password or key in it.")
        for name in _TOKEN_FOR
        if not _PLAIN_URL.fullmatch(getattr(service, name))
    }
    for name in SECRETS[1:]:
        if not _HEADER_VALUE.fullmatch(getattr(service, name)):
            faults[name] = _("A secret consists of ASCII letters, digits and signs, with no spaces.")
    if not _BRANCH.fullmatch(service.branch):
        faults["branch"] = _("This is not a name that git gives a branch.")
    if not (host_of(service.repository) or re.match(r"/|file://|\w[\w.-]*@[\w.-]+:", service.repository)):
        faults["repository"] = _("Give a git URL, or the absolute path of a repository on the server.")
    if stored is None or service.webhook_secret != stored.webhook_secret:
        others = Service.objects.exclude(pk=service.pk).values_list("webhook_secret", flat=True)
        if len(service.webhook_secret) < SHORTEST_SECRET or service.webhook_secret in others:
            message = _("Give a secret of at least %(count)d characters that no other service has.")
            faults["webhook_secret"] = message % {"count": SHORTEST_SECRET}
    if faults:
        raise ValidationError(faults)


def _held(holder: type[Model], permission: str, ids: list[int]) -> QuerySet[Any]:
    table = UserObjectPermission if holder is User else GroupObjectPermission
    return table.objects.filter(permission__codename=permission, object_pk__in=map(str, ids))


def _pairs(holder: type[Model], permission: str, ids: list[int]) -> list[tuple[int, int]]:
    held = _held(holder, permission, ids).values_list("object_pk", "user" if holder is User else "group")
    return [(int(service), other) for service, other in held]


def _write(holder: type[Model], permission: str, service: Service, holders: list[Any]) -> None:
    _held(holder, permission, [service.pk]).delete()
    for each in holders:
        assign_perm(permission, each, service)


def register_rule() -> None:
    people = {
        "viewers": (User, SEE),
        "viewer_groups": (Group, SEE),
        "approvers": (User, APPROVE),
        "approver_groups": (Group, APPROVE),
    }
    relations = {
        name: curation.Relation(pair[0], partial(_pairs, *pair), partial(_write, *pair))
        for name, pair in people.items()
    }
    curation.register(Service, curation.Rule(relations=relations, prepare=_prepare, validate=_validate))


BATCH = 100


def _due(moment: datetime) -> QuerySet[Incident]:
    busy = (Incident.Status.ANALYSING, Incident.Status.REVIEW)
    idle = Incident.objects.filter(last_seen__lt=moment).exclude(status__in=busy)
    return idle.exclude(settled_at__gte=moment).exclude(queued_at__gte=moment).order_by()


def _delete(actor: Actor, moment: datetime) -> int:
    locked = list(_due(moment).select_for_update(skip_locked=True).values_list("pk", flat=True)[:BATCH])
    Incident.objects.filter(pk__in=locked).delete()
    return len(locked)


def register_target() -> None:
    about = gettext_lazy(
        "An incident is deleted with its trace and analysis, counting from its last report or decision."
    )
    retention.register(retention.Target("incidents", gettext_lazy("Incidents"), about, _due, _delete))
