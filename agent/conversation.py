"""The model's tool loop, bounded in steps, time and tokens, with a checkpoint after every reply and every call."""

import time
from functools import cache
from itertools import count

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic import TypeAdapter
from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart

from agent.calls import Call, run_call
from agent.journal import Journal
from agent.llm.providers import context_size
from agent.llm.streaming import ask
from agent.models import ChatModel, Result, ToolCall, Turn
from agent.prompts import tokens
from agent.prompts.builder import Prompt, size
from agent.prompts.outputs import describe_result, describe_value
from agent.screen import Screen, storable
from agent.tools.registry import ToolContext, tools_for
from catalog.cancellation import Cancellation
from catalog.errors import Refused, StewardError, TimedOut
from governance.access import Access, access_of
from governance.actors import Actor

CALLS_PER_STEP = 10
QUERY_TOOLS = ("run_select_query", "query_metric")


@cache
def _responses() -> TypeAdapter[ModelResponse]:
    return TypeAdapter(ModelResponse)


class Conversation:
    def __init__(
        self, actor: Actor, access: Access, journal: Journal, model: ChatModel, cancellation: Cancellation
    ) -> None:
        self.actor, self.access, self.journal, self.model = actor, access, journal, model
        self.turn = journal.turn
        self.cancellation = cancellation
        self.deadline = time.monotonic() + settings.STEWARD_TURN_TIMEOUT
        self.tokens = 0
        resumed = self.turn.route == Turn.Route.MODEL
        self.replies = list(self.turn.replies.all()) if resumed else []
        self.calls = {(call.step, call.position): call for call in self.turn.tool_calls.all()} if resumed else {}
        journal.set(route=Turn.Route.MODEL)
        self.prompt = Prompt(self.turn, access, tools_for(actor), context_size(model))

    def run(self) -> None:
        self.journal.depend_on(self.prompt.fingerprint)
        self._drop_unfinished_text()
        steps: list[ModelMessage] = []
        for step in count():
            if step < len(self.replies):
                response = _responses().validate_json(self.replies[step].message)
                self.tokens += self.replies[step].tokens
            else:
                response = self._ask(step, steps)
            if not response.tool_calls:
                break
            outputs = [
                ToolReturnPart(part.tool_name, self._output(call), part.tool_call_id)
                for part, call in zip(response.tool_calls, _calls(step, response), strict=True)
            ]
            steps += [response, ModelRequest(outputs)]
        self._finish()

    def _drop_unfinished_text(self) -> None:
        """An attempt that died mid-reply has shown text that the model will not write the same way again."""
        kept = self.turn.text[: self.replies[-1].text_end if self.replies else 0]
        if kept != self.turn.text:
            self.journal.set(text=kept)
            self.journal.event("reset", text=kept)

    def _ask(self, step: int, steps: list[ModelMessage]) -> ModelResponse:
        if step >= settings.STEWARD_TURN_STEPS:
            message = _("The model did not reach an answer in %(limit)d steps. Try a narrower question.")
            raise StewardError(message % {"limit": settings.STEWARD_TURN_STEPS}, code="step_limit")
        if step:
            self._check_access()
        messages = self.prompt.messages(steps)
        sent = self.prompt.tokens_of(messages)
        written = 0
        self._check_limits(sent)
        screen = Screen(after_text=bool(self.turn.text))

        def on_text(text: str, last: bool) -> None:
            nonlocal written
            written += tokens.count(text) if text else 0
            released = screen.feed(text, last=last)
            self.journal.text(released)
            if not last:
                self._check_limits(sent + written)
                if released:
                    self.journal.save()

        response = ask(self.model, messages, self.prompt.tools, cancellation=self.cancellation, on_text=on_text)
        if len(response.tool_calls) > CALLS_PER_STEP:
            message = _("The model asked for more than %(limit)d tools at once. Try a narrower question.")
            raise StewardError(message % {"limit": CALLS_PER_STEP}, code="step_limit")
        spent = response.usage.total_tokens or sent + size([response])
        self.tokens += spent
        self.journal.set(tokens=self.tokens)
        if response.tool_calls:  # a last reply needs no checkpoint: it is stored as the turn's end
            for call in _calls(step, response):
                call.announce(self.journal)
            with self.journal.saving():
                message = _responses().dump_json(response).decode()
                self.turn.replies.create(step=step, message=message, tokens=spent, text_end=len(self.turn.text))
        return response

    def _output(self, call: Call) -> str:
        key = (call.step, call.position)
        if key not in self.calls:
            self._check_limits(0)
            context = ToolContext(self.actor, self._check_access(), self.turn.source, self.cancellation)
            self.calls[key] = run_call(context, self.journal, call, self._describe)
        return str(self.calls[key].output)

    def _describe(self, value: object) -> str:
        budget = self.prompt.output_budget
        return describe_result(value, budget) if isinstance(value, Result) else describe_value(value, budget)

    def _check_access(self) -> Access:
        access = access_of(self.actor)
        if not access.matches(self.turn.fingerprint):
            raise Refused(_("Your access changed while this was being answered. Ask again."), code="access_changed")
        return access

    def _check_limits(self, pending_tokens: int) -> None:
        self.cancellation.check()
        if time.monotonic() > self.deadline:
            message = _("No answer was reached in %(seconds)g seconds. Try a narrower question.")
            raise TimedOut(message % {"seconds": settings.STEWARD_TURN_TIMEOUT}, code="turn_timeout")
        if self.tokens + pending_tokens > settings.STEWARD_TURN_TOKENS:
            message = _("No answer was reached within %(limit)d tokens. Try a narrower question.")
            raise StewardError(message % {"limit": settings.STEWARD_TURN_TOKENS}, code="token_limit")

    def _finish(self) -> None:
        """Confidence and caveats come from what happened, so the model's words cannot hide a failure."""
        queries: list[ToolCall] = [call for call in self.calls.values() if call.tool in QUERY_TOOLS]
        caveats = list(self.turn.caveats)
        if queries and queries[-1].error_code:
            caveats.append(_("The last query failed, so this answer may be incomplete."))
        backed = bool(queries) and not queries[-1].error_code
        confidence = Turn.Confidence.MEDIUM if backed else Turn.Confidence.LOW
        self.journal.finish(Turn.Status.DONE, confidence=confidence, caveats=caveats)


def _calls(step: int, response: ModelResponse) -> list[Call]:
    return [
        Call(step, position, storable(part.tool_name)[:100], part.args or {})
        for position, part in enumerate(response.tool_calls)
    ]
