"""Calls Slack, for incidents too, and sends a letter as a direct message. People's words go in as plain text."""

import html
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.errors import TooMany, Unavailable
from governance.models import User
from governance.workbench.delivery.channels.letters import Letter, Unconfirmed

if TYPE_CHECKING:
    from slack_sdk import WebClient

Block = dict[str, Any]
SECTION_CHARS, HEADER_CHARS, MOST_BLOCKS, FILES_A_MESSAGE = 3000, 150, 50, 10  # Slack's limits
TIMEOUT = 10  # seconds for one call
DOWN = "slack_unavailable"


def escaped(text: str) -> str:
    return html.escape(text, quote=False)


def plain(text: str, limit: int = SECTION_CHARS) -> Block:
    text = escaped(text.strip()) or "…"
    return {
        "type": "plain_text",
        "text": text if len(text) <= limit else f"{start_of(text, limit - 1)}…",
        "emoji": False,
    }


def start_of(text: str, limit: int) -> str:
    """Cut escaped text, but not through an escape."""
    return re.sub(r"&[a-z]*\Z", "", text[:limit])


def markup(text: str) -> Block:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def link(url: str, label: str) -> Block:
    return markup(f"<{escaped(url).replace('|', '%7C')}|{escaped(label)}>")


def client_for(token: str, url: str) -> "WebClient":
    from slack_sdk import WebClient

    return WebClient(token, f"{url.rstrip('/')}/", **client_options())


def client_options() -> dict[str, Any]:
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
def reaching(refused: Callable[[str], Exception]) -> Iterator[None]:
    """Turn the SDK's errors into Steward's. `refused` makes the one for Slack's own reason."""
    from slack_sdk.errors import SlackApiError

    try:
        yield
    except SlackApiError as error:
        if error.response.status_code == 429:
            wait = _asked_wait(error.response.headers)
            raise TooMany(_("Slack's rate limit has been reached."), retry_after=wait) from None
        raise refused(reason_of(error)) from None
    except (OSError, HTTPException):
        raise Unavailable(_("Slack could not be reached."), code=DOWN) from None


def reason_of(error: Any) -> str:
    answer = error.response.data  # a proxy's may be anything
    return str((isinstance(answer, dict) and answer.get("error")) or error.response.status_code)[:80]


# Direct messages.


def is_set_up() -> bool:
    return bool(settings.STEWARD_SLACK_TOKEN)


def reaches(user: User) -> bool:
    return is_set_up() and bool(user.slack_id)


def ceiling() -> str:
    return settings.STEWARD_SLACK_CEILING


@dataclass(frozen=True)
class Message:
    member: str
    text: str  # for the notification on a phone
    blocks: list[Block]
    files: list[dict[str, Any]]


def write(user: User, letter: Letter) -> Message:
    files = [
        {"file": part.image, "filename": f"chart-{number}.png", "title": escaped(part.title or letter.title)}
        for number, part in enumerate(letter.parts, 1)
        if part.image
    ]
    return Message(user.slack_id, plain(letter.title)["text"], _blocks(letter), files)


@contextmanager
def prepared(message: Message) -> Iterator[Callable[[], str]]:
    """Do all that cannot send anything, and yield the function that does. That returns a warning, or nothing."""
    client = client_for(settings.STEWARD_SLACK_TOKEN, settings.STEWARD_SLACK_URL)
    with reaching(_refused):
        channel = client.conversations_open(users=message.member)["channel"]["id"]

    def send() -> str:
        _post(client, channel, message)
        return _attach(client, channel, message.files)

    yield send


def _post(client: "WebClient", channel: str, message: Message) -> None:
    unconfirmed = Unconfirmed(_("Slack did not confirm the message."))

    def refused(reason: str) -> Exception:
        # After a server's error, Slack may have done what it was asked to.
        return unconfirmed if re.fullmatch(r"5\d\d|internal_error|fatal_error", reason) else _refused(reason)

    inert: dict[str, Any] = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    try:
        with reaching(refused):
            client.chat_postMessage(channel=channel, text=message.text, blocks=message.blocks, **inert)
    except Unavailable as error:
        raise (unconfirmed if error.code == DOWN else error) from None


def _attach(client: "WebClient", channel: str, files: list[dict[str, Any]]) -> str:
    """The message has arrived, so it is not sent again for the sake of its charts."""
    from slack_sdk.errors import SlackClientError

    try:
        for start in range(0, len(files), FILES_A_MESSAGE):
            client.files_upload_v2(channel=channel, file_uploads=files[start : start + FILES_A_MESSAGE])
    except (SlackClientError, OSError, HTTPException):
        return _("Its charts could not be attached. Check that the token has the scope files:write.")
    return ""


def _refused(reason: str) -> Unavailable:
    message = _("Slack refused the message (%(reason)s). Check the token, its scopes and the member id.")
    return Unavailable(message % {"reason": reason}, code="slack_refused")


def _blocks(letter: Letter) -> list[Block]:
    def section(text: str) -> Block:
        return {"type": "section", "text": plain(text)}

    body = [{"type": "header", "text": plain(letter.title, HEADER_CHARS)}]
    for part in letter.parts:
        if part.title:
            body.append({"type": "header", "text": plain(part.title, HEADER_CHARS)})
        if part.lines:
            body.append(section("\n".join(part.lines)))
        why = link(part.why, _("Why did it change?"))
        if part.why and len(why["text"]["text"]) <= SECTION_CHARS:  # it holds the query's filters
            body.append(why)
    ending = [link(letter.link, letter.link_label)] if letter.link else []
    ending += [section(letter.footer)] if letter.footer else []
    ending += [link(letter.unsubscribe, _("Unsubscribe"))] if letter.unsubscribe else []
    if len(body) + len(ending) > MOST_BLOCKS:
        body[MOST_BLOCKS - len(ending) - 1 :] = [section(_("The rest is in Steward."))]
    return body + ending
