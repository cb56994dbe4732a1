"""Removes from someone else's trace their data, text that could quote it, and what the reviewer may not see.

A model that has seen data can copy it anywhere: into a constant, an alias, a comment, an argument. So only the words
that are known to come from elsewhere are kept. If the model saw no data, only hidden names are removed.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _
from sqlglot import exp

from agent.feedback.permissions import ReviewerAccess, withheld_words
from agent.models import Turn
from agent.models.traces import Trace
from agent.prompts.builder import ERROR_WORDS
from agent.prompts.evidence import InnerPrompt, Part, transcript
from agent.prompts.schema import VALUES
from agent.tool_registry import TOOLS
from catalog.engines import dialect_of
from catalog.errors import StewardError
from catalog.info import SourceInfo
from catalog.sql.tokens import Edit, Token, splice, tokenize
from fewshot.examples import analysis
from governance.access.quoting import GAP, Redactor, name_words, sql_words, without, words_of
from governance.guard.statement import parse
from governance.pii.detector import redact

_WORD = re.compile(r"[^\W_]+")
_FORMAT = re.compile(r"(?:%[a-z]|Y{4}|MM|DD|[-/:.,% ])*|(?:start of )?(?:day|week|month|quarter|year)|now", re.I)
_SMALL = re.compile(r"\d\d?|1000?")
_DATE = re.compile(r"(?:19|20)\d\d(?:-?\d\d){0,2}(?:[ T][\d:]+)?")
_SQL_WORDS = frozenset(
    """amount average count current day first following hour last minute month name nulls number preceding quarter rank
    row share total unbounded value week year""".split()  # noqa: SIM905
)


class Mask:
    def __init__(
        self, reviewer: ReviewerAccess, question: str, shown: Iterable[str], hidden: Iterable[str], values: set[str]
    ) -> None:
        """`shown` and `hidden` are the parts of the prompt that the reviewer may see, and may not.

        `values` are words that are withheld wherever they come from.
        """
        self._values = values
        self._question = question.casefold()
        self._asked = words_of(question)
        self._names = set().union(*map(name_words, [*reviewer.sources.values(), *reviewer.access.sources.values()]))
        unseen = words_of(*hidden).union(*map(name_words, reviewer.catalog.sources.values()))
        self._hidden = unseen - self._names - self._asked - words_of(*shown) - _SQL_WORDS
        self._written: set[str] = set()  # the tokens of SQL that was written blind
        self._aliases: dict[str, str] = {}
        self._dates = False

    def trust_definitions(self, source: SourceInfo) -> None:
        """For certified SQL, which is made of the source's definitions and of dates."""
        texts = [text for metric in source.all_metrics for text in (metric.name, metric.definition)]
        self._asked |= words_of(*texts, *(text for each in source.dimensions for text in (each.name, each.expression)))
        self._dates = True

    def sql(self, sql: str, source: SourceInfo | None, *, blind: bool) -> str:
        """Without its comments. Names that are withheld are replaced consistently, so that it can still run."""
        if source is None:
            return self.text(sql, blind=blind)
        try:
            text, tokens = tokenize(sql, dialect_of(source))
        except StewardError:
            return self.text(sql, blind=blind)
        shapes, edits = _shapes(sql, source), []
        for token in tokens:
            if token.kind == "symbol" or token.start in shapes or token.text in self._written:
                continue
            if not self._keeps(token, source, blind=blind):
                edits.append(Edit(token.start, token.end, self._stand_in(token)))
            elif blind:
                self._written.add(token.text)
        return redact(splice(text, edits)).strip()

    def text(self, text: str, *, blind: bool) -> str:
        return _WORD.sub(lambda word: word[0] if self._known(word[0].casefold(), blind=blind) else GAP, redact(text))

    def error(self, text: str, *, blind: bool) -> str:
        def told(word: re.Match[str]) -> str:
            folded = word[0].casefold()
            return word[0] if folded in ERROR_WORDS or self._is_name(folded, blind=blind) else GAP

        return re.sub(rf"{GAP}(?:[ _-]?{GAP})+", GAP, _WORD.sub(told, redact(text)))

    def value(self, value: Any, *, blind: bool) -> Any:
        """Of a tool's argument."""
        if isinstance(value, list):
            return [self.value(item, blind=blind) for item in value]
        if isinstance(value, dict):
            return GAP
        return value if value is None or isinstance(value, bool) else self.error(str(value), blind=blind)

    def _keeps(self, token: Token, source: SourceInfo, *, blind: bool) -> bool:
        words = words_of(token.text)
        if token.is_name:
            syntax = token.kind == "word" and token.text.casefold() in sql_words(source)
            alias = token.kind == "word" and re.fullmatch(r"[a-z]\d?", token.text)
            return bool(syntax or alias) or all(self._is_name(word, blind=blind) for word in words)
        inner = token.text.strip("'")
        harmless = _FORMAT.fullmatch(inner) or (self._dates and _DATE.fullmatch(inner))
        return bool(harmless) or (bool(words or blind) and all(self._known(word, blind=blind) for word in words))

    def _is_name(self, word: str, *, blind: bool) -> bool:
        return (word in self._names and not word.isdigit()) or word in _SQL_WORDS or self._known(word, blind=blind)

    def _known(self, word: str, *, blind: bool) -> bool:
        # In the question, a Korean word has a particle on its end.
        asked = word in self._asked or (len(word) > 1 and not word.isascii() and word in self._question)
        return word not in self._values and (asked or (blind and word not in self._hidden))

    def _stand_in(self, token: Token) -> str:
        if not token.is_name:
            return f"'{GAP}'"
        return self._aliases.setdefault(token.text.strip('"`[]').casefold(), f"withheld_{len(self._aliases) + 1}")


def _shapes(sql: str, source: SourceInfo) -> set[int]:
    """Where the small numbers are that meet no data, as in LIMIT 10 or ROUND(x, 2)."""
    with suppress(StewardError):
        nodes = parse(sql, dialect_of(source)).nodes
        constants = set(map(id, analysis.constants_in(nodes)))
        small = (node for node in nodes if isinstance(node, exp.Literal) and _SMALL.fullmatch(node.name))
        # A call's first argument is what it works on, not its size.
        sizes = (node for node in small if node.is_number and (node.index or not isinstance(node.parent, exp.Func)))
        return {node.meta.get("start", -1) for node in sizes if id(node) not in constants}
    return set()


Json = dict[str, Any]

# Nothing is passed on unless it is listed here or rewritten below.
KEPT = (
    *("turn_id", "asker", "follows", "created_at", "status", "route", "model", "seconds", "tokens"),
    *("helpful", "reason", "tools", "confidence", "checks"),
)
_OWN_WORDS = re.compile(r"model_\w+|step_limit|turn_timeout|context_too_small|interrupted|internal_error|no_worker")
_VALUES = re.compile(rf"(?m)(?<={VALUES} ).*$")


def for_reviewer(reviewer: ReviewerAccess, turn: Turn, trace: Trace, whole: Json) -> Json:
    values = withheld_words(Redactor(reviewer.actor), [turn.pk])[turn.pk]
    question = without(values, redact(turn.message))
    parts = [_part(reviewer, part) for part in trace.system]
    hidden = [part["text"] for part, shown in zip(trace.system, parts, strict=True) if shown != part]
    mask = Mask(reviewer, question, [part["text"] for part in parts], hidden, values)
    catalog = reviewer.catalog.sources
    home = catalog.get(turn.source) or next((s for s in catalog.values() if s.id in turn.inbox_item.source_ids), None)
    if home and turn.route in (Turn.Route.CERTIFIED, Turn.Route.METRICS) and home.id in reviewer.sources:
        mask.trust_definitions(home)

    blind = {each["step"]: each["blind"] for each in trace.steps if "step" in each}
    plain = {each["call"] for each in trace.steps if each.get("plain")}
    steps = []
    for step in whole["steps"]:
        unseeing = blind.get(step["step"], False)
        calls = [
            _call(mask, call, catalog.get(str(call["arguments"].get("source")), home), unseeing, call["call"] in plain)
            | {"prompts": _inner(reviewer, mask, trace.prompts_of(call["call"])) if unseeing else []}
            for call in step["calls"]
        ]
        steps.append(step | {"calls": calls})
    # A certified answer that opens its thread is made of the question and the definitions alone.
    alone = turn.route == Turn.Route.CERTIFIED and not turn.follows
    queries = [
        {"source": each["source"], "sql": mask.sql(each["sql"], source, blind=alone)}
        for each in whole["queries"]
        if (source := catalog.get(each["source"])) and source.id in reviewer.sources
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
        "plan": plan if set(trace.plan.get("sources", ())) <= reviewer.sources.keys() else None,
        "retrieved": [found for found in trace.retrieved if reviewer.sees([found["need"]])],
        "prompt": _prompt(parts, question, trace, turn),
        "steps": steps,
        "queries": queries,
        "error": error,
        "text": "",
    }


def _part(reviewer: ReviewerAccess, part: Part) -> Part:
    if not reviewer.sees(part["needs"], part["level"]):
        return {**part, "text": GAP}
    if part["table"] and not reviewer.sees_values(part["table"]):
        return {**part, "text": _VALUES.sub(GAP, part["text"])}
    return part


def _prompt(parts: list[Part], question: str, trace: Trace, turn: Turn) -> list[Json]:
    earlier = [("user", GAP)] if trace.history else []
    page = f"\n\nPage context: {GAP}" if turn.context else ""
    return _messages(parts, earlier, question + page) if parts else []


def _inner(reviewer: ReviewerAccess, mask: Mask, prompts: list[InnerPrompt]) -> list[list[Json]]:
    """For a blind step only, or what was retrieved could follow from data. A repair's question quotes an error."""
    return [
        _messages([_part(reviewer, part) for part in sent["system"]], [], mask.error(sent["question"], blind=False))
        for sent in prompts
    ]


def _messages(parts: list[Part], history: list[tuple[str, str]], question: str) -> list[Json]:
    said = transcript(parts, history, question)
    return [{"role": role, "text": re.sub(rf"(?:\n\n{GAP})+", f"\n\n{GAP}", text)} for role, text in said]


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
