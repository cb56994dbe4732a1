"""Which model answers, and whether it works."""

from django.conf import settings
from django.utils.translation import gettext as _

from agent.models import ChatModel
from catalog.cancellation import Cancellation
from catalog.errors import StewardError, Unavailable
from catalog.fields import Level
from governance import audit
from governance.actors import Actor, require_role
from governance.models import Role


def active_model() -> ChatModel | None:
    """Return the first enabled model from admin, or else an unsaved one made from the environment."""
    if model := ChatModel.objects.filter(enabled=True).first():
        return model
    if not settings.STEWARD_MODEL:
        return None
    provider, _colon, name = settings.STEWARD_MODEL.partition(":")
    return ChatModel(
        provider=provider,
        name=name,
        base_url=settings.STEWARD_MODEL_URL,
        context_tokens=settings.STEWARD_MODEL_CONTEXT,
        ceiling=Level.__members__.get(settings.STEWARD_MODEL_CEILING.upper(), Level.PUBLIC),  # a typo opens nothing
    )


def check_model(actor: Actor, model: ChatModel) -> str:
    """Ask the model to call a tool, as every answer will need it to. Return a sentence that says it did."""
    # Imported here, as wherever a model is used: it takes a second that an installation without one need not spend.
    from pydantic_ai import ModelRequest, ToolDefinition

    from agent.llm.streaming import ask

    require_role(actor, Role.ADMIN)
    ping = ToolDefinition(name="ping", description="Confirms that tools work.")
    messages = [ModelRequest.user_text_prompt("This is a connection test. Call the ping tool.")]
    try:
        if not ask(model, messages, [ping], cancellation=Cancellation()).tool_calls:
            message = _("The model answered, but did not call the test tool. Steward needs a model that can use tools.")
            raise Unavailable(message, code="model_without_tools")
    except StewardError as error:
        audit.record(actor, audit.Event.MODEL_TESTED, model, ok=False, code=error.code)
        error.audited = True
        raise
    audit.record(actor, audit.Event.MODEL_TESTED, model, ok=True)
    return _("%(model)s answered, and can use tools.") % {"model": model}
