"""For stewards: why a question gets the prompt that it gets. They are run by name, and not offered to a model."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent import llm
from agent.entities import Kind, plan_scope
from agent.prompts import sections
from agent.prompts.grounding import SECTION_SHARE, SECTIONS
from agent.text2sql import nl2sql, select_ai
from agent.tool_registry import Findings, ToolContext, tool
from agent.tools.examples import Question, SourceName, answer, within
from catalog.info import EntityInfo
from fewshot.examples.retrieval import Candidate, nearest_examples
from fewshot.examples.selectors import Shown, Why, examples_of, show
from fewshot.models import Example, ExampleSettings
from governance import curation
from governance.access import Access
from governance.models import Role

LISTED = 50


def _never(access: Access) -> bool:
    return False


@tool(gettext_lazy("Search the examples"), role=Role.STEWARD, useful=_never)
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


@tool(gettext_lazy("Explain the choice of examples"), role=Role.STEWARD, useful=_never)
def fewshot_preflight(context: ToolContext, question: Question, source: SourceName = None) -> Findings:
    """Say why each example is in or out of the prompt for a question. It runs nothing and calls no model."""
    context, threshold = within(context, source), ExampleSettings.current().threshold
    rows, shown = [], list[Shown]()
    for target, prompt in _prompts(context, question):
        judged = {each.id: each for each in sections.judge(prompt.inquiry, int(prompt.budget * SECTION_SHARE))}
        for candidate in [*judged.values(), *_unranked(context, judged)][:LISTED]:
            chosen = isinstance(candidate.outcome, Shown)
            seen = candidate.outcome if isinstance(candidate.outcome, Shown) else _seen(context, candidate.id)
            if seen and not _may_list(context, seen):
                seen = None
            shown += [seen] if seen else []
            row: dict[str, Any] = {"target": target.key} if target else {}
            row |= {"id": candidate.id, "question": seen.question if seen else "", "used": chosen}
            compared = candidate.id in judged or candidate.outcome is Why.UNLIKE
            row |= {"similarity": round(candidate.similarity, 3) if compared else None, "threshold": threshold}
            why = candidate.outcome.label if isinstance(candidate.outcome, Why) else _("It is in the prompt.")
            rows.append(row | {"why": str(why)})
    return Findings(
        rows,
        fingerprint=context.access.fingerprint(table for example in shown for table in example.needs),
        level=max((example.level for example in shown), default=0),
    )


@tool(gettext_lazy("Write SQL without examples"), role=Role.STEWARD, useful=_never)
def text2sql(context: ToolContext, question: Question, source: SourceName = None) -> Findings:
    """Do as fewshot_nl2sql does, but with no examples in the prompt, for comparison."""
    return answer(
        within(context, source), question, tuple(each for each in SECTIONS if each is not sections.examples_section)
    )


@tool(gettext_lazy("Show the prompt"), role=Role.STEWARD, useful=_never)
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


def _may_list(context: ToolContext, example: Shown) -> bool:
    """A model can call these too, and then the context has its ceiling and its placeholders."""
    withheld = example.has_values and context.placeholders and not settings.STEWARD_SEND_VALUES
    return example.level <= context.ceiling and not withheld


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
            why = Why(state)
        elif policy is None:
            why = Why.HIDDEN
        elif example := examples_of(policy.source).get(pk):
            outcome = show(context.access, example, [])
            why = outcome if isinstance(outcome, Why) else Why.UNLIKE
        else:
            why = Why.BROKEN
        yield Candidate(pk, 0, why)


def _seen(context: ToolContext, pk: int) -> Shown | None:
    for policy in context.access.policies.values():
        example = examples_of(policy.source).get(pk)
        if example and isinstance(shown := show(context.access, example, []), Shown):
            return shown
    return None
