"""Tools that use examples, and add to them."""

from dataclasses import replace
from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.entities import Kind, plan_scope
from agent.prompts.grounding import SECTIONS, Section
from agent.text2sql import select_ai
from agent.text2sql.entity_answers import write_sql
from agent.text2sql.entity_tasks import State
from agent.text2sql.nl2sql import Draft, write_and_run
from agent.tool_registry import Findings, Notice, Tier, ToolContext, source_of, tool
from catalog.errors import Refused
from catalog.sql.tokens import MAX_LENGTH
from fewshot.examples import services as examples
from fewshot.models import NOTE_CHARS, QUESTION_CHARS, SQL_CHARS, Example
from governance import curation
from governance.models import Role
from governance.runtime.links import Link

Question = Annotated[str, Field(min_length=1, max_length=4000, description="The user's question, unchanged.")]
SourceName = Annotated[str | None, Field(description="The source that it is about.")]


@tool(gettext_lazy("Answer with new SQL, guided by examples"))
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


@tool(gettext_lazy("Store an example"), tier=Tier.CONFIRM, role=Role.STEWARD, destructive=False)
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
        examples.save_example(context.actor, example)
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
