"""Tools that use examples and add to them, and those that show stewards how examples shape a prompt."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent import llm
from agent.entities import Kind, plan_scope
from agent.prompts import sections
from agent.prompts.grounding import SECTION_SHARE, SECTIONS, Section
from agent.text2sql import nl2sql, select_ai
from agent.text2sql.entity_answers import write_sql
from agent.text2sql.entity_tasks import State
from agent.text2sql.nl2sql import Draft, write_and_run
from agent.tool_registry import Findings, Notice, Offer, Output, Priority, Tier, ToolContext, source_of, tool
from agent.tools.audiences import can_have_sql_written, stewards_a_source
from catalog.errors import Refused
from catalog.info import EntityInfo
from catalog.sql.tokens import MAX_LENGTH
from fewshot.examples import services
from fewshot.examples.retrieval import Candidate, nearest_examples
from fewshot.examples.selectors import ExclusionReason, VisibleExample, examples_of, show
from fewshot.models import NOTE_CHARS, QUESTION_CHARS, SQL_CHARS, Example, ExampleSettings
from governance import curation
from governance.access.clearance import may_send
from governance.models import Role
from governance.runtime.links import Link

Question = Annotated[str, Field(min_length=1, max_length=4000, description="The user's question, unchanged.")]
SourceName = Annotated[str | None, Field(description="The source that it is about.")]
LISTED = 50


@tool(
    gettext_lazy("Answer with new SQL, guided by examples"),
    Output.ANSWER,
    offered={Offer.ALWAYS: 5, Offer.TARGETS: 2},
    listed=can_have_sql_written,
)
def fewshot_nl2sql(
    context: ToolContext,
    question: Question,
    source: SourceName = None,
    sql: Annotated[str, Field(max_length=MAX_LENGTH, description="A query to start from.")] | None = None,
    failed: Annotated[bool, Field(description="Whether that query fails.")] = False,
) -> Findings:
    """Have SQL written from approved examples, and run it. Prefer run_select_query if you can write it yourself."""
    context, draft = within(context, source), Draft(sql, failed) if sql else None
    if name := select_ai.source_with_profile(context):
        return select_ai.answer(context, name, question, draft)
    return answer(context, question, SECTIONS, draft)


@tool(
    gettext_lazy("Store an example"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    role=Role.STEWARD,
    destructive=False,
    priority=Priority.LOW,
    listed=stewards_a_source,
)
def store_example(
    context: ToolContext,
    question: Annotated[str, Field(min_length=1, max_length=QUESTION_CHARS, description="As someone would ask it.")],
    sql: Annotated[str, Field(min_length=1, max_length=SQL_CHARS, description="The query that answers it.")],
    note: Annotated[str, Field(max_length=NOTE_CHARS, description="What to learn from it.")] | None = None,
    source: SourceName = None,
) -> Notice:
    """Save a question with its SQL as a draft example, and send it to review. Only when the user asks for that."""
    stewarded = context.actor.stewarded_sources().filter(name=source or context.source or source_of(context, sql))
    if not stewarded:
        raise Refused(_("Name a source that you steward. Only its stewards can store its examples."))
    with curation.as_invalid():
        example = Example(source=stewarded[0], question=question, sql=sql, note=note or "")
        services.save_example(context.actor, example)
    sentence = _("The example “%(question)s” is a draft, and guides nothing until a reviewer approves it.")
    return Notice(sentence % {"question": example}, Link.EDIT.to(Example, example.pk))


def within(context: ToolContext, source: str | None) -> ToolContext:
    return replace(context, source=context.sources(source)[0].name) if source else context


def answer(context: ToolContext, question: str, sections: tuple[Section, ...], draft: Draft | None = None) -> Findings:
    """Give one entry for a general question, and otherwise one for each target."""
    plan = plan_scope(context.access, context.question, context.source)
    if plan.kind is Kind.NONE:  # otherwise the user's own words stand, whatever the model made of them
        plan = plan_scope(context.access, question, context.source)
    if plan.kind is not Kind.NONE and not draft:  # a draft has chosen its tables
        findings = write_sql(context, plan, sections)
    else:
        attempt = write_and_run(context, question, sections=sections, draft=draft)
        if attempt.error:
            raise attempt.error
        assert attempt.result
        findings = Findings(
            [{"state": State.OK.value}],
            results=[attempt.result],
            citations=attempt.citations,
            fingerprint=attempt.fingerprint,
            level=attempt.level,
        )
    evidence = "; ".join(f"{cited['kind']}: {cited['title']}" for cited in findings.citations)
    entries = [
        {"plan": (Kind.NONE if draft else plan.kind).value, **entry, "evidence": evidence} for entry in findings.value
    ]
    ran = (entry for entry in entries if entry["state"] in (State.OK, State.NO_DATA))
    for entry, result in zip(ran, findings.results, strict=True):
        entry |= {"sql": result.template, "count": len(result.rows)}
    return replace(findings, value=entries)


@tool(gettext_lazy("Search the examples"), Output.OTHER, role=Role.STEWARD, for_models=False, priority=Priority.LOWEST)
def search_examples(context: ToolContext, question: Question, source: SourceName = None) -> Findings:
    """List the approved examples that are like a question, with their similarity."""
    context = within(context, source)
    found = nearest_examples(context.access, question, context.source, LISTED)
    found = [match for match in found if _may_list(context, match)]
    return Findings(
        [
            {"id": m.id, "similarity": round(m.similarity, 3), "question": m.question, "sql": m.sql, "note": m.note}
            for m in found
        ],
        fingerprint=context.access.fingerprint(table for match in found for table in match.needs),
        level=max((match.level for match in found), default=0),
    )


@tool(
    gettext_lazy("Explain the choice of examples"),
    Output.OTHER,
    role=Role.STEWARD,
    for_models=False,
    priority=Priority.LOWEST,
)
def fewshot_preflight(context: ToolContext, question: Question, source: SourceName = None) -> Findings:
    """Say why each example is in or out of the prompt for a question. It runs nothing and calls no model."""
    context, threshold = within(context, source), ExampleSettings.current().threshold
    rows, shown = [], list[VisibleExample]()
    for target, prompt in _prompts(context, question):
        judged = {each.id: each for each in sections.judge(prompt.inquiry, int(prompt.budget * SECTION_SHARE))}
        for candidate in [*judged.values(), *_unranked(context, judged)][:LISTED]:
            chosen = isinstance(candidate.outcome, VisibleExample)
            seen = candidate.outcome if isinstance(candidate.outcome, VisibleExample) else _seen(context, candidate.id)
            if seen and not _may_list(context, seen):
                seen = None
            shown += [seen] if seen else []
            row: dict[str, Any] = {"target": target.key} if target else {}
            row |= {"id": candidate.id, "question": seen.question if seen else "", "used": chosen}
            compared = candidate.id in judged or candidate.outcome is ExclusionReason.UNLIKE
            row |= {"similarity": round(candidate.similarity, 3) if compared else None, "threshold": threshold}
            why = (
                candidate.outcome.label if isinstance(candidate.outcome, ExclusionReason) else _("It is in the prompt.")
            )
            rows.append(row | {"why": str(why)})
    return Findings(
        rows,
        fingerprint=context.access.fingerprint(table for example in shown for table in example.needs),
        level=max((example.level for example in shown), default=0),
    )


@tool(
    gettext_lazy("Write SQL without examples"),
    Output.ANSWER,
    role=Role.STEWARD,
    for_models=False,
    priority=Priority.LOWEST,
    listed=can_have_sql_written,
)
def text2sql(context: ToolContext, question: Question, source: SourceName = None) -> Findings:
    """Do as fewshot_nl2sql does, but with no examples in the prompt, for comparison."""
    return answer(
        within(context, source), question, tuple(each for each in SECTIONS if each is not sections.examples_section)
    )


@tool(gettext_lazy("Show the prompt"), Output.OTHER, role=Role.STEWARD, for_models=False, priority=Priority.LOWEST)
def show_prompt(context: ToolContext, question: Question, source: SourceName = None) -> Findings:
    """Show exactly what fewshot_nl2sql would send to the model. It runs nothing and calls no model."""
    context = within(context, source)
    if name := select_ai.source_with_profile(context):
        return select_ai.show_prompt(context, name, question)
    prompts = list(_prompts(context, question))
    return Findings(
        [
            ({"target": target.key} if target else {}) | {"system": prompt.system, "user": prompt.inquiry.question}
            for target, prompt in prompts
        ],
        fingerprint=context.access.catalog_fingerprint,
        level=max((prompt.evidence.level for _target, prompt in prompts), default=0),
    )


def _may_list(context: ToolContext, example: VisibleExample) -> bool:
    """A model can call these too, and then the context has its ceiling and its placeholders."""
    return may_send(context.ceiling, example.level, has_values=bool(example.has_values and context.placeholders))


def _prompts(context: ToolContext, question: str) -> Iterator[tuple[EntityInfo | None, nl2sql.SqlPrompt]]:
    plan, model = plan_scope(context.access, question, context.source), llm.active_model()
    for target in [task.entity for task in plan.tasks] if plan.kind is not Kind.NONE else [None]:
        yield target, nl2sql.sql_prompt(context, question, model, target=target)


def _unranked(context: ToolContext, judged: dict[int, Candidate]) -> Iterator[Candidate]:
    """Those that the steward curates, and that the search did not return. Of any others, even the number is private."""
    curated = curation.visible(context.actor, Example).exclude(pk__in=list(judged))
    for pk, state, source in curated.values_list("pk", "state", "source__name")[:LISTED]:
        policy = context.access.policies.get(source)
        if context.source and source != context.source:
            continue
        if state != Example.State.APPROVED:
            why = ExclusionReason(state)
        elif policy is None:
            why = ExclusionReason.HIDDEN
        elif example := examples_of(policy.source).get(pk):
            outcome = show(context.access, example, [])
            why = outcome if isinstance(outcome, ExclusionReason) else ExclusionReason.UNLIKE
        else:
            why = ExclusionReason.BROKEN
        yield Candidate(pk, 0, why)


def _seen(context: ToolContext, pk: int) -> VisibleExample | None:
    for policy in context.access.policies.values():
        example = examples_of(policy.source).get(pk)
        if example and isinstance(shown := show(context.access, example, []), VisibleExample):
            return shown
    return None
