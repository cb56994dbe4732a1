"""Takes out of someone else's trace all that is, or could quote, their data or what the reviewer may not see."""

import re
from typing import Any

from django.utils.translation import gettext as _

from agent.inbox.constants import withheld_words
from agent.inbox.inner import InnerPrompt
from agent.inbox.masking import Mask
from agent.inbox.sight import Sight
from agent.models import Turn
from agent.models.traces import Trace
from agent.prompts.evidence import Part
from agent.prompts.schema import VALUES
from agent.tools.registry import TOOLS
from catalog.info import SourceInfo
from governance.pii.detector import redact
from governance.quoting import GAP, Reader, without

Json = dict[str, Any]

# Nothing is passed on unless it is listed here or rewritten below.
KEPT = (
    *("turn_id", "asker", "follows", "created_at", "status", "route", "model", "seconds", "tokens"),
    *("helpful", "reason", "tools", "confidence", "checks"),
)
_OWN_WORDS = re.compile(r"model_\w+|step_limit|turn_timeout|context_too_small|interrupted|internal_error|no_worker")
_VALUES = re.compile(rf"(?m)(?<={VALUES} ).*$")


def for_reviewer(sight: Sight, turn: Turn, trace: Trace, whole: Json) -> Json:
    values = withheld_words(Reader(sight.actor), [turn.pk])[turn.pk]
    question = without(values, redact(turn.message))
    parts = [_part(sight, part) for part in trace.system]
    hidden = [part["text"] for part, text in zip(trace.system, parts, strict=True) if text != part["text"]]
    mask = Mask(sight, question, parts, hidden, values)
    catalog = sight.catalog.sources
    home = catalog.get(turn.source) or next((s for s in catalog.values() if s.id in turn.concern.source_ids), None)
    if home and turn.route == Turn.Route.CERTIFIED and home.id in sight.sources:
        mask.trust_definitions(home)

    blind = {each["step"]: each["blind"] for each in trace.steps if "step" in each}
    plain = {each["call"] for each in trace.steps if each.get("plain")}
    steps = []
    for step in whole["steps"]:
        unseeing = blind.get(step["step"], False)
        calls = [
            _call(mask, call, catalog.get(str(call["arguments"].get("source")), home), unseeing, call["call"] in plain)
            | {"prompts": _inner(sight, mask, trace.prompts_of(call["call"])) if unseeing else []}
            for call in step["calls"]
        ]
        steps.append(step | {"calls": calls})
    # A certified answer that opens its thread is made of the question and the definitions alone.
    alone = turn.route == Turn.Route.CERTIFIED and not turn.follows
    queries = [
        {"source": each["source"], "sql": mask.sql(each["sql"], source, blind=alone)}
        for each in whole["queries"]
        if (source := catalog.get(each["source"])) and source.id in sight.sources
    ]
    if (error := whole["error"]) and not _OWN_WORDS.fullmatch(error["code"]):
        error = error | {"message": mask.error(error["message"], blind=False)}
    plan = whole["plan"] | {"unmatched": [mask.text(name, blind=False) for name in whole["plan"]["unmatched"]]}
    return {name: whole[name] for name in KEPT} | {
        "own": False,
        "notice": _(
            "This is someone else's turn. Its rows, its answer, its earlier turns and whatever could quote them are "
            "left out, or shown as “…”. Run the SQL to see what it gives under your own grants."
        ),
        "question": question,
        "comment": without(values, whole["comment"]),
        "plan": plan if set(trace.plan.get("sources", ())) <= sight.sources.keys() else None,
        "retrieved": [found for found in trace.retrieved if sight.sees([found["need"]])],
        "prompt": _prompt(parts, question, trace, turn),
        "steps": steps,
        "queries": queries,
        "error": error,
        "text": "",
    }


def _part(sight: Sight, part: Part) -> str:
    if not sight.sees(part["needs"], part["level"]):
        return GAP
    return _VALUES.sub(GAP, part["text"]) if part["table"] and not sight.sees_values(part["table"]) else part["text"]


def _prompt(parts: list[str], question: str, trace: Trace, turn: Turn) -> list[Json]:
    if not parts:
        return []
    earlier = [{"role": "user", "text": GAP}] if trace.history else []
    page = f"\n\nPage context: {GAP}" if turn.context else ""
    return [_system(parts), *earlier, {"role": "user", "text": question + page}]


def _inner(sight: Sight, mask: Mask, prompts: list[InnerPrompt]) -> list[list[Json]]:
    """For a blind step only, or what was retrieved could follow from data. A repair's question quotes an error."""
    return [
        [
            _system([_part(sight, part) for part in sent["system"]]),
            {"role": "user", "text": mask.error(sent["question"], blind=False)},
        ]
        for sent in prompts
    ]


def _system(parts: list[str]) -> Json:
    return {"role": "system", "text": re.sub(rf"(?:\n\n{GAP})+", f"\n\n{GAP}", "\n\n".join(parts))}


def _call(mask: Mask, call: Json, source: SourceInfo | None, blind: bool, plain: bool) -> Json:
    tool = TOOLS.get(call["tool"])  # a model can write anything as a tool's name, or an argument's
    arguments = {
        name: mask.sql(str(value), source, blind=blind) if name == "sql" else mask.value(value, blind=blind)
        for name, value in call["arguments"].items()
        if tool and name in tool.schema["properties"]
    }
    error = call["error"]
    return {
        "call": call["call"],
        "tool": tool.name if tool else GAP,
        "arguments": arguments,
        "seconds": call["seconds"],
        "error": error and error | {"message": mask.error(error["message"], blind=blind and plain)},
        "output": "",
    }
