"""Which SQL functions work on a source."""

from typing import Annotated, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import ToolContext, tool
from catalog.engines import ENGINES
from catalog.errors import Invalid, Unavailable
from catalog.info import SourceInfo
from governance.gateway.functions import find_function, near_names

SIGNATURES_SHOWN = 12
SOURCES_ASKED = 5


@tool(gettext_lazy("Look up a SQL function"))
def lookup_function(
    context: ToolContext, name: Annotated[str, Field(min_length=1, max_length=100)], source: str | None = None
) -> list[dict[str, Any]]:
    """Check that a SQL function works on a source. Gives its signatures and documentation, or similar functions."""
    sources = [context.access.policy(each.name).source for each in context.sources(source)]
    if not 0 < len(sources) <= SOURCES_ASKED:
        raise Invalid(_("Say which source you mean."), code="ambiguous_source")
    answers = []
    for each in sources:
        try:
            answer = _answer(each, name.strip().removesuffix("()"))
        except Unavailable as error:
            if len(sources) == 1:
                raise
            answer = {"status": "unknown", "note": error.message}
        answers.append({"source": each.name, **answer})
    return answers


def _answer(source: SourceInfo, name: str) -> dict[str, Any]:
    found = find_function(source, name)
    names = {"engine": ENGINES[source.engine].label, "function": name}
    if found is None:
        note = _("%(engine)s has no built-in function named %(function)s on this source.") % names
        return {"status": "not_found", "note": note, "similar": ", ".join(near_names(source, name))}
    shown = found.signatures[:SIGNATURES_SHOWN] + ["…"] * (len(found.signatures) > SIGNATURES_SHOWN)
    facts = {"category": found.category, "signatures": "\n".join(shown), "link": found.link}
    if found.allowed:
        return {"status": "allowed", **facts}
    note = _("%(engine)s has %(function)s, but Steward does not allow it in a query.") % names
    return {"status": "not_allowed", "note": note, **facts, "similar": ", ".join(near_names(source, name))}
