"""An incident's Slack message, the job that keeps it current, and the job that answers the person who clicked.

Text from an error, a user or a model is filtered and escaped, and goes in as plain text or inside a code block.
"""

import re
from itertools import islice
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from agent.incidents.delivery.outbox import incident_url
from agent.incidents.delivery.review import current_fix
from agent.incidents.intake import scrubbing
from agent.incidents.models import Fix, Incident, SlackMessage
from catalog.errors import StewardError, TooMany, Unavailable
from governance.models.approvals import REASON_CHARS
from governance.workbench.delivery.channels.slack import (
    HEADER_CHARS,
    SECTION_CHARS,
    Block,
    client_for,
    client_options,
    escaped,
    link,
    markup,
    plain,
    reaching,
    reason_of,
    start_of,
)
from governance.workbench.delivery.outbox import MAX_TRIES, next_try
from governance.workbench.jobs import Work

ACCEPT, REJECT, EXPLAIN, RETRY, REASON = "accept", "reject", "explain", "retry", "reason"
PROSE_CHARS, NOTE_CHARS = 2000, 700
DIFF_SECTIONS = 2
_FENCED = "```\n{}\n```"


def message_for(incident: Incident) -> dict[str, Any]:
    """The arguments for posting or updating it."""
    heading = _("Incident %(id)d in %(service)s") % {"id": incident.pk, "service": incident.service.name}
    header = {"type": "header", "block_id": header_id(incident), "text": plain(heading, HEADER_CHARS)}
    blocks = [header, _section(incident.title)]
    if fix := current_fix(incident):
        blocks += [*_proposal(fix), *_status(fix)]
    else:
        blocks += _analysis(incident)
    if url := incident_url(incident.pk):
        blocks.append(link(url, _("Open the incident in Steward")))
    # Slack reads `text` as markup, for notifications, so it holds none of the error's or the model's words.
    return {"text": escaped(heading), "blocks": blocks, "parse": "none", "link_names": False}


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
        piece = start_of(rest, SECTION_CHARS - len(_FENCED))
        if piece != rest and "\n" in piece:
            piece = piece[: piece.rindex("\n") + 1]
        blocks.append(markup(_FENCED.format(piece.removesuffix("\n"))))
        rest = rest[len(piece) :]
    if rest:
        blocks.append(_section(_("The diff goes on. Read all of it in Steward before you decide.")))
    return blocks


def _status(fix: Fix) -> list[Block]:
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
        blocks.append(link(fix.pull_url, _("Open the pull request")))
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
        "label": plain(_("Reason for rejecting")),
        "element": {"type": "plain_text_input", "action_id": REASON, "max_length": REASON_CHARS},
    }


def _button(fix: Fix, action: str, label: str, **style: str) -> Block:
    return {"type": "button", "action_id": action, "text": plain(label), "value": str(fix.pk), **style}


def _titled(title: str, text: str, limit: int = PROSE_CHARS) -> list[Block]:
    return [markup(f"*{escaped(title)}*"), _section(text, limit)] if text.strip() else []


def _section(text: str, limit: int = PROSE_CHARS) -> Block:
    return {"type": "section", "text": plain(scrubbing.scrub(text), limit)}


if TYPE_CHECKING:
    from slack_sdk import WebClient

REPLY = "slack_reply"
HISTORY_PAGES, PAGE_SIZE = 5, 200
CLOCK_SKEW = 300  # seconds, as for a signature
GONE = ("message_not_found", "channel_not_found")


def send(work: Work) -> None:
    due = SlackMessage.objects.filter(pk=int(work.job.key), due_at__isnull=False)
    while message := due.select_related("incident__service").first():
        tries = message.tries + 1
        due.update(tries=tries, due_at=next_try(tries))
        try:
            _show(message)
        except StewardError as error:
            asked_for = error.retry_after if isinstance(error, TooMany) else 0
            due.update(error=error.message, due_at=next_try(tries, asked_for) if tries < MAX_TRIES else None)
            raise
        with work.committing():
            if due.filter(version=message.version).update(due_at=None, tries=0, error=""):
                work.finish()
                return


def _show(message: SlackMessage) -> None:
    from slack_sdk.errors import SlackApiError

    service = message.incident.service
    if not (service.slack_channel and service.slack_token):
        return
    client = client_for(service.slack_token, service.slack_url)
    content = message_for(message.incident)
    # Written even if the job is no longer this worker's: a message that exists must not be posted again.
    stored = SlackMessage.objects.filter(pk=message.pk)
    with reaching(_refused):
        if message.channel and not message.ts:
            message.ts = _posted_already(client, message)
            stored.filter(ts="").update(ts=message.ts)
        if message.ts:
            try:
                client.chat_update(channel=message.channel, ts=message.ts, **content)
                return
            except SlackApiError as error:
                if reason_of(error) not in GONE:
                    raise
        stored.update(channel=service.slack_channel, ts="")
        posted = client.chat_postMessage(
            channel=service.slack_channel, unfurl_links=False, unfurl_media=False, **content
        )
    stored.update(channel=posted["channel"], ts=posted["ts"])


def _posted_already(client: "WebClient", message: SlackMessage) -> str:
    """Look for a post whose answer was lost. Where the bot may not read the channel, two messages beat none."""
    from slack_sdk.errors import SlackApiError

    since = f"{message.incident.first_seen.timestamp() - CLOCK_SKEW:.0f}"
    ours = header_id(message.incident)
    try:
        history = client.conversations_history(channel=message.channel, oldest=since, limit=PAGE_SIZE)
        for page in islice(history, HISTORY_PAGES):
            for each in page["messages"]:
                if any(block.get("block_id") == ours for block in each.get("blocks", [])):
                    return str(each["ts"])
    except SlackApiError as error:
        if error.response.status_code != 200:
            raise
    return ""


def reply(work: Work) -> None:
    from slack_sdk import WebhookClient

    client = WebhookClient(work.job.arguments["url"], **client_options())
    text = escaped(work.job.arguments["text"])
    with reaching(_refused):
        answer = client.send(text=text, response_type="ephemeral", replace_original=False)
    if answer.status_code != 200:
        raise _refused(str(answer.status_code))


def _refused(reason: str) -> Unavailable:
    message = _("Slack refused the message (%(reason)s). Check the token, and that the bot is in the channel.")
    return Unavailable(message % {"reason": reason}, code="slack_refused")
