"""A click in Slack. It is decided at once, with no call to any outside service; jobs do the talking."""

from collections.abc import Sequence
from urllib.parse import parse_qs, urlsplit

import pydantic
from django.utils.translation import gettext as _

from agent.incidents.delivery import decisions, slack
from agent.incidents.models import Fix, Service
from catalog.errors import Invalid, NotFound, Refused, StewardError
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.models import User
from governance.workbench import jobs


class _Member(pydantic.BaseModel):
    id: str = pydantic.Field(pattern=r"^\w{1,32}$")


class _Action(pydantic.BaseModel):
    action_id: str
    value: str = ""


class _Typed(pydantic.BaseModel):
    value: str | None = None


class _State(pydantic.BaseModel):
    values: dict[str, dict[str, _Typed]] = {}


class _Click(pydantic.BaseModel):
    type: str
    user: _Member
    actions: list[_Action] = []
    state: _State | None = None
    response_url: str = ""

    def reason(self, fix_id: int) -> str:
        typed = self.state and self.state.values.get(slack.reason_block_id(fix_id), {}).get(slack.REASON)
        return (typed.value or "").strip() if typed else ""


def signers(body: bytes, timestamp: str, signature: str) -> list[Service]:
    """The services whose Slack app sent exactly this, within five minutes of now. Several may share one app."""
    from slack_sdk.signature import SignatureVerifier

    return [
        service
        for service in Service.objects.all()
        if service.slack_signing_secret
        and SignatureVerifier(service.slack_signing_secret).is_valid(body, timestamp, signature)
    ]


def handle_click(services: Sequence[Service], body: bytes) -> None:
    """`services` are the body's `signers`: one service's app cannot decide for another."""
    try:
        click = _Click.model_validate_json(parse_qs(body.decode())["payload"][0])
    except (KeyError, ValueError):
        raise Invalid(_("This is not an interaction as Slack sends them.")) from None
    buttons = (slack.ACCEPT, slack.REJECT, slack.EXPLAIN, slack.RETRY)
    action = next((each for each in click.actions if each.action_id in buttons), None)
    if click.type != "block_actions" or action is None:
        return
    user = User.objects.filter(slack_id=click.user.id, is_active=True).first()
    actor = Actor(user, EntryPoint.SLACK) if user else Actor.stranger(EntryPoint.SLACK)
    try:
        if user is None:
            message = _("Steward has no active user with your Slack member id, %(id)s. An admin can set it on yours.")
            raise Refused(message % {"id": click.user.id}, code="unknown_slack_user")
        answer = _act(actor, click, action.action_id, _fix_id(services, action.value))
    except StewardError as error:
        if isinstance(error, Refused | NotFound):
            audit.record_refusal(actor, error, slack_user=click.user.id, action=action.action_id, fix=action.value[:20])
        answer = error.message
    if answer and any(_is_slacks(service, click.response_url) for service in services):
        jobs.start(actor.as_operator(), slack.REPLY, {"url": click.response_url, "text": answer})


def _fix_id(services: Sequence[Service], value: str) -> int:
    if value.isdecimal() and len(value) < 19 and Fix.objects.filter(pk=int(value), incident__service__in=services):
        return int(value)
    raise NotFound(_("There is no such request, or it is not yours to decide."))


def _act(actor: Actor, click: _Click, action: str, fix_id: int) -> str:
    """Return what to tell the person, beyond what the message will show everyone."""
    reason = click.reason(fix_id)
    if action == slack.ACCEPT:
        decisions.accept(actor, fix_id)
    elif action == slack.RETRY:
        decisions.try_again(actor, fix_id)
    elif action == slack.EXPLAIN:
        decisions.explain(actor, fix_id, reason)
    elif reason:
        decisions.reject(actor, fix_id, reason)
    else:
        decisions.reject_unexplained(actor, fix_id)
        return _("Rejected. Please add your reason, in the message or in Steward: later analyses learn from it.")
    return ""


def _is_slacks(service: Service, url: str) -> bool:
    """Slack takes replies at `hooks.` before its API's host."""
    api = urlsplit(service.slack_url)
    own = (f"{api.scheme}://{api.netloc}/", f"{api.scheme}://hooks.{api.netloc}/")
    return url.startswith(own) and url.isascii() and url.isprintable() and " " not in url
