"""Runs MCP clients' tool calls, and counts their use.

Each call is a turn like one from the "/" menu, except that a model reads its output.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.text import Truncator

from agent.models import McpCall, McpClient, Thread, Turn
from agent.routes.calls import Call
from agent.routes.command import disclosure_for, thread_link
from agent.tool_registry import Tier, Tool, find_tool
from agent.turns import services
from agent.turns.threads import TITLE_LENGTH
from agent.verification.output_filter import storable
from catalog.errors import StewardError
from governance.access import access_of
from governance.actors import Actor, EntryPoint, require_role
from governance.gateway import access_changed
from governance.identity.api_tokens import LAST_USED_PRECISION
from governance.models import ApiToken, Role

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


SITTING = timedelta(minutes=30)  # after a longer pause, calls go to a new thread
TO_CONFIRM = (
    "Nothing has changed yet. Only the user can confirm this, logged in to Steward, within {minutes:g} minutes. "
    "Give them this link, and do not call the tool again: {link}"
)


class Reply(NamedTuple):
    text: str
    failed: bool


@transaction.atomic
def start_call(actor: Actor, token: ApiToken, site: str, name: str, arguments: Mapping[str, Any]) -> UUID:
    """Return the turn's id. `site` is the address at which the client reached Steward."""
    tool = find_tool(actor, storable(name))
    # The lock keeps calls that arrive together from choosing the same idle thread.
    list(ApiToken.objects.filter(pk=token.pk).select_for_update())
    command = {"tool": tool.name, "arguments": Call("", tool.name, arguments).shown_arguments}
    question = services.Question(f"/{tool.name} (MCP: {token.name})", _thread(token, tool), command=command)
    turn = services.start_turn(actor, question)
    note_call(token, turn, tool.name, site)
    return turn.pk


def _thread(token: ApiToken, tool: Tool) -> UUID:
    """Calls share a thread, to spare the user's sidebar. A card has its own, where no later call closes it."""
    title = f"MCP: {token.name}"
    if tool.tier == Tier.CONFIRM:
        title = f"{tool.title} ({title})"
    else:
        recent = McpCall.objects.filter(token=token, at__gte=timezone.now() - SITTING).values("turn__thread")
        taken = Q(status=Turn.Status.RUNNING) | Q(actions__isnull=False) | ~Q(door=EntryPoint.MCP)
        threads = Thread.objects.filter(~Exists(Turn.objects.filter(taken, thread=OuterRef("pk"))), pk__in=recent)
        if idle := threads.order_by("created_at").first():
            return idle.pk
    return Thread.objects.create(user=token.user, title=Truncator(title).chars(TITLE_LENGTH)).pk


def read_reply(actor: Actor, turn_id: UUID) -> Reply | None:
    """Return None while the turn runs."""
    turn = services.get_turn(actor, turn_id)
    if turn.status == Turn.Status.RUNNING:
        return None
    call = turn.mcp_call
    if turn.actions.exists():  # first: what a confirmed call says is for the user, and is not filtered
        link = thread_link(call.site, turn)
        return Reply(TO_CONFIRM.format(minutes=settings.STEWARD_CONFIRM_MINUTES, link=link), failed=False)
    if not access_of(actor).matches(turn.fingerprint):
        reply = refusal(call.token_id, access_changed())
    elif done := turn.tool_calls.first():
        reply = Reply(done.output.strip(), failed=bool(done.error_code))
    else:
        reply = refusal(call.token_id, StewardError(turn.error or "Stopped.", code=turn.error_code or "cancelled"))
    if reply.failed:
        McpCall.objects.filter(pk=call.pk).update(failed=True)
    return reply


def refusal(token_id: int | None, error: StewardError) -> Reply:
    return Reply(storable(disclosure_for(token_id).error(error)), failed=True)
