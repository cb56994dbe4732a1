"""An incident as a Slack message. Others' words go in as plain text or inside a code block, filtered and escaped."""

import html
import re
from typing import Any

from django.utils.translation import gettext as _

from agent.incidents import intake
from agent.incidents.delivery.links import incident_url
from agent.incidents.delivery.review import current_fix
from agent.incidents.models.delivery import Fix
from agent.incidents.models.incidents import Incident
from governance.models.approvals import REASON_CHARS

Block = dict[str, Any]

ACCEPT, REJECT, EXPLAIN, RETRY, REASON = "accept", "reject", "explain", "retry", "reason"
SECTION_CHARS, HEADER_CHARS = 3000, 150  # Slack's limits
PROSE_CHARS, NOTE_CHARS = 2000, 700
DIFF_SECTIONS = 2
_FENCED = "```\n{}\n```"


def message(incident: Incident) -> dict[str, Any]:
    """The arguments for posting or updating it."""
    heading = _("Incident %(id)d in %(service)s") % {"id": incident.pk, "service": incident.service.name}
    header = {"type": "header", "block_id": header_id(incident), "text": _plain(heading, HEADER_CHARS)}
    blocks = [header, _section(incident.title)]
    if fix := current_fix(incident):
        blocks += [*_proposal(fix), *_standing(fix)]
    else:
        blocks += _analysis(incident)
    if url := incident_url(incident.pk):
        blocks.append(_link(url, _("Open the incident in Steward")))
    # Slack reads `text` as markup, for notifications, so it holds none of the error's or the model's words.
    return {"text": escaped(heading), "blocks": blocks, "parse": "none", "link_names": False}


def escaped(text: str) -> str:
    return html.escape(text, quote=False)


def header_id(incident: Incident) -> str:
    """By this, its message is found in the channel. The time tells it from that of another Steward."""
    return f"incident-{incident.pk}-{incident.first_seen.timestamp():.0f}"


def reason_block_id(fix_id: int) -> str:
    """Slack keeps what was typed while the id stays, and it must not carry over to another fix."""
    return f"{REASON}-{fix_id}"


def _analysis(incident: Incident) -> list[Block]:
    blocks = _titled(_("Cause"), incident.cause) + _titled(_("No fix"), incident.no_fix)
    return blocks + _titled(_("Suspect files"), "\n".join(incident.suspects[:5]), NOTE_CHARS)


def _proposal(fix: Fix) -> list[Block]:
    shown = fix.request.after
    judgement = f"{shown['judgement']}\n{shown['judge_reason']}"
    return [
        *_titled(_("Cause"), shown["cause"]),
        *_diff(shown["diff"]),
        *_titled(_("Judge's score"), judgement, NOTE_CHARS),
    ]


def _diff(diff: str) -> list[Block]:
    """It is that of the filtered files. Filtered again without them, it would lose code that is up for review."""
    rest = escaped(re.sub("`(?=`)", "`\u200b", diff.rstrip("\n")))
    blocks: list[Block] = []
    while rest and len(blocks) < DIFF_SECTIONS:
        piece = _start_of(rest, SECTION_CHARS - len(_FENCED))
        if piece != rest and "\n" in piece:
            piece = piece[: piece.rindex("\n") + 1]
        blocks.append(_markup(_FENCED.format(piece.removesuffix("\n"))))
        rest = rest[len(piece) :]
    if rest:
        blocks.append(_section(_("The diff goes on. Read all of it in Steward before you decide.")))
    return blocks


def _standing(fix: Fix) -> list[Block]:
    if fix.request.pending:
        buttons = [
            _button(fix, ACCEPT, _("Accept"), style="primary"),
            _button(fix, REJECT, _("Reject"), style="danger"),
        ]
        return [_reason_field(fix), {"type": "actions", "elements": buttons}]
    blocks = [{"type": "divider"}, _section(f"{fix.verdict}\n{fix.reason}")]
    if fix.unexplained:
        blocks += [_reason_field(fix), {"type": "actions", "elements": [_button(fix, EXPLAIN, _("Add the reason"))]}]
    if fix.pull_url:
        blocks.append(_link(fix.pull_url, _("Open the pull request")))
    elif fix.state == Fix.State.PATCH:
        blocks.append(_section(_("Download the patch from the incident's page in Steward.")))
    elif fix.accepted:
        blocks.append(_section(f"{fix.get_state_display()}\n{fix.error}", NOTE_CHARS))
    if fix.state == Fix.State.FAILED:
        blocks.append({"type": "actions", "elements": [_button(fix, RETRY, _("Try again"))]})
    return blocks


def _reason_field(fix: Fix) -> Block:
    return {
        "type": "input",
        "block_id": reason_block_id(fix.pk),
        "optional": True,
        "label": _plain(_("Reason for rejecting")),
        "element": {"type": "plain_text_input", "action_id": REASON, "max_length": REASON_CHARS},
    }


def _button(fix: Fix, action: str, label: str, **style: str) -> Block:
    return {"type": "button", "action_id": action, "text": _plain(label), "value": str(fix.pk), **style}


def _titled(title: str, text: str, limit: int = PROSE_CHARS) -> list[Block]:
    return [_markup(f"*{escaped(title)}*"), _section(text, limit)] if text.strip() else []


def _link(url: str, label: str) -> Block:
    return _markup(f"<{escaped(url).replace('|', '%7C')}|{escaped(label)}>")


def _markup(text: str) -> Block:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _section(text: str, limit: int = PROSE_CHARS) -> Block:
    return {"type": "section", "text": _plain(intake.scrub(text), limit)}


def _plain(text: str, limit: int = PROSE_CHARS) -> Block:
    text = escaped(text.strip()) or "…"
    return {
        "type": "plain_text",
        "text": text if len(text) <= limit else f"{_start_of(text, limit - 1)}…",
        "emoji": False,
    }


def _start_of(text: str, limit: int) -> str:
    """Cut escaped text, but not through an escape."""
    return re.sub(r"&[a-z]*\Z", "", text[:limit])
