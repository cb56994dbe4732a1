"""Tools that read and change the glossary."""

from typing import Annotated, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Findings, Notice, Offer, Output, Priority, Tier, ToolContext, tool
from agent.tools.access import queued
from catalog.fields import Level
from catalog.models import Term
from catalog.models.knowledge import LIST_ITEMS, NAME_CHARS, TEXT_CHARS
from catalog.search.terms import term_search
from catalog.text.normalize import tidy
from governance.access import Access
from governance.access.clearance import may_send
from governance.actors import Actor
from governance.approvals import glossary
from governance.models import ApprovalRequest, Role
from governance.models.approvals import REASON_CHARS
from governance.runtime.links import Link

MATCHES = 10
Name = Annotated[str, Field(min_length=1, max_length=NAME_CHARS, description="The term.")]
Definition = Annotated[str, Field(min_length=1, max_length=TEXT_CHARS, description="What it means.")]
Synonyms = Annotated[list[str], Field(max_length=LIST_ITEMS, description="Other words for it, in any language.")]
Tables = Annotated[list[str], Field(max_length=LIST_ITEMS, description="Tables that it is about.")]
Columns = Annotated[list[str], Field(max_length=LIST_ITEMS, description="Columns, each as table.column.")]
Condition = Annotated[str, Field(max_length=TEXT_CHARS, description="A SQL condition over its tables.")]
Reason = Annotated[str, Field(max_length=REASON_CHARS, description="Why, for the reviewer.")]
Which = Annotated[str, Field(description="Its source, if several terms have this name.")]


def _has_terms(actor: Actor, access: Access) -> bool:
    return bool(access.terms) or actor.has_role(Role.STEWARD)


@tool(
    gettext_lazy("Search the glossary"),
    Output.CATALOG,
    priority=Priority.HIGH,
    offered={Offer.EXPLANATIONS: 2, "catalog": 4},
)
def search_glossary(
    context: ToolContext, query: Annotated[str, Field(description="Leave it out to list every term.")] | None = None
) -> Findings:
    """Look up what business terms mean, with their synonyms and SQL conditions."""
    terms = tuple(term for term in context.access.terms if may_send(context.ceiling, term.level))
    if wanted := tidy(query or "").casefold():
        exact = [term for term in terms if wanted in map(str.casefold, (term.name, *term.synonyms))]
        terms = tuple(dict.fromkeys(exact + term_search(terms).matches(query or "")))[:MATCHES]
    listed = [
        {
            "term": term.name,
            "synonyms": ", ".join(term.synonyms),
            "definition": term.definition,
            "source": term.source,
            "links": ", ".join(term.tables + term.columns),
            "condition": term.condition,
            "owner": term.owner,
        }
        for term in terms
    ]
    level = max((term.level for term in terms), default=Level.PUBLIC)
    return Findings(listed, fingerprint=context.access.term_fingerprint(terms), level=level)


@tool(gettext_lazy("Add a glossary term"), Output.OTHER, tier=Tier.CONFIRM, destructive=False, priority=Priority.HIGH)
def create_glossary_term(
    context: ToolContext,
    name: Name,
    definition: Definition,
    synonyms: Synonyms | None = None,
    source: Annotated[str, Field(description="Its source. Without one, everyone sees it.")] | None = None,
    tables: Tables | None = None,
    columns: Columns | None = None,
    condition: Condition | None = None,
    reason: Reason | None = None,
) -> Notice:
    """Add a business term to the glossary. Unless the user is its steward, it goes to one for approval."""
    values = _given(synonyms=synonyms, source=source, tables=tables, columns=columns, condition=condition)
    made = glossary.create_term(context.actor, {"name": name, "definition": definition, **values}, reason or "")
    return _saved(made, _("The term “%(name)s” was added to the glossary."))


@tool(
    gettext_lazy("Change a glossary term"), Output.OTHER, tier=Tier.CONFIRM, priority=Priority.HIGH, listed=_has_terms
)
def update_glossary_term(
    context: ToolContext,
    name: Name,
    definition: Definition | None = None,
    new_name: Annotated[Name, Field(description="Its new name.")] | None = None,
    synonyms: Synonyms | None = None,
    tables: Tables | None = None,
    columns: Columns | None = None,
    condition: Condition | None = None,
    source: Which | None = None,
    reason: Reason | None = None,
) -> Notice:
    """Change a glossary term. Give only what changes; a list replaces the old one. It may need a steward's approval."""
    term = glossary.find_term(context.actor, name, source)
    values = _given(name=new_name, definition=definition, synonyms=synonyms)
    values |= _given(tables=tables, columns=columns, condition=condition)
    changed = glossary.update_term(context.actor, term.pk, values, reason or "")
    return _saved(changed, _("The term “%(name)s” was saved."))


@tool(
    gettext_lazy("Delete a glossary term"), Output.OTHER, tier=Tier.CONFIRM, priority=Priority.HIGH, listed=_has_terms
)
def delete_glossary_term(
    context: ToolContext, name: Name, source: Which | None = None, reason: Reason | None = None
) -> Notice:
    """Delete a term from the glossary. It may need a steward's approval."""
    term = glossary.find_term(context.actor, name, source)
    if request := glossary.delete_term(context.actor, term.pk, reason or ""):
        return queued(request)
    return Notice(_("The term “%(name)s” was deleted.") % {"name": term.name})


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _saved(outcome: Term | ApprovalRequest, sentence: str) -> Notice:
    if isinstance(outcome, ApprovalRequest):
        return queued(outcome)
    return Notice(sentence % {"name": outcome.name}, Link.EDIT.to(Term, outcome.pk))
