"""Which clients connect, and how much each user and tool is used."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from agent.models import McpCall, McpClient, Turn
from agent.screen import storable
from governance.actors import Actor, require_role
from governance.models import ApiToken, Role
from governance.tokens import LAST_USED_PRECISION

CLIENTS_PER_TOKEN = 10  # a client can call itself anything, as often as it likes
DAYS = 30


def note_client(token: ApiToken, name: str, version: str, protocol: str) -> None:
    name, version, protocol = (storable(text)[:100] for text in (name, version, protocol))
    client, new = McpClient.objects.get_or_create(
        token=token, name=name, version=version, defaults={"protocol": protocol}
    )
    if new:
        own = McpClient.objects.filter(token=token)
        own.filter(pk__in=list(own.values_list("pk", flat=True)[CLIENTS_PER_TOKEN:])).delete()
    elif client.protocol != protocol or client.last_seen < timezone.now() - LAST_USED_PRECISION:
        McpClient.objects.filter(pk=client.pk).update(protocol=protocol, last_seen=timezone.now())


def note_call(token: ApiToken, turn: Turn, tool: str, site: str) -> None:
    """Calls too old to be counted make way for it. The audit trail keeps them."""
    McpCall.objects.filter(at__lt=_counted_since()).delete()
    McpCall.objects.create(user=token.user, token=token, turn=turn, tool=tool, site=site)


def _counted_since() -> datetime:
    return timezone.now() - timedelta(days=DAYS)


def list_clients(actor: Actor) -> QuerySet[McpClient]:
    require_role(actor, Role.ADMIN)
    return McpClient.objects.select_related("token__user")


def count_calls(actor: Actor, by: str) -> QuerySet[McpCall, Any]:
    """Rows of (`by`, calls, failures, the last call's time) for the last `DAYS`, busiest first."""
    require_role(actor, Role.ADMIN)
    recent = McpCall.objects.filter(at__gte=_counted_since())
    totals = {"calls": Count("pk"), "failures": Count("pk", filter=Q(failed=True)), "last": Max("at")}
    return recent.values(by).annotate(**totals).order_by("-calls", by).values_list(by, *totals)
