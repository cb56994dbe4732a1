"""The jobs that talk to Slack: one keeps an incident's message current, and one answers the person who clicked."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from itertools import islice
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from agent.incidents.delivery import blocks, errands
from agent.incidents.models.delivery import SlackMessage
from catalog.errors import StewardError, TooMany, Unavailable
from governance.workbench.jobs import Work

if TYPE_CHECKING:
    from slack_sdk import WebClient

REPLY = "slack_reply"
MAX_TRIES = 30  # about a day
TIMEOUT = 10  # seconds for one call
HISTORY_PAGES, PAGE_SIZE = 5, 200
CLOCK_SKEW = 300  # seconds, as for a signature
GONE = ("message_not_found", "channel_not_found")


def send(work: Work) -> None:
    due = SlackMessage.objects.filter(pk=int(work.job.key), due_at__isnull=False)
    while message := due.select_related("incident__service").first():
        tries = message.tries + 1
        due.update(tries=tries, due_at=errands.next_try(tries))
        try:
            _show(message)
        except StewardError as error:
            asked_for = error.retry_after if isinstance(error, TooMany) else 0
            due.update(error=error.message, due_at=errands.next_try(tries, asked_for) if tries < MAX_TRIES else None)
            raise
        with work.committing():
            if due.filter(version=message.version).update(due_at=None, tries=0, error=""):
                work.finish()
                return


def _show(message: SlackMessage) -> None:
    from slack_sdk import WebClient
    from slack_sdk.errors import SlackApiError

    service = message.incident.service
    if not (service.slack_channel and service.slack_token):
        return
    client = WebClient(service.slack_token, f"{service.slack_url.rstrip('/')}/", **_options())
    content = blocks.message(message.incident)
    # Written even if the job is no longer this worker's: a message that exists must not be posted again.
    stored = SlackMessage.objects.filter(pk=message.pk)
    with _reaching_slack():
        if message.channel and not message.ts:
            message.ts = _posted_already(client, message)
            stored.filter(ts="").update(ts=message.ts)
        if message.ts:
            try:
                client.chat_update(channel=message.channel, ts=message.ts, **content)
                return
            except SlackApiError as error:
                if _code(error) not in GONE:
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
    ours = blocks.header_id(message.incident)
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

    client = WebhookClient(work.job.arguments["url"], **_options())
    text = blocks.escaped(work.job.arguments["text"])
    with _reaching_slack():
        answer = client.send(text=text, response_type="ephemeral", replace_original=False)
    if answer.status_code != 200:
        raise _refused(str(answer.status_code))


def _options() -> dict[str, Any]:
    from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

    class ShortWaits(RateLimitErrorRetryHandler):
        """The SDK sleeps through a limit. A long one would hold a worker, and is left to the next try."""

        def _can_retry(self, *, response: Any = None, **rest: Any) -> bool:
            return super()._can_retry(response=response, **rest) and _asked_wait(response.headers) <= TIMEOUT

    # Not the usual handler for broken connections: what it sends again may have arrived.
    return {"timeout": TIMEOUT, "retry_handlers": [ShortWaits()]}


def _asked_wait(headers: dict[str, Any]) -> int:
    """The SDK gives a header as a list in one place, and as text in another."""
    given = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
    seconds = "".join(given)
    return int(seconds) if seconds.isdecimal() else 0


@contextmanager
def _reaching_slack() -> Iterator[None]:
    from slack_sdk.errors import SlackApiError

    try:
        yield
    except SlackApiError as error:
        if error.response.status_code == 429:
            wait = _asked_wait(error.response.headers)
            raise TooMany(_("Slack's rate limit has been reached."), retry_after=wait) from None
        raise _refused(_code(error)) from None
    except (OSError, HTTPException):
        raise Unavailable(_("Slack could not be reached."), code="slack_unavailable") from None


def _code(error: Any) -> str:
    answer = error.response.data  # a proxy's may be anything
    return str((isinstance(answer, dict) and answer.get("error")) or error.response.status_code)[:80]


def _refused(reason: str) -> Unavailable:
    message = _("Slack refused the message (%(reason)s). Check the token, and that the bot is in the channel.")
    return Unavailable(message % {"reason": reason}, code="slack_refused")
