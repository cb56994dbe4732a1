"""Answers a question that the parser knows most of. One short model call names the rest, and the parser reads it."""

import time
from collections.abc import Sequence
from datetime import date

from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic_ai import ModelRequest, SystemPromptPart, UserPromptPart

from agent import nlq
from agent.documents.library import asked
from agent.entities import Kind, plan_scope
from agent.journal.writer import Journal
from agent.llm.budgets import TurnTokens
from agent.llm.metering import ask_json
from agent.llm.providers import context_size
from agent.llm.tokens import room_in
from agent.markdown import as_text
from agent.models import ChatModel, Turn
from agent.models.traces import Trace
from agent.nlq import values
from agent.nlq.gaps import Gap, Meaning, asks_for_more, filled, gaps_in, is_name_of, with_each_value, word_for
from agent.nlq.language import language_named
from agent.nlq.questions import Parsed
from agent.page_context import read_context
from agent.prompts import meanings
from agent.prompts.evidence import Inquiry, is_label, may_quote
from agent.prompts.meanings import Choice, Vocabulary
from agent.routes.certified import parsed_question, show_answer
from agent.tool_registry import ToolContext, tools_for
from agent.tools.selection import names_a_tool
from catalog.info import DimensionInfo
from catalog.semantic.dependencies import dimension_reads
from catalog.text.words import terms
from governance.access import On
from governance.pii import detector

VOCABULARY_SHARE, VOCABULARY_MOST = 0.5, 3000  # of the model's room, and in tokens
TOKENS_PER_GAP = 50
# A model with no more than this is a small, local one. Its tool loop takes minutes, so the asker decides on that.
SMALL_CONTEXT = 4096
SOURCES_WITH_VALUES = 3  # each costs a query


def answer_from_metrics(context: ToolContext, journal: Journal, model: ChatModel) -> bool:
    turn, today = journal.turn, timezone.localdate(journal.turn.created_at)
    parsed = parsed_question(context, journal)
    if not ((gaps := gaps_in(parsed.scanner)) and _may_be_metric_question(context, turn, parsed, gaps)):
        return False
    vocabulary = _vocabulary(context, turn, model, today)
    reply, trace = _ask(context, journal, model, vocabulary, gaps)
    choices = vocabulary.choices(reply, gaps)
    entries = [each.entry for each in choices]
    if not choices or meanings.CALCULATION in entries:
        return False
    if absent := [gap for gap, entry in zip(gaps, entries, strict=True) if entry == meanings.ABSENT]:
        others = nlq.about(context.access, turn.message, turn.language, source=turn.source)
        text = _("I could not match %(words)s to anything in your data.") % {"words": _marked(absent)}
        _ask_back(journal, trace, text, Turn.Decline.UNANSWERABLE, others)
        return True

    meant = [vocabulary.entries.get(entry) for entry in entries]
    if not any(asks_for_more(choice.term, each) for choice, each in zip(choices, meant, strict=True)):
        if found := filled(context.access, parsed, gaps, meant, today, context.metrics()):
            journal.set(route=Turn.Route.METRICS)
            journal.defer_write(trace.save)
            for gap, choice, meaning in zip(gaps, choices, meant, strict=True):
                _say_how_read(journal, gap, choice, meaning)
            show_answer(context, journal, found.answer, Turn.Confidence.MEDIUM)
            return True
        if questions := _by_value(context, parsed, gaps, meant, vocabulary, today):
            named = (each.dimension if isinstance(each, values.Stored) else each for each in meant)
            tables = (each.table_id for each in named if isinstance(each, DimensionInfo))
            journal.depend_on(context.access.fingerprint(tables))
            _ask_back(journal, trace, _("Did you mean one of the questions below?"), Turn.Decline.AMBIGUOUS, questions)
            return True
    if context_size(model) > SMALL_CONTEXT:
        return False
    others = nlq.about(context.access, turn.message, turn.language, source=turn.source)
    text = _("I did not understand %(words)s.") % {"words": _marked(gaps)}
    _ask_back(journal, trace, text, Turn.Decline.UNANSWERABLE, others)
    return True


def _by_value(
    context: ToolContext,
    parsed: Parsed,
    gaps: Sequence[Gap],
    meant: Sequence[Meaning],
    vocabulary: Vocabulary,
    today: date,
) -> list[str]:
    """Return the question with each value of a dimension that the model named."""
    stored = [each for each in vocabulary.entries.values() if isinstance(each, values.Stored)]
    alone = parsed._replace(previous=None)  # a choice must stand alone, as the next message follows this one
    tried = (filled(context.access, alone, gaps, each, today) for each in with_each_value(meant, stored))
    return [each.question for each in tried if each][: values.FEW_VALUES]


def _may_be_metric_question(context: ToolContext, turn: Turn, parsed: Parsed, gaps: Sequence[Gap]) -> bool:
    """The tool loop has the other tools, placeholders for personal values, the editor's SQL and plans for entities."""
    return (
        any(source.offered_metrics for source in parsed.scanner.lexicon.sources.values())
        and not detector.find(turn.message)
        and not read_context(context.access, turn.context).text("sql")
        and not ((form := asked(turn.message)) and form.how_to)
        and not any(names_a_tool(gap.phrase, tools_for(context.actor)) for gap in gaps)
        and plan_scope(context.access, turn.message, turn.source).kind is Kind.NONE
        and not (turn.follows and _was_declined(turn))
    )


def _was_declined(turn: Turn) -> bool:
    return Turn.objects.filter(thread=turn.thread_id, message=turn.message).exclude(declined="").exists()


def _vocabulary(context: ToolContext, turn: Turn, model: ChatModel, today: date) -> Vocabulary:
    inquiry = Inquiry(context.access, turn.message, today, model.ceiling, turn.source)
    stored = []
    for source in [each for each in inquiry.sources if each.dimensions][:SOURCES_WITH_VALUES]:
        reads = {each: [column.name for column in dimension_reads(each, source)] for each in source.dimensions}
        sendable = [each for each in reads if may_quote(model.ceiling, source.tables[each.table_id], reads[each])]
        stored += [each for each in values.few_values(context.metrics(), source, sendable) if is_label(each.value)]
    budget = min(int(room_in(context_size(model)) * VOCABULARY_SHARE), VOCABULARY_MOST)
    return meanings.vocabulary(inquiry, stored, budget)


def _ask(
    context: ToolContext, journal: Journal, model: ChatModel, vocabulary: Vocabulary, gaps: Sequence[Gap]
) -> tuple[dict[str, object], Trace]:
    turn, began = journal.turn, time.monotonic()
    system, question = "\n\n".join(part["text"] for part in vocabulary.system), meanings.request_for(turn.message, gaps)
    spent = TurnTokens(before := turn.tokens)
    reply = ask_json(
        context.actor,
        model,
        [ModelRequest([SystemPromptPart(system), UserPromptPart(question)])],
        vocabulary.schema(gaps),
        name="word_meanings",
        spent=spent,
        cancellation=context.cancellation,
        max_tokens=TOKENS_PER_GAP * len(gaps),
    )
    journal.set(tokens=spent.spent)
    name, seconds = str(model)[:200], round(time.monotonic() - began, 3)
    return reply or {}, Trace(
        turn=turn,
        model=name,
        system=vocabulary.system,
        question=question,
        steps=[{"step": 0, "model": name, "tokens": spent.spent - before, "seconds": seconds, "blind": True}],
        fingerprint={On.CATALOG.key(): context.access.catalog_fingerprint[On.CATALOG.key()]},
    )


def _say_how_read(journal: Journal, gap: Gap, choice: Choice, meaning: Meaning) -> None:
    """A weak model picks some entry for any word. It is believed where its own term for the word names that entry.

    A term with fewer words than the phrase may have lost one: "overdue takings" are not just "sales".
    """
    words = {"words": gap.phrase, "name": word_for(meaning, language_named(journal.turn.language))}
    if meaning is None:
        journal.doubt(_("“%(words)s” was taken to add nothing to the question.") % words)
    elif is_name_of(choice.term, meaning) and _word_count(choice.term) >= _word_count(gap.phrase):
        journal.caveats(_("“%(words)s” was taken to mean “%(name)s”.") % words)
    else:
        journal.doubt(_("“%(words)s” was taken to mean “%(name)s”, which may not be the same.") % words)


def _word_count(text: str) -> int:
    return sum(bool(terms(word)) for word in text.replace("_", " ").split())


def _marked(gaps: Sequence[Gap]) -> str:
    return ", ".join(f"**{as_text(gap.phrase)}**" for gap in gaps)


def _ask_back(journal: Journal, trace: Trace, text: str, reason: Turn.Decline, questions: list[str]) -> None:
    journal.defer_write(trace.save)
    journal.paragraph(text)
    journal.paragraph(_("To have the model try with its own SQL, send the same question again."))
    journal.conclude(Turn.Confidence.LOW, route=Turn.Route.MODEL, declined=reason, suggestions=questions)
