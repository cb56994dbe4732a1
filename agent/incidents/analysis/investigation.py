"""The agent's loop: it searches and reads within its limits, and gives a cause and edits that pass the self-check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Annotated, Any

import pydantic
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    SystemPromptPart,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    UserPromptPart,
)

from agent.incidents.analysis import prompt
from agent.incidents.analysis.prompt import Read, Reader, Search
from agent.incidents.code import repository
from agent.incidents.edits import apply_edits
from agent.incidents.intake import scrubbing
from agent.incidents.models import Incident
from agent.llm import budgets, tokens
from agent.llm.metering import ask_as, ask_for
from agent.llm.providers import context_size
from agent.llm.tokens import context_too_small, room_in
from agent.models import ChatModel
from agent.prompts.builder import OUTPUT_MOST, OUTPUT_SHARE, trimmed
from catalog.cancellation import Cancellation
from catalog.errors import Invalid, StewardError, TimedOut, Unavailable
from governance.workbench.jobs import Work

MAX_STEPS, MAX_SECONDS = 30, 120
LAST_CALL_SECONDS = 60  # for each call after the agent's own time: a last attempt, its retry, the judge
ROOM_MOST = 32_000  # tokens a request; each step sends them all again
CAUSE_CHARS, TARGET_CHARS = 2000, 200
SUBMIT = "submit_analysis"
# After these, the model may still conclude from what it has read.
CUT_SHORT = {"analysis_timeout", "context_too_small", "token_limit", "model_empty", "model_cut_off", "model_malformed"}


@dataclass
class Outcome:
    """What an analysis leaves on its incident. Filled step by step, so that a model that fails loses nothing."""

    cause: str = ""
    edits: list[dict[str, str]] = field(default_factory=list)
    diff: str = ""
    no_fix: str = ""
    judgement: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, str]] = field(default_factory=list)


class Deadline(Cancellation):
    """A time limit on model calls, which check their cancellation while they wait."""

    def __init__(self, job: Cancellation, seconds: float) -> None:
        super().__init__()
        self._job, self._end = job, monotonic() + seconds

    def check(self) -> None:
        self._job.check()
        if monotonic() > self._end:
            raise TimedOut(_("The time for this analysis is over."), code="analysis_timeout")


class Replacement(pydantic.BaseModel):
    path: str
    before: str
    after: str


class Analysis(pydantic.BaseModel):
    """Give the cause, and the edits that fix it."""

    cause: Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]
    edits: list[Replacement] = []


SHAPES: dict[str, type[Search | Read | Analysis]] = {"search_files": Search, "read_file": Read, SUBMIT: Analysis}
TOOLS = [
    ToolDefinition(name=name, description=schema.pop("description"), parameters_json_schema=schema, strict=False)
    for name, schema in ((name, shape.model_json_schema()) for name, shape in SHAPES.items())
]


class Investigation:
    def __init__(
        self,
        work: Work,
        model: ChatModel,
        tree: repository.Tree,
        incident: Incident,
        cases: Sequence[Mapping[str, str]],
        outcome: Outcome,
    ) -> None:
        self.work, self.model, self.reader = work, model, Reader(tree)
        self.room = min(room_in(context_size(model)), ROOM_MOST) - tokens.of_tools(TOOLS)
        briefing = prompt.briefing(incident, cases, self.reader, self.room)
        self.opening = ModelRequest([SystemPromptPart(prompt.instructions()), UserPromptPart(briefing)])
        self.free = self.room - tokens.of_messages([self.opening])
        self.deadline = Deadline(work.cancellation, MAX_SECONDS)
        self.outcome = outcome
        self.seen: list[str] = []  # outputs and the model's notes, for its last attempt
        self.refusal = ""  # of the first fix, which leaves one retry
        self.ended = False

    def run(self) -> None:
        if self.free < tokens.PART_OVERHEAD * 10:
            raise context_too_small(context_size(self.model))
        try:
            self._explore()
        except StewardError as error:
            if error.code not in CUT_SHORT:
                raise
        while not self.ended:
            self._conclude()

    def _explore(self) -> None:
        history: list[ModelMessage] = []
        spent = budgets.TurnTokens()
        while not self.ended and len(self.outcome.steps) < MAX_STEPS:
            self.deadline.check()
            self.work.progress(len(self.outcome.steps), MAX_STEPS)
            history = trimmed(history, self.free)
            if tokens.of_messages(history) > self.free:
                return
            response = ask_as(
                self.work.actor, self.model, [self.opening, *history], TOOLS, spent=spent, cancellation=self.deadline
            )
            if response.text:
                self.seen.append(f"You noted: {scrubbing.scrub(response.text)}")
            if not response.tool_calls:
                return
            budget = min(int(self.room * OUTPUT_SHARE), OUTPUT_MOST, self.free // len(response.tool_calls) * 2 // 3)
            outputs, submitted = [], False
            for call in response.tool_calls:
                # A second submission in one reply has not seen why the first was refused.
                skipped = self.ended or submitted or len(self.outcome.steps) >= MAX_STEPS
                output = "Not run." if skipped else self._output(call, budget)
                submitted = submitted or call.tool_name == SUBMIT
                outputs.append(ToolReturnPart(call.tool_name, output, call.tool_call_id))
            history += [response, ModelRequest(outputs)]

    def _output(self, call: ToolCallPart, budget: int) -> str:
        if call.tool_name not in SHAPES:
            self._record("unknown")
            return f"There is no such tool. Use {', '.join(SHAPES)}."
        try:
            given = SHAPES[call.tool_name].model_validate_json(call.args_as_json_str())
        except pydantic.ValidationError as error:
            self._record(call.tool_name)
            fault = error.errors()[0]
            return f"The arguments do not fit: {'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        if isinstance(given, Analysis):
            return self._submit(given)
        self.deadline.check()
        try:
            if isinstance(given, Search):
                self._record(call.tool_name, query=given.query)
                output = self.reader.search(given.query, budget)
            else:
                self._record(call.tool_name, path=given.path)
                output = self.reader.read(given.path, given.start_line, budget)
        except Invalid as error:
            return prompt.shortened(error.message, budget)
        self.seen.append(output)
        return output

    def _conclude(self) -> None:
        """One request with only the way to answer, and the newest of what was read."""
        closing = f"{self.refusal}\nThere are no more steps. Call {SUBMIT} now, with what you have."
        closing = prompt.shortened(closing, self.free // 2)
        notes = (prompt.shortened(text, self.free // 2) for text in dict.fromkeys(reversed(self.seen)))
        kept = tokens.leading(notes, self.free - tokens.count(closing) - tokens.PART_OVERHEAD * 3)
        messages = [self.opening, ModelRequest([UserPromptPart("\n\n".join([*reversed(kept), closing]))])]
        deadline = Deadline(self.work.cancellation, LAST_CALL_SECONDS)
        given = ask_for(self.work.actor, self.model, messages, Analysis, tool=SUBMIT, cancellation=deadline)
        if given is None:
            raise Unavailable(_("The model did not give its analysis in the form asked for."), code="no_analysis")
        self._submit(given)

    def _submit(self, given: Analysis) -> str:
        self._record(SUBMIT)
        self.outcome.cause = Truncator(scrubbing.scrub(given.cause)).chars(CAUSE_CHARS)
        edits = [edit.model_dump() for edit in given.edits]
        self.ended = True
        if not edits:
            self.outcome.no_fix = _("The model proposed no change to the code.")
            return ""
        try:
            apply_edits(self.reader.tree, edits)
        except Invalid as error:
            reason = Truncator(scrubbing.scrub(error.message)).chars(CAUSE_CHARS)
            self.outcome.no_fix = _("The proposed fix failed the self-check. %(reason)s") % {"reason": reason}
            self.ended = bool(self.refusal)
            self.refusal = f"The fix was refused: {reason} You have one more try."
            self.seen.append(f"You submitted: {scrubbing.scrub(tokens.compact(given.model_dump()))}")
            return self.refusal
        self.outcome.edits, self.outcome.no_fix = edits, ""
        return ""

    def _record(self, tool: str, **target: str) -> None:
        shown = {name: Truncator(scrubbing.scrub(text)).chars(TARGET_CHARS) for name, text in target.items()}
        self.outcome.steps.append({"tool": tool, **shown})
