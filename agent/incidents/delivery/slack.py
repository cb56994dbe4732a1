"""The jobs that talk to Slack: one keeps an incident's message current, and one answers the person who clicked."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any

from django.utils.translation import gettext as _

from agent.incidents.delivery import blocks, errands
from agent.incidents.models.delivery import SlackMessage
from catalog.errors import StewardError, TooMany, Unavailable
from governance.workbench.jobs import Work

REPLY = "slack_reply"
MAX_TRIES = 30  # about a day
TIMEOUT = 10  # seconds for one call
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
    with _reaching_slack():
        if message.ts:
            try:
                client.chat_update(channel=message.channel, ts=message.ts, **content)
                return
            except SlackApiError as error:
                if _code(error) not in GONE:
                    raise
        posted = client.chat_postMessage(
            channel=service.slack_channel, unfurl_links=False, unfurl_media=False, **content
        )
    # Even if the job is no longer this worker's: the message exists, and must not be posted again.
    SlackMessage.objects.filter(pk=message.pk).update(channel=posted["channel"], ts=posted["ts"])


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

    # Not the usual handler for broken connections: what it sends again may have arrived.
    return {"timeout": TIMEOUT, "retry_handlers": [RateLimitErrorRetryHandler()]}


@contextmanager
def _reaching_slack() -> Iterator[None]:
    from slack_sdk.errors import SlackApiError

    try:
        yield
    except SlackApiError as error:
        if error.response.status_code == 429:
            wait = int(error.response.headers.get("Retry-After", 0))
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
