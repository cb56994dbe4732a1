"""A real SMTP server on loopback, which keeps what it is sent."""

import asyncio
import email
import email.policy
from contextlib import AbstractContextManager

from aiosmtpd.controller import Controller

from tests.support.programs import free_port


class MailServer(AbstractContextManager):
    def __init__(self, **options):
        self.port, self.options = free_port(), options
        self.url = f"smtp://127.0.0.1:{self.port}?from=steward@example.com"
        self.messages = []
        # What to do with the next messages: give this reply, or take the message and then "drop" the line or "hang".
        self.faults = []
        self.start()

    def start(self):
        self.controller = Controller(self, "127.0.0.1", self.port, server_hostname="mail.test", **self.options)
        self.controller.start()

    def stop(self):
        self.controller.stop()
        self.controller = None

    async def handle_DATA(self, server, session, envelope):
        fault = self.faults.pop(0) if self.faults else ""
        if fault[:1].isdigit():
            return fault
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.envelope = envelope.rcpt_tos
        self.messages.append(message)
        if fault == "drop":
            server.transport.abort()
        elif fault == "hang":
            await asyncio.Event().wait()
        return "250 OK"

    def to(self, user):
        return [each for each in self.messages if each.envelope == [f"{user}@example.com"]]

    def __exit__(self, *error):
        if self.controller:
            self.stop()


def text_of(message, kind="plain"):
    return next(part for part in message.walk() if part.get_content_type() == f"text/{kind}").get_content()


def images_of(message):
    return [part.get_content() for part in message.walk() if part.get_content_type() == "image/png"]


def all_of(message):
    """Every header and text, as a mail program would show them."""
    return "\n".join([*map(str, message.values()), text_of(message), text_of(message, "html")])
