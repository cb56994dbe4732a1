"""Where a source has a Select AI profile, Select AI writes the SQL that Steward's own model would."""

from django.utils.translation import gettext as _

from agent.text2sql.entity_tasks import State
from agent.text2sql.nl2sql import Draft
from agent.tool_registry import Findings, ToolContext
from catalog.errors import Refused
from catalog.fields import Level
from governance.access.clearance import may_send
from governance.gateway import select_ai
from governance.gateway.placeholders import Placeholders


def source_with_profile(context: ToolContext) -> str:
    """Return the source that is being asked, if it has a profile. Among several, the user has to have chosen it."""
    names = [source.name for source in context.sources(None)]
    return names[0] if len(names) == 1 and context.access.policy(names[0]).source.select_ai_profile else ""


def answer(context: ToolContext, source: str, question: str, draft: Draft | None = None) -> Findings:
    if draft:
        task = "This query fails. Correct it" if draft.failed else "Start from this query"
        question += f"\n\n{task}, and change only what is needed.\n{draft.sql}"
    result = select_ai.ask(context.actor, source, question, _placeholders(context), context.cancellation)
    entry = {"state": State.OK.value, "writer": "select_ai", "sql": result.template, "count": len(result.rows)}
    caveat = _("Oracle Select AI wrote this SQL, without Steward's metrics, glossary and examples.")
    return Findings([entry], results=[result], caveats=[caveat])


def show_prompt(context: ToolContext, source: str, question: str) -> Findings:
    if not may_send(context.ceiling, Level.RESTRICTED):  # the profile may hold tables of any level
        raise Refused(_("Select AI's prompt may name restricted tables. Run this tool yourself, from the chat's menu."))
    prompt = select_ai.show_prompt(context.actor, source, question, _placeholders(context), context.cancellation)
    fingerprint = context.access.catalog_fingerprint
    return Findings([{"writer": "select_ai", "prompt": prompt}], fingerprint=fingerprint, level=Level.RESTRICTED)


def _placeholders(context: ToolContext) -> Placeholders:
    return context.placeholders or Placeholders(context.actor.request_id)
