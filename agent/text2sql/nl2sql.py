"""Has the model write one query for one question, outside the chat's loop, and runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from django.utils import timezone
from django.utils.translation import gettext as _

from agent import llm, memory
from agent.llm import evaluation_context, tokens
from agent.models import ChatModel
from agent.models.chat import Citation
from agent.prompts.disclosure import Disclosure
from agent.prompts.evidence import Evidence, Inquiry, Part, note_prompt, part_of
from agent.prompts.grounding import DATA_MOST, DATA_SHARE, SECTIONS, Section, ground
from agent.prompts.instructions import sql_instructions
from agent.tool_registry import SQL_TOOL, TOOLS, ToolContext, source_of
from agent.verification import Departure, departure
from catalog.errors import Cancelled, Invalid, QueryFailed, StewardError, TimedOut, TooMany, Unavailable
from catalog.fields import Level
from catalog.info import EntityInfo
from governance.access import Fingerprint, On
from governance.gateway import QueryResult
from governance.gateway.placeholders import Placeholders
from governance.guard import guard

TARGET_MOST = 2500  # tokens of evidence for one target, whose own tables come first: a plan may have dozens


@dataclass(frozen=True)
class Attempt:
    """Has either a result or an error."""

    sql: str = ""  # the last that the model wrote, with placeholders for personal values
    result: QueryResult | None = None
    error: StewardError | None = None
    citations: Sequence[Citation] = ()
    fingerprint: Fingerprint = field(default_factory=dict)  # of the curated text that the SQL may quote
    level: int = Level.PUBLIC  # and its highest security level


@dataclass(frozen=True)
class Draft:
    """A query of the user's, for the model to start from."""

    sql: str
    failed: bool = False


@dataclass(frozen=True)
class SqlPrompt:
    context: ToolContext  # with the source, the ceiling and the placeholders that hold for this prompt
    inquiry: Inquiry  # its question is the user's message
    budget: int  # of tokens, for the evidence
    parts: Sequence[Part]
    evidence: Evidence

    @property
    def system(self) -> str:
        return "\n\n".join(part["text"] for part in self.parts)


def sql_prompt(
    context: ToolContext,
    question: str,
    model: ChatModel | None,
    *,
    target: EntityInfo | None = None,
    sections: tuple[Section, ...] = SECTIONS,
) -> SqlPrompt:
    # Imported here, as wherever a model is used: pydantic-ai takes a second to load.
    from agent.llm.providers import UNKNOWN_CONTEXT, context_size
    from agent.llm.tokens import ANSWER_SHARE, context_too_small

    context = replace(context, actor=replace(context.actor, assistant=True), access=context.access.for_assistant)
    placeholders = context.placeholders or Placeholders(context.actor.request_id)
    ceiling = min(context.ceiling, model.ceiling) if model else context.ceiling
    source = _source_of(context, target) if target else context.source
    inquiry = Inquiry(
        context.access,
        placeholders.hide(question),
        timezone.localdate(),
        ceiling,
        source,
        recent=list(target.tables.values()) if target else (),
        target=target,
    )
    rules = sql_instructions(inquiry)
    size = context_size(model) if model else UNKNOWN_CONTEXT
    free = size * (1 - ANSWER_SHARE) - tokens.count(rules) - tokens.count(inquiry.question)
    if free <= 0:
        raise context_too_small(size)
    budget = min(int(free * DATA_SHARE), TARGET_MOST if target else DATA_MOST)
    evidence = ground(inquiry, budget, sections)
    context = replace(context, source=source, ceiling=ceiling, placeholders=placeholders)
    named = map(On.TABLE.key, target.tables.values() if target else ())
    return SqlPrompt(context, inquiry, budget, [part_of(rules, *named), *evidence.parts], evidence)


def write_and_run(
    context: ToolContext,
    question: str,
    *,
    target: EntityInfo | None = None,
    sections: tuple[Section, ...] = SECTIONS,
    draft: Draft | None = None,
) -> Attempt:
    """Any failure but `Cancelled` is the attempt's `error`. Several threads may call this at once."""
    attempt = Attempt()
    try:
        model = llm.active_model()
        if model is None:
            message = _("No model is connected, so no SQL can be written. An admin can connect one.")
            raise Unavailable(message, code="no_model")
        asked = question
        if draft:
            question += f"\n\nStart from this query, and change only what is needed.\n{draft.sql}"
        prompt = sql_prompt(context, question, model, target=target, sections=sections)
        context, evidence = prompt.context, prompt.evidence
        attempt = Attempt(citations=evidence.citations, fingerprint=evidence.fingerprint, level=evidence.level)
        fault = _fault_of(context, draft.sql) if draft and draft.failed else None
        sql, source = _write(prompt, model, failed=("", fault) if fault else None)
        attempt = replace(attempt, sql=sql)
        try:
            if departed := _departure(context, sql, source, asked):
                raise departed.error
            return replace(attempt, result=_run(context, sql, source, target))
        except (Cancelled, TimedOut, TooMany, Unavailable):  # other SQL would fare no better
            raise
        except StewardError as error:
            failure = memory.Failure(sql, context.source or source, error)
            sql, source = _write(prompt, model, failed=(sql, error), advice=memory.recall(context, failure))
        attempt = replace(attempt, sql=sql)
        result = _run(context, sql, source, target)
        memory.remember(context, failure, result)
        departed = _departure(context, sql, source, asked)
        return replace(attempt, result=departed.marked(result) if departed else result)
    except Cancelled:
        raise
    except StewardError as error:
        evaluation_context.note_error(error)
        return replace(attempt, error=error)


def _departure(context: ToolContext, sql: str, source: str, question: str) -> Departure | None:
    return departure(context.access, context.source or source or source_of(context, sql), sql, question)


def _fault_of(context: ToolContext, sql: str) -> StewardError | None:
    """Run it again: only the gateway's own error tells whether it quotes data, and of which level."""
    try:
        _run(context, sql, "", None)
    except (Cancelled, TooMany, Unavailable):
        raise
    except StewardError as error:
        return error
    return None


def _source_of(context: ToolContext, target: EntityInfo) -> str:
    for source in context.access.sources.values():
        if any(table in source.tables for table in target.tables.values()):
            return source.name
    raise Invalid(_("No table of %(name)s is available to you.") % {"name": target.name}, code="no_data")


def _write(
    prompt: SqlPrompt, model: ChatModel, failed: tuple[str, StewardError] | None = None, advice: str = ""
) -> tuple[str, str]:
    """Return the model's SQL, and the source that it named, if any."""
    from pydantic_ai import ModelRequest, SystemPromptPart, UserPromptPart

    from agent.llm.metering import ask_as
    from agent.llm.text_calls import SqlBlocks
    from agent.prompts.builder import definition_of

    context, question, tool = prompt.context, prompt.inquiry.question, TOOLS[SQL_TOOL]
    if failed:
        assert context.placeholders
        fault = Disclosure(context.ceiling, context.placeholders).error(failed[1])
        question += f"\n\nYour first query failed. Correct it.\n{failed[0]}\n{fault}{advice}"
    note_prompt(prompt.parts, question)
    messages = [ModelRequest([SystemPromptPart(prompt.system), UserPromptPart(question)])]
    response = ask_as(
        context.actor,
        model,
        messages,
        [definition_of(tool)],
        spent=context.tokens,
        cancellation=context.cancellation,
        sql=SqlBlocks(SQL_TOOL),
    )
    if response.tool_calls:
        arguments = tool.validate(response.tool_calls[0].args or {})
        return arguments["sql"], arguments["source"] or ""
    if failed:
        raise failed[1]
    # Its own words are left out: they have passed no check, and may hold a figure with no query behind it.
    raise StewardError(
        _("The model found no way to answer this from the tables available to you."), code="unanswerable"
    )


def _run(context: ToolContext, sql: str, source: str, target: EntityInfo | None) -> QueryResult:
    if target:
        _require_own_tables(context, sql, target)
    return TOOLS[SQL_TOOL].function(context, sql, context.source or source)


def _require_own_tables(context: ToolContext, sql: str, target: EntityInfo) -> None:
    policy = context.access.policy(context.source)
    try:
        read = guard(sql, policy).tables
    except StewardError:
        return  # the gateway refuses and audits it
    own = {pk for entity in policy.source.entities if entity.key == target.key for pk in entity.tables.values()}
    others = {pk for entity in policy.source.entities for pk in entity.tables.values()} - own
    if not read or read & others:
        message = _("The query must read the tables of %(name)s, and not those of another.")
        raise QueryFailed(message % {"name": target.name}, code="wrong_target")
