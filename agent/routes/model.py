"""The model's tool loop, bounded in steps, time and tokens, with a checkpoint after every reply and every call.

An answer's confidence and caveats come from what happened, so the model's words cannot hide a failure.
"""

import re
import time
from collections import Counter
from collections.abc import Collection
from functools import cache, partial
from itertools import count

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import TypeAdapter
from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart

from agent.journal.writer import Journal
from agent.llm import budgets, metering
from agent.llm.failover import Failover
from agent.llm.metering import ask_one
from agent.llm.providers import context_size
from agent.llm.streaming import Listener
from agent.llm.text_calls import SqlBlocks
from agent.models import ChatModel, Reply, Result, ToolCall, Turn
from agent.page_context import read_context
from agent.prompts.builder import Prompt
from agent.prompts.disclosure import Disclosure
from agent.prompts.instructions import DECLINE, FIND_TOOLS, read_decline, stock_message
from agent.routes import cached
from agent.routes.cached import similar_questions
from agent.routes.calls import Call, run_call
from agent.routes.entities import account_for_targets
from agent.routes.trace_recorder import Recorder
from agent.tool_registry import SQL_TOOL, Findings, Output, Tool, ToolContext, tools_for, tools_giving
from agent.tools.selection import find_tools, tools_to_offer
from agent.verification import Facts
from agent.verification.output_filter import Screen, storable
from catalog.cancellation import Cancellation
from catalog.errors import Refused, StewardError, TimedOut
from catalog.info import derived
from governance.access import Access, access_of
from governance.access.clearance import may_send
from governance.actors import Actor
from governance.gateway import RevealingError, access_changed
from governance.gateway.placeholders import Placeholders
from governance.metrics.queries import MetricRunner


def answering_tools() -> set[str]:
    return tools_giving(Output.QUERY, Output.ANSWER)


def conclude(access: Access, journal: Journal, calls: Collection[ToolCall]) -> None:
    queries = [call for call in calls if call.tool in answering_tools() | tools_giving(Output.VALUES)]
    journal.show_deferred()
    if journal.looked_up and not journal.results and not journal.turn.declined:  # the values are the answer
        journal.result(journal.looked_up)
    succeeded = {call.tool for call in calls if not call.error_code}
    # A failure before the last query was open to repair. A look at a column's values repairs nothing.
    answers = [call for call in queries if call.tool in answering_tools()] or queries
    if any(call.error_code for call in queries if call.step >= answers[-1].step):
        journal.doubt(_("A query failed, so this answer may be incomplete."))
    if any(last.sql and last.rows == [[None] * len(last.columns)] for last in journal.results[-1:]):
        journal.doubt(_("The query found no rows."))
    if journal.turn.withheld_sentences:
        journal.doubt(_("Some text was withheld, because its figures could not be traced to the data."))
    searched, read = (succeeded & tools_giving(output) for output in (Output.DOCUMENT_HITS, Output.DOCUMENT))
    if searched and not read and not journal.results:
        journal.doubt(_("This answer is not based on any page of the documents."))

    about_data = queries or journal.results or not calls
    if about_data and account_for_targets(access, journal):
        cached.remember(access, journal, calls)
    answered = (journal.results or succeeded) and not journal.turn.declined
    confidence = Turn.Confidence.MEDIUM if answered else Turn.Confidence.LOW
    journal.conclude(confidence, suggestions=similar_questions(access, journal.turn))


CALLS_PER_STEP = 10
SAME_FAILURES = 2  # a weak model would go on sending it until the steps ran out
TASK_CHARS = 500
AVOID_REPEATS = "Unless that is meant, query again: aggregate before joining, or filter with EXISTS."
_ABOUT_SQL = re.compile(r"(?<![a-z])sql(?![a-z])|\b(an?|the|this|that|my) (\w+ )?query\b|쿼리|질의문", re.I)
_FOR_DATA = re.compile(r"^\W*(please )?(run|execute|how many|how much)\b|실행\s?해|돌려\s?(줘|주|봐)", re.I)


def _wants_sql(turn: Turn) -> bool:
    """Whether SQL in a reply is what the user asked for, rather than a query that the model failed to run."""
    return bool(turn.context.get("sql") or _ABOUT_SQL.search(turn.message)) and not _FOR_DATA.search(turn.message)


@cache
def _responses() -> TypeAdapter[ModelResponse]:
    return TypeAdapter(ModelResponse)


class Conversation:
    def __init__(
        self, actor: Actor, access: Access, journal: Journal, model: ChatModel, cancellation: Cancellation
    ) -> None:
        self.actor, self.access, self.journal = actor, access, journal
        self.model, self.cancellation = model, cancellation  # its ceiling holds, whichever model answers
        self.failover, self.answering = Failover(actor, model), model
        self.turn = journal.turn
        self.deadline = time.monotonic() + settings.STEWARD_TURN_TIMEOUT
        self.tokens = budgets.TurnTokens(self.turn.tokens)
        self.disclosure = Disclosure(model.ceiling, Placeholders(str(self.turn.thread_id)))
        self.context_size = context_size(model)
        self.runner = MetricRunner(actor, access, cancellation)
        self.useful = [tool for tool in tools_for(actor) if tool.for_models and tool.useful(access)]
        self.prompt = Prompt(self.turn, self.runner, self._tools(), self.context_size, self.disclosure)
        self.facts = Facts(timezone.localdate(self.turn.created_at), _value_names(access), access.sources)
        self.facts.add(self.turn.message)
        self.replies: list[Reply] = []
        self.calls: dict[str, ToolCall] = {}
        self.ran: list[str] = []  # the model's queries that gave a result
        self.recorder = Recorder(journal, self.prompt, model, resumed=self.turn.route == Turn.Route.MODEL)
        if self.turn.route == Turn.Route.MODEL:
            self._resume()
        journal.set(route=Turn.Route.MODEL)
        self._note_prompt()

    def run(self) -> None:
        steps: list[ModelMessage] = []
        failed = Counter[str]()
        for step in count():
            stored = self.replies[step] if step < len(self.replies) else None
            response = _responses().validate_json(stored.message) if stored else self._ask(step, steps)
            if not response.tool_calls:
                break
            calls = _calls(step, response)
            outputs = [
                ToolReturnPart(part.tool_name, self._output(call), part.tool_call_id)
                for part, call in zip(response.tool_calls, calls, strict=True)
                if call.tool != DECLINE.name
            ]
            if decline := next((call for call in calls if call.tool == DECLINE.name), None):
                self._decline(decline, said=response.text or "")
                break
            steps += [response, ModelRequest(outputs)]
            failed.update(f"{each.tool} {sorted(each.shown_arguments.items())}" for each in calls if self._failed(each))
            if max(failed.values(), default=0) >= SAME_FAILURES and all(map(self._failed, calls)):
                message = _("The model repeated a query that had failed. Try putting the question another way.")
                raise StewardError(message, code="step_limit")
        conclude(self.access, self.journal, self.calls.values())

    def _failed(self, call: Call) -> bool:
        """An outage or a time limit may pass, so the model may try again."""
        code = self.calls[call.id].error_code if call.id in self.calls else ""
        return call.tool in answering_tools() and bool(code) and not re.search("^source_|timeout", code)

    def _tools(self) -> list[Tool]:
        earlier = Turn.objects.filter(thread=self.turn.thread_id, route=Turn.Route.MODEL).exclude(pk=self.turn.pk)
        previous = earlier.values_list("tools", flat=True).last() if self.turn.follows else None
        page = read_context(self.access, self.turn.context).name
        return tools_to_offer(
            self.useful, self.access, self.turn.message, previous or [], source=self.turn.source, page=page
        )

    def _find_tools(self, call: Call) -> str:
        found = find_tools(self.useful, str(call.shown_arguments.get("task", ""))[:TASK_CHARS])
        names = self.prompt.offer(found or find_tools(self.useful, self.turn.message))
        self.journal.set(tools=[tool.name for tool in self.prompt.tools])
        return f"You can now call: {', '.join(names)}." if names else "No tool fits. Try other words, or decline."

    def _note_prompt(self) -> None:
        prompt = self.prompt
        self.facts.add(*prompt.facts)
        self.journal.set(tools=[tool.name for tool in prompt.tools], level=max(self.turn.level, prompt.level))
        self.journal.depend_on(prompt.fingerprint)
        self.journal.cite(*prompt.evidence.citations)

    def _resume(self) -> None:
        if self.turn.fingerprint and not may_send(self.model.ceiling, self.turn.level):
            raise Refused(_("The model changed while this was being answered. Ask again."), code="model_changed")
        self.replies = list(self.turn.replies.all())
        self.journal.results += self.turn.results.all()
        if not self.journal.results:  # values that were looked up are not stored, and may be the answer
            self.turn.tool_calls.filter(tool__in={SQL_TOOL, *tools_giving(Output.VALUES)}, error_code="").delete()
        self.calls = {done.call: done for done in self.turn.tool_calls.all()}
        for result in self.journal.results:  # so that the placeholders in its outputs are known again
            self.disclosure.result(result, self.prompt.output_budget)
        self.facts.add(*self.journal.results, *(done.quotable for done in self.calls.values()))
        self.journal.take_back_text()

    def _ask(self, step: int, steps: list[ModelMessage]) -> ModelResponse:
        if step >= settings.STEWARD_TURN_STEPS:
            message = _("The model did not reach an answer in %(limit)d steps. Try a narrower question.")
            raise StewardError(message % {"limit": settings.STEWARD_TURN_STEPS}, code="step_limit")
        if step:
            self._check_access()
        try:
            response = self.failover.run(partial(self._request, step, steps))
        except StewardError as error:
            self.journal.show_deferred()
            if error.code != "model_empty" or not (self.journal.results or self.journal.looked_up):
                raise
            if not self.turn.text:
                self.journal.text(_("Here is the result."))
            return ModelResponse([])
        finally:
            self.journal.set(tokens=self.tokens.spent)
        if len(response.tool_calls) > CALLS_PER_STEP:
            message = _("The model asked for more than %(limit)d tools at once. Try a narrower question.")
            raise StewardError(message % {"limit": CALLS_PER_STEP}, code="step_limit")
        if response.tool_calls:  # a last reply needs no checkpoint: it is stored as the turn's end
            for call in _calls(step, response):
                if call.tool not in (DECLINE.name, FIND_TOOLS.name):
                    call.announce(self.journal)
            message = _responses().dump_json(response).decode()
            self.journal.checkpoint(Reply(turn=self.turn, step=step, message=message).save)
        return response

    def _request(self, step: int, steps: list[ModelMessage], model: ChatModel) -> ModelResponse:
        if model is not self.answering:
            self._hand_over(model)
        if self.context_size < context_size(self.model):
            steps = metering.shortened(steps, self.prompt.output_budget)
        messages = self.prompt.messages(steps, mark_cache=model.provider == ChatModel.Provider.ANTHROPIC)
        with self.recorder.request(step, self.tokens):
            return self._stream(messages)

    def _hand_over(self, model: ChatModel) -> None:
        self.journal.take_back_text()
        self._check_access()
        size = min(context_size(model), context_size(self.model))
        if size != self.context_size:
            self.prompt = Prompt(self.turn, self.runner, self._tools(), size, self.disclosure)
            self._note_prompt()
        self.answering, self.context_size = model, size
        self.journal.set(tokens=self.tokens.spent)
        self.journal.save()  # and with it the trace so far, which the next recorder reads
        self.recorder = Recorder(self.journal, self.prompt, model, resumed=True)

    def _stream(self, messages: list[ModelMessage]) -> ModelResponse:
        self._check_time()
        screen = self._screen()

        def on_text(text: str, last: bool) -> None:
            released = screen.feed(text, last=last)
            self.journal.text(released)
            if not last:
                self._check_time()
                if released:
                    self.journal.save()

        def on_reset() -> None:
            nonlocal screen
            self.journal.take_back_text()
            self.journal.save()
            screen = self._screen()

        response = ask_one(
            self.actor,
            self.answering,
            messages,
            self.prompt.tools,
            spent=self.tokens,
            cancellation=self.cancellation,
            listener=Listener(on_text, on_reset),
            sql=None if _wants_sql(self.turn) else SqlBlocks(SQL_TOOL, self.ran),
        )
        self._note_screened(screen)
        return response

    def _decline(self, call: Call, *, said: str) -> None:
        """`said` is the text that came with the call, and has been shown."""
        reason, message = read_decline(call.shown_arguments)
        self.journal.set(declined=reason)
        if not said.strip() or message not in said:
            screen = self._screen()
            self.journal.text(screen.feed(message or stock_message(reason), last=True))
            self._note_screened(screen)

    def _screen(self) -> Screen:
        return Screen(self.disclosure.placeholders, self.facts, after_text=bool(self.turn.text))

    def _note_screened(self, screen: Screen) -> None:
        recap = f"{self.turn.recap}\n\n{screen.passed}".strip()
        self.journal.set(recap=recap, withheld_sentences=self.turn.withheld_sentences + screen.withheld)

    def _output(self, call: Call) -> str:
        if call.tool == FIND_TOOLS.name:
            return self._find_tools(call)
        if call.id not in self.calls:
            self._check_time()
            context = ToolContext(
                self.actor,
                self._check_access(),
                self.turn.source,
                self.cancellation,
                self.disclosure.placeholders,
                self.model.ceiling,
                question="" if self.turn.follows else self.turn.message,
                tokens=self.tokens,
            )
            known = len(self.journal.results)
            with self.recorder.call(call.id, call.tool):
                self.calls[call.id] = run_call(context, self.journal, call, self._describe)
            self.journal.set(tokens=self.tokens.spent)
            self.facts.add(*self.journal.results[known:], self.calls[call.id].quotable)
        if call.tool == SQL_TOOL and not self.calls[call.id].error_code:
            self.ran.append(str(call.shown_arguments["sql"]))
        return str(self.calls[call.id].output)

    def _describe(self, outcome: object) -> str:
        self.recorder.told(outcome)
        if isinstance(outcome, Findings):
            self.journal.set(level=max(self.turn.level, outcome.level))
            outcome = outcome.value
        elif isinstance(outcome, Result | RevealingError):
            if self.disclosure.allows(outcome.level):
                self.journal.set(level=max(self.turn.level, outcome.level))
            elif outcome in self.journal.results:
                self.journal.caveats(_("The model was not shown this result's values, so rely on the table."))
        if isinstance(outcome, StewardError):
            return self.disclosure.error(outcome)
        if isinstance(outcome, Result):
            if outcome not in self.journal.results:  # a look-up
                self.facts.add(outcome)
            told = self.disclosure.result(outcome, self.prompt.output_budget)
            caveat = self.disclosure.placeholders.hide(self.journal.repeats_in(outcome))
            return f"{told}\n{caveat} {AVOID_REPEATS}" if caveat else told
        return self.disclosure.value(outcome, self.prompt.output_budget)

    def _check_access(self) -> Access:
        access = access_of(self.actor)
        if not access.matches(self.turn.fingerprint):
            raise access_changed()
        return access

    def _check_time(self) -> None:
        self.cancellation.check()
        if time.monotonic() > self.deadline:
            message = _("No answer was reached in %(seconds)g seconds. Try a narrower question.")
            raise TimedOut(message % {"seconds": settings.STEWARD_TURN_TIMEOUT}, code="turn_timeout")


@derived(maxsize=64)
def _value_names(access: Access) -> dict[str, tuple[str, ...]]:
    dimensions = (dimension for source in access.sources.values() for dimension in source.dimensions)
    return {value: names for dimension in dimensions for value, names in dimension.values.items()}


def _calls(step: int, response: ModelResponse) -> list[Call]:
    return [
        Call(f"{step}.{position}", storable(part.tool_name)[:100], part.args or {})
        for position, part in enumerate(response.tool_calls)
    ]
