"""What `steward query` and `steward ask` share: the user, the input, and output that is safe in a terminal."""

import json
import signal
import sys
import threading
import unicodedata
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.core.management import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from rest_framework.utils.encoders import JSONEncoder
from wcwidth import wcswidth

from catalog.errors import Invalid, NotFound, StewardError
from catalog.semantic.display import Column, cell_text, marked
from catalog.sql.types import Kind
from governance.actors import Actor, EntryPoint
from governance.models import User
from portal.http.context import record_if_refusal
from portal.management import server
from portal.management.base import StewardCommand

FAILED, WAITING, STOPPED = 1, 3, 130  # exit statuses; 2 is argparse's
NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
WIDEST_PADDING = 60  # one long value does not push the rest of its column off the screen
_REORDERING = {*map(chr, range(0x202A, 0x202F)), *map(chr, range(0x2066, 0x206A))}


class UserCommand(StewardCommand):
    """Acts as a user, under that user's grants and limits and on their record."""

    text_help: str

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("text", nargs="?", default="-", help=f"{self.text_help} By default, standard input.")
        parser.add_argument("--user", required=True, help="Whose grants to use.")
        parser.add_argument("--source", default="", help="The source to read, where several could be meant.")
        parser.add_argument("--json", action="store_true", dest="as_json", help="Print what the REST API returns.")

    def act(self, actor: Actor, text: str, source: str) -> None:
        raise NotImplementedError

    def handle(self, *args: Any, text: str, user: str, source: str, as_json: bool, **options: Any) -> None:
        server.migrate()
        self.as_json, actor = as_json, Actor.operator()
        try:
            actor = actor_named(user)
            self.act(actor, _read(text), printable(source))
        except StewardError as error:
            record_if_refusal(actor, error)
            if as_json:
                self.print_json({"code": error.code, "message": error.message})
            raise failure(error.code, error.message) from None

    def print_json(self, value: object) -> None:
        self.stdout.write(printable(json.dumps(value, cls=JSONEncoder, ensure_ascii=False), _as_json_escape))

    def note(self, text: str) -> None:
        self.stderr.write(printable(text), style_func=str)

    def print_result(self, result: Mapping[str, Any]) -> None:
        self.stdout.write("\n".join(table(result)))
        count = len(result["rows"])
        self.note(ngettext("%(count)d row", "%(count)d rows", count) % {"count": count})


def failure(code: str, message: str) -> CommandError:
    return CommandError(printable(f"{message} ({code})"), returncode=STOPPED if code == "cancelled" else FAILED)


@contextmanager
def on_interrupt(stop: Callable[[], object]) -> Iterator[None]:
    """Within the block Ctrl-C calls `stop`, on a thread of its own: the interrupted one may hold a lock."""
    usual = signal.signal(signal.SIGINT, lambda *_signal: threading.Thread(target=stop, daemon=True).start())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _as_python_escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def _as_json_escape(character: str) -> str:
    return f"\\u{ord(character):04x}"


def printable(text: str, escape: Callable[[str], str] = _as_python_escape) -> str:
    """Spell out each character that a terminal would obey rather than show."""
    if text.isprintable():
        return text
    return "".join(
        escape(each) if each in _REORDERING or unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") else each
        for each in text
    )


def actor_named(name: str) -> Actor:
    if user := User.objects.filter(username=printable(name), is_active=True).first():
        return Actor(user, EntryPoint.COMMAND)
    raise NotFound(_("There is no active user named %(name)s.") % {"name": printable(name)}, code="unknown_user")


def _read(argument: str) -> str:
    try:
        text = (sys.stdin.read() if argument == "-" else argument).encode().decode("utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise Invalid(_("The input is not UTF-8 text."))
    if not text.strip():
        raise Invalid(_("The input is empty. Give it as an argument, or on standard input."))
    return text


def table(result: Mapping[str, Any]) -> Iterator[str]:
    header = [printable(column["name"]) for column in result["columns"]]
    rows = [list(map(_shown, row, result["columns"])) for row in result["rows"]]
    widths = [min(WIDEST_PADDING, max(map(wcswidth, texts))) for texts in zip(header, *rows, strict=True)]
    for line in [header, ["-" * width for width in widths], *rows]:
        cells = []
        for text, width, column in zip(line, widths, result["columns"], strict=True):
            padding = " " * (width - wcswidth(text))
            cells.append(padding + text if column["type"] in NUMBERS else text + padding)
        yield "  ".join(cells).rstrip()


def _shown(value: object, column: Column) -> str:
    if value is None:
        return "NULL"
    text = cell_text(value, column) or (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return printable(marked(text, value, column))
