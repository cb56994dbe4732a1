"""The models that admins set up: the rules for saving one, which one answers, and whether it works.

Each process remembers which models it recently found down, so that not every call waits to find that out again.
"""

import re
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agent.llm import evaluation_context
from agent.models import ChatModel
from catalog.cancellation import Cancellation
from catalog.errors import Invalid, StewardError, TimedOut, Unavailable
from governance import audit, curation
from governance.access.clearance import ceiling_named, may_send
from governance.actors import Actor, require_role
from governance.models import Role
from governance.runtime.db import select

if TYPE_CHECKING:
    from pydantic_ai import ModelResponse

REST_SECONDS = 60

_down: dict[str, tuple[str, float]] = {}  # the error's code, and when the model may be tried again
_lock = threading.Lock()


def address(model: ChatModel) -> str:
    """Two hosts may serve a model of one name, and two keys have a limit each."""
    return f"{model.pk} {model} {model.base_url}"


def note_failure(model: ChatModel, code: str) -> None:
    with _lock:
        _down[address(model)] = code, time.monotonic() + REST_SECONDS


def note_answer(model: ChatModel) -> None:
    with _lock:
        _down.pop(address(model), None)


def fault_of(model: ChatModel) -> str:
    """The code of its last failure, if it has not answered since."""
    return _down.get(address(model), ("", 0))[0]


def take_try(model: ChatModel) -> bool:
    """Whether to ask it. Once a model has rested, one caller is told yes, and the others wait for that outcome."""
    with _lock:
        code, until = _down.get(address(model), ("", 0))
        if time.monotonic() < until:
            return False
        if code:
            _down[address(model)] = code, time.monotonic() + settings.STEWARD_MODEL_TIMEOUT
        return True


def active_model() -> ChatModel | None:
    """Return the first enabled model from admin, or else an unsaved one made from the environment."""
    if evaluated := evaluation_context.current.get():
        return evaluated.model
    return next(iter(answering_models()), None)


def answering_models() -> list[ChatModel]:
    environments = [_like_environments(settings.STEWARD_MODEL), _fallback()]
    return [*_enabled(), *filter(None, environments)]


def standbys(model: ChatModel) -> list[ChatModel]:
    """The models that may be sent a prompt that was built for this one, in order. A judge or a trial has none."""
    if model.judges or evaluation_context.current.get():
        return []
    # Not STEWARD_MODEL: whoever enabled a model in admin has replaced that one.
    others = [*_enabled(), *filter(None, [_fallback()])]
    return [each for each in others if may_send(each.ceiling, model.ceiling) and address(each) != address(model)]


def _enabled() -> list[ChatModel]:
    return select(ChatModel, "WHERE enabled AND NOT judges ORDER BY priority, id")


def _fallback() -> ChatModel | None:
    return _from_environment(
        settings.STEWARD_FALLBACK_MODEL,
        settings.STEWARD_FALLBACK_MODEL_URL,
        settings.STEWARD_MODEL_CEILING,
        settings.STEWARD_FALLBACK_MODEL_CONTEXT,
    )


def named_model(name: str, *, any_name: bool) -> ChatModel:
    """`any_name` is for the operator: a model that is not set up is then reached as the environment's is."""
    known = next((model for model in answering_models() if str(model) == name), None)
    model = known or (_like_environments(name) if any_name else None)
    if model is None or not (known or (model.provider in ChatModel.Provider.values and model.name)):
        message = _("No enabled model is named %(name)s. Give it as PROVIDER:NAME.")
        raise Invalid(message % {"name": name[:220]}, code="unknown_model")
    return model


def _like_environments(spec: str) -> ChatModel | None:
    # One provider's key must not go to the address that was set for another.
    elsewhere = settings.STEWARD_MODEL and spec.partition(":")[0] != settings.STEWARD_MODEL.partition(":")[0]
    url = "" if elsewhere else settings.STEWARD_MODEL_URL
    return _from_environment(spec, url, settings.STEWARD_MODEL_CEILING, settings.STEWARD_MODEL_CONTEXT)


def judge_model() -> ChatModel | None:
    """The same for the judge. No model judges its own work, whoever hosts it."""
    judges = list(ChatModel.objects.filter(enabled=True, judges=True))
    if named := _from_environment(settings.STEWARD_JUDGE, settings.STEWARD_JUDGE_URL, settings.STEWARD_JUDGE_CEILING):
        named.judges = True
        judges.append(named)
    # A standby's work is judged later, by any process, so it is no judge even while the first model is up.
    authors = [first, *standbys(first)] if (first := active_model()) else []
    return next((each for each in judges if _family(each) not in map(_family, authors)), None)


def _family(model: ChatModel) -> str:
    return model.name.rpartition("/")[2].casefold()


def _from_environment(spec: str, url: str, ceiling: str, context: int | None = None) -> ChatModel | None:
    if not spec:
        return None
    provider, _colon, name = spec.partition(":")
    return ChatModel(provider=provider, name=name, base_url=url, context_tokens=context, ceiling=ceiling_named(ceiling))


def check_model(actor: Actor, model: ChatModel) -> str:
    """Ask the model to call a tool, as every answer will need it to, and to follow a schema. Say what works."""
    # Imported here, as wherever a model is used: it takes a second that an installation without one need not spend.
    from pydantic_ai import ModelRequest, ToolDefinition

    from agent.llm.providers import context_size, served_context_size

    require_role(actor, Role.ADMIN)
    ping = ToolDefinition(name="ping", description="Confirms that tools work.")
    messages = [ModelRequest.user_text_prompt("This is a connection test. Call the ping tool.")]
    try:
        if not _ask_briefly(model, messages, [ping]).tool_calls:
            message = _("The model answered, but did not call the test tool. Steward needs a model that can use tools.")
            raise Unavailable(message, code="model_without_tools")
    except StewardError as error:
        audit.record(actor, audit.Event.MODEL_TESTED, model, ok=False, code=error.code)
        error.audited = True
        raise
    audit.record(actor, audit.Event.MODEL_TESTED, model, ok=True)
    tools = _("%(model)s answered, and can use tools.") % {"model": model}
    schemas = _("It follows JSON schemas.") if _follows_schemas(model) else _("It did not follow a JSON schema.")
    size, served = context_size(model), served_context_size(model)
    if served and served != size:
        context = _(
            "Its server has a context size of %(served)s tokens, but Steward uses %(size)s. Enter the server's."
        )
    elif served:
        context = _("Its server confirms a context size of %(size)s tokens.")
    elif model.context_tokens:
        context = _("Its context size is set to %(size)s tokens.")
    else:
        context = _("Steward assumes a context size of %(size)s tokens. If the server has another, enter it.")
    return " ".join([tools, schemas, context % {"size": f"{size:,}", "served": f"{served or 0:,}"}])


def _ask_briefly(model: ChatModel, *request: Any, **options: Any) -> "ModelResponse":
    """An admin is waiting for the page, so the model does not get the time that it would in a turn."""
    from agent.llm.streaming import Listener, ask

    deadline = time.monotonic() + settings.STEWARD_MODEL_TIMEOUT

    def check_time(text: str, last: bool) -> None:
        if not last and time.monotonic() > deadline:
            message = _("The model did not finish the test in %(seconds)g seconds. If it was loading, test it again.")
            raise TimedOut(message % {"seconds": settings.STEWARD_MODEL_TIMEOUT}, code="model_timeout")

    return ask(model, *request, cancellation=Cancellation(), listener=Listener(check_time), **options)


def _follows_schemas(model: ChatModel) -> bool:
    """Only the schema tells the answer, so a server that ignores it cannot pass."""
    from pydantic_ai import ModelRequest

    from agent.llm.structured import JsonFormat, json_object

    schema = {"type": "object", "properties": {"word": {"type": "string", "enum": ["pong"]}}, "required": ["word"]}
    messages = [ModelRequest.user_text_prompt("This is a connection test. Answer in JSON.")]
    try:
        reply = _ask_briefly(model, messages, [], output=JsonFormat("ping", schema, 50))
    except StewardError:
        return False
    return (json_object(reply) or {}).get("word") == "pong"


# The base URL is shown and audited, so it has no room for a password or a key.
_PLAIN_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?")


def key_to_keep(stored: ChatModel, changes: Mapping[str, Any]) -> str:
    """Return the key for a change that brings none. A stored key never follows its model to another address."""
    moved = any(changes.get(name, getattr(stored, name)) != getattr(stored, name) for name in ("provider", "base_url"))
    return "" if moved else stored.api_key


def _validate(model: ChatModel, stored: ChatModel | None) -> None:
    if model.base_url and not _PLAIN_URL.fullmatch(model.base_url):
        message = _("Give an address such as http://localhost:11434/v1, with no password or key in it.")
        raise ValidationError({"base_url": message})


def register_rules() -> None:
    curation.register(ChatModel, curation.Rule(validate=_validate))
