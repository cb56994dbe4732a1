"""Sends a letter by SMTP, as text and as HTML with its charts inside."""

import logging
import smtplib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.mime.image import MIMEImage
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend
from django.template.loader import render_to_string
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from catalog.errors import Refused, StewardError, Unavailable
from governance.models import User
from governance.workbench.delivery.channels.letters import Letter, Unconfirmed

logger = logging.getLogger(__name__)
TIMEOUT = 30  # seconds for one answer of the server
SUBJECT_CHARS = 200
DOWN = "mail_unavailable"


def is_set_up() -> bool:
    return bool(settings.STEWARD_EMAIL_URL)


def reaches(user: User) -> bool:
    return is_set_up() and bool(user.email)


def ceiling() -> str:
    return settings.STEWARD_EMAIL_CEILING


@contextmanager
def prepared(message: EmailMultiAlternatives) -> Iterator[Callable[[], str]]:
    """Do all that cannot send anything, and yield the function that does."""
    message.connection = server = EmailBackend(timeout=TIMEOUT)
    try:
        _connect(server)
        yield lambda: _send(message)
    finally:
        with suppress(OSError):  # whether the message was taken is known by now
            server.close()


def _connect(server: EmailBackend) -> None:
    try:
        server.open()
    except OSError as error:
        logger.warning("Could not connect to the mail server: %r", error)
        if isinstance(error, smtplib.SMTPAuthenticationError):
            raise Unavailable(_("The mail server refused Steward's user name or password."), code=DOWN) from None
        raise Unavailable(_("The mail server could not be reached. Steward's log has the cause."), code=DOWN) from None


def _send(message: EmailMultiAlternatives) -> str:
    try:
        message.send()
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal(next(iter(error.recipients.values()))[0], error) from None
    except smtplib.SMTPResponseException as error:
        raise _refusal(error.smtp_code, error) from None
    except OSError:
        raise Unconfirmed(_("The connection broke before the mail server confirmed the message.")) from None
    except ValueError:
        raise Refused(_("The sender's or the recipient's e-mail address is not valid.")) from None
    return ""


def _refusal(code: int, error: OSError) -> StewardError:
    """The server's own words can name hosts and addresses. A code from 500 says that trying again is of no use."""
    logger.warning("The mail server refused a message: %r", error)
    message = _("The mail server refused the message (%(code)d).") % {"code": code}
    return (Refused if code >= 500 else Unavailable)(message, code="mail_refused")


def write(user: User, letter: Letter) -> EmailMultiAlternatives:
    host = urlsplit(settings.STEWARD_URL).hostname
    headers = {"Message-ID": make_msgid(domain=host), "Auto-Submitted": "auto-generated"}
    if letter.unsubscribe:
        headers["List-Unsubscribe"] = f"<{letter.unsubscribe}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    # A mail program would decode "=?utf-8?b?…?=" in someone's title as other text.
    subject = Truncator(letter.title).chars(SUBJECT_CHARS).replace("=?", "=\u200b?")
    message = EmailMultiAlternatives(subject, _plain_text(letter), to=[user.email], headers=headers)
    message.attach_alternative(render_to_string("email/notification.html", {"letter": letter}), "text/html")
    message.mixed_subtype = "related"
    for number, part in enumerate(letter.parts, 1):
        if part.image:
            image = MIMEImage(part.image, "png")
            image.add_header("Content-ID", f"<chart-{number}@steward>")
            image.add_header("Content-Disposition", "inline", filename=f"chart-{number}.png")
            message.attach(image)
    return message


def _plain_text(letter: Letter) -> str:
    def link(label: str, address: str) -> str:
        return address and f"{label}\n{address}"

    parts = ([part.title, *part.lines, link(_("Why did it change?"), part.why)] for part in letter.parts)
    ending = [link(letter.link_label, letter.link), letter.footer, link(_("Unsubscribe"), letter.unsubscribe)]
    return "\n\n".join(filter(None, [letter.title, *("\n".join(filter(None, lines)) for lines in parts), *ending]))
