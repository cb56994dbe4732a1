"""A tool that the user runs from the "/" menu, or that an MCP client calls, with no model of ours between.

An MCP client is told what a model would be, with links to where its user sees the rest.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from django.conf import settings

from agent.journal.writer import Journal
from agent.llm import tokens
from agent.models import McpCall, Result, ToolCall, Turn
from agent.prompts.disclosure import Disclosure
from agent.routes.calls import Call, run_call
from agent.tool_registry import Findings, Plan, ToolContext
from agent.tools.listings import listing
from catalog.errors import StewardError
from catalog.fields import Level
from governance.access.clearance import ceiling_named, may_send
from governance.actors import EntryPoint
from governance.gateway import QueryResult
from governance.gateway.placeholders import Placeholders
from governance.runtime.links import Link

OUTPUT_TOKENS = 8000
RECALLED_CALLS = 200  # a placeholder works for so many of its token's calls after the last that gave it
ABOVE_CEILING = "The output is withheld from you by policy. The user sees it at {link}"
_DIGEST = re.compile(r"_A[0-9A-F]{9}")  # how a placeholder ends


def ceiling() -> Level:
    return ceiling_named(settings.STEWARD_MCP_CEILING)


def disclosure_for(token_id: int | None) -> Disclosure:
    return Disclosure(ceiling(), Placeholders(f"mcp:{token_id}"))


def thread_link(site: str, turn: Turn) -> str:
    return site + Link.CHAT.to(turn.thread_id)


class McpResponder:
    """Describes the outcome of one turn's call to an MCP client. Run the tool with its `context`."""

    def __init__(self, context: ToolContext, journal: Journal) -> None:
        self._journal, self._call = journal, McpCall.objects.get(turn=journal.turn)
        self._disclosure = disclosure_for(self._call.token_id)
        self._link = thread_link(self._call.site, journal.turn)
        self._notes: list[str] | None = None
        self.context = replace(context, placeholders=self._disclosure.placeholders, ceiling=self._disclosure.ceiling)
        if wanted := set(_DIGEST.findall(tokens.compact(journal.turn.command["arguments"]))):
            self._recall(wanted)

    def _recall(self, wanted: set[str]) -> None:
        """Hiding a stored result again finds its placeholders, so no process needs to remember them."""
        calls = McpCall.objects.filter(token=self._call.token_id, user=self._call.user_id, turn__isnull=False)
        turns = list(calls.order_by("-pk").values_list("turn", flat=True)[:RECALLED_CALLS])
        for done in ToolCall.objects.filter(turn__in=turns, error_code="").select_related("turn").reverse():
            if any(digest in done.output for digest in wanted) and self.context.access.matches(done.turn.fingerprint):
                self._journal.depend_on(done.turn.fingerprint)
                for result in done.turn.results.exclude(sql=""):
                    wanted -= set(_DIGEST.findall(self._disclosure.result(result, OUTPUT_TOKENS)))

    def describe(self, outcome: object) -> str:
        if isinstance(outcome, Findings):
            return self._findings(outcome)
        if isinstance(outcome, StewardError):
            return self._disclosure.error(outcome)
        if isinstance(outcome, Result):
            return self._table(outcome)
        if isinstance(outcome, Plan):
            outcome = {"changed": False, "steps": outcome.steps, "link": self._call.site + outcome.link}
        return "" if outcome is None else self._disclosure.value(outcome, OUTPUT_TOKENS)

    def _findings(self, findings: Findings) -> str:
        """Without their doubts, which are written for the user, and may quote an engine."""
        self._notes = [note for result in findings.results for note in self._journal.caveats_of(result)]
        if not may_send(self._disclosure.ceiling, findings.level):
            return ABOVE_CEILING.format(link=self._link)
        said = self.describe(findings.value)
        return "\n".join([said, *self._caveats(note for note in findings.caveats if note not in said)])

    def _table(self, result: Result) -> str:
        caveats = self._caveats(self._journal.turn.caveats if self._notes is None else self._notes)
        if not self._disclosure.allows(result.level):
            caveats = []  # one can quote a stored value, such as the day on which the data ends
        told = self._disclosure.result(result, OUTPUT_TOKENS)
        return "\n".join([told, *caveats, f"The user sees the table at {self._link}"])

    def _caveats(self, notes: Iterable[str]) -> list[str]:
        return [f"Caveat: {self._disclosure.placeholders.hide(note)}" for note in dict.fromkeys(notes)]


def run_command(context: ToolContext, journal: Journal) -> None:
    turn = journal.turn
    call = Call("0.0", turn.command["tool"], turn.command["arguments"])
    # A client is answered when its card opens. What follows is for the user who confirmed.
    responder = McpResponder(context, journal) if turn.door == EntryPoint.MCP and not turn.actions.exists() else None
    context = responder.context if responder else context

    def show(outcome: object) -> str:
        value = outcome.value if isinstance(outcome, Findings) else outcome
        if isinstance(value, list | dict):
            quoted = outcome.fingerprint if isinstance(outcome, Findings) else {}
            journal.result(_table(context, value if isinstance(value, list) else [value], quoted))
        if isinstance(outcome, Findings) and outcome.reading:
            journal.set(reading=outcome.reading)
        if responder:
            return responder.describe(outcome)
        return outcome.message if isinstance(outcome, StewardError) else ""

    if turn.last_seq == 1:
        call.announce(journal)
    done = turn.tool_calls.first() or run_call(context, journal, call, show)
    if done.error_code:
        raise StewardError(done.output, code=done.error_code)
    journal.finish(Turn.Status.DONE, confidence=Turn.Confidence.HIGH)


def _table(context: ToolContext, items: list[Mapping[str, Any]], quoted: Mapping[str, str]) -> QueryResult:
    names = list(dict.fromkeys(name for item in items for name in item))
    rows = [[item.get(name) for name in names] for item in items]
    fingerprint = {**context.access.catalog_fingerprint, **quoted}
    return listing(context, names, rows, levels=[Level.RESTRICTED], fingerprint=fingerprint)
