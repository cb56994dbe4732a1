"""Starts a client's call as a turn, and reads its reply once a worker has ended that."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from django.utils.text import Truncator

from agent import turns
from agent.calls import Call
from agent.mcp.telling import disclosure_for, thread_link
from agent.mcp.usage import note_call
from agent.models import McpCall, Thread, Turn
from agent.screen import storable
from agent.threads import TITLE_LENGTH
from agent.tools.registry import Tier, Tool, find_tool
from catalog.errors import StewardError
from governance.access import access_of
from governance.actors import Actor, Door
from governance.gateway import access_changed
from governance.models import ApiToken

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
    question = turns.Question(f"/{tool.name} (MCP: {token.name})", _thread(token, tool), command=command)
    turn = turns.start_turn(actor, question)
    note_call(token, turn, tool.name, site)
    return turn.pk


def _thread(token: ApiToken, tool: Tool) -> UUID:
    """Calls share a thread, to spare the user's sidebar. A card has its own, where no later call closes it."""
    title = f"MCP: {token.name}"
    if tool.tier == Tier.CONFIRM:
        title = f"{tool.title} ({title})"
    else:
        recent = McpCall.objects.filter(token=token, at__gte=timezone.now() - SITTING).values("turn__thread")
        taken = Q(status=Turn.Status.RUNNING) | Q(actions__isnull=False) | ~Q(door=Door.MCP)
        threads = Thread.objects.filter(~Exists(Turn.objects.filter(taken, thread=OuterRef("pk"))), pk__in=recent)
        if idle := threads.order_by("created_at").first():
            return idle.pk
    return Thread.objects.create(user=token.user, title=Truncator(title).chars(TITLE_LENGTH)).pk


def read_reply(actor: Actor, turn_id: UUID) -> Reply | None:
    """Return None while the turn runs."""
    turn = turns.get_turn(actor, turn_id)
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
