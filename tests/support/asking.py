"""Drives the services in this process, with the test's own thread as the worker."""

from types import SimpleNamespace

import yaml
from rest_framework.test import APIClient

from agent.runner import run_turn
from agent.turns import confirmations, events
from agent.turns import services as turns
from governance.actors import Actor, EntryPoint
from governance.identity.api_tokens import create_token
from governance.models import User
from tests.support.snapshots import build_once


def apply_workspace(workspace, folder):
    from portal.transfer.workspace import apply_plan, plan_file

    path = folder / "workspace.yaml"
    path.write_text(yaml.safe_dump(workspace, allow_unicode=True), encoding="utf-8")
    apply_plan(Actor.operator(), plan_file(Actor.operator(), path))
    return _actors()


def load_workspace(workspace, folder):
    """`apply_workspace` for fixtures: only the first test to ask for a workspace pays for applying it."""
    if not all(str(folder) in source["url"] for source in workspace["sources"]):  # a server's contents may differ
        return apply_workspace(workspace, folder)
    build_once(repr(workspace).replace(str(folder), ""), folder, lambda: apply_workspace(workspace, folder))
    return _actors()


def _actors():
    return SimpleNamespace(**{user.username: Actor(user, EntryPoint.REST) for user in User.objects.all()})


def ask(actor, message, after=None, **options):
    """Return the finished turn. `after` is an earlier turn whose thread this continues."""
    turn = turns.start_turn(actor, turns.Question(message, thread_id=after and after["thread_id"], **options))
    run_turn(turn.pk, turn.attempt)
    return events.show_turn(actor, turn.pk)


def command(actor, tool, **arguments):
    return ask(actor, f"/{tool}", command={"tool": tool, "arguments": arguments})


def confirm(actor, waiting, approve=True):
    turn = turns.get_turn(actor, confirmations.decide(actor, waiting["actions"][0]["id"], approve).turn_id)
    run_turn(turn.pk, turn.attempt)
    return events.show_turn(actor, turn.pk)


def client_of(actor):
    return APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(actor, actor.user, 'test')[1]}")


def tool_outputs(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]
