"""A pull request's words. An error's or a model's text must not mention anyone, close an issue or become markup."""

import re

from django.utils.translation import gettext as _

from agent.incidents import intake
from agent.incidents.delivery.links import incident_url
from agent.incidents.models.delivery import Fix

QUOTE_CHARS = 4000
_ERROR_TYPE = re.compile(r"(?:\w+\.)*([A-Za-z]\w{0,60}(?:Error|Exception))\b", re.ASCII)
# A code block is not enough: a squashed merge can copy the body into a commit message, where no block holds.
_LIVE = re.compile(r"[@#\[]|GH-|/(?=issues/|pull/)|-(?=by:|checks:)", re.IGNORECASE)


def title(fix: Fix) -> str:
    """It is the commit's message too, so it takes nothing from the error but a class's name."""
    if found := _ERROR_TYPE.match(intake.scrub(fix.request.after["error"])):
        return _("Fix %(error)s (incident %(id)d)") % {"error": found[1], "id": fix.incident_id}
    return _("Fix incident %(id)d") % {"id": fix.incident_id}


def body(fix: Fix) -> str:
    shown = fix.request.after
    sections = {
        _("Error"): shown["error"],
        _("Cause"): shown["cause"],
        _("Judge's score"): f"{shown['judgement']}\n{shown['judge_reason']}",
        _("Accepted by"): fix.request.reviewer,
    }
    intro = _("A model wrote this change, and a person accepted it in Steward. Steward has not run or tested it.")
    parts = [
        intro,
        incident_url(fix.incident_id),
        *(f"### {name}\n\n{_quoted(text)}" for name, text in sections.items()),
    ]
    return "\n\n".join(filter(None, parts))


def _quoted(text: str) -> str:
    text = _LIVE.sub("\\g<0>\u200b", intake.scrub(text).strip()[:QUOTE_CHARS])
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
