"""What leaves Steward of a notification: nothing above the channel's ceiling, and no personal data."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from catalog.errors import StewardError
from catalog.fields import Level
from catalog.semantic.display import Column, cell_text, marked
from governance.pii.detector import redact
from governance.workbench.models.delivery import Notification

ONLY_IN_STEWARD = max(Level) + 1  # as a level, it is above every ceiling
ROWS_SHOWN, COLUMNS_SHOWN, CELL_CHARS = 10, 8, 80
Json = dict[str, Any]
Draw = Callable[[Json, Json | None], bytes | None]  # a result and its chart, as a PNG


class Unconfirmed(StewardError):
    """The message was handed over, and the answer was lost. Sending it again could send it twice."""

    code = "unconfirmed"


@dataclass(frozen=True)
class Section:
    """A part of a notification as it is stored, with all that its recipient may see."""

    title: str = ""
    text: str = ""
    result: Json | None = None
    chart: Json | None = None
    notes: list[str] = field(default_factory=list)
    why: str = ""  # the path that explains a change
    level: int = Level.INTERNAL
    personal: list[int] = field(default_factory=list)  # the places of such columns in `result`


@dataclass(frozen=True)
class Part:
    """A section as it is sent."""

    title: str = ""
    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    numeric: Sequence[bool] = ()  # by column
    shortened: bool = False
    image: bytes | None = None
    notes: Sequence[str] = ()
    why: str = ""

    @property
    def table(self) -> list[list[tuple[str, bool]]]:
        """The header and then each row, as cells that say whether they hold a number."""
        return [list(zip(row, self.numeric, strict=True)) for row in (self.header, *self.rows)]

    @property
    def row_lines(self) -> list[str]:
        return [" · ".join(map(": ".join, zip(self.header, row, strict=True))) for row in self.rows]

    @property
    def lines(self) -> list[str]:
        """All but its title and its link, for where there are no tables."""
        if self.why:  # an alert's text has its figures, and its rows are only for the chart
            return [self.text, *self.notes]
        part = [_("This is part of the table. All of it is in Steward.")] if self.shortened else []
        return list(filter(None, [self.text, *self.row_lines, *part, *self.notes]))


@dataclass(frozen=True)
class Letter:
    title: str
    parts: Sequence[Part]
    link: str
    link_label: str
    footer: str = ""
    unsubscribe: str = ""


def letter_for(notification: Notification, ceiling: int, draw: Draw, unsubscribe: str) -> Letter:
    link, label = address(notification.link), _("Open in Steward")
    if notification.level > ceiling:
        text = _("It is too sensitive to send, so it is only in Steward.")
        return Letter(_("You have a notification in Steward"), [Part(text=text)], link, label, "", unsubscribe)
    sections = [Section(**each) for each in notification.content.sections] if notification.content else []
    parts = [_part(each, draw) for each in sections if each.level <= ceiling]
    if count := len(sections) - len(parts):
        message = ngettext(
            "%(count)d tile is too sensitive to send. You can see it in Steward.",
            "%(count)d tiles are too sensitive to send. You can see them in Steward.",
            count,
        )
        parts.append(Part(notes=[message % {"count": count}]))
    moment = date_format(timezone.localtime(notification.created_at), "Y-m-d H:i T")
    footer = _("Computed for you, with your own access, at %(time)s.") % {"time": moment} if sections else ""
    return Letter(" ".join(redact(notification.title).split()), parts, link, label, footer, unsubscribe)


def address(path: str) -> str:
    return path and settings.STEWARD_URL + path


def _part(section: Section, draw: Draw) -> Part:
    title, text, why = redact(section.title), redact(section.text), address(section.why)
    notes = list(map(redact, section.notes))
    if section.result is None:
        return Part(title, text, notes=notes, why=why)
    result = _filtered(section.result, section.personal)
    columns, rows = result["columns"][:COLUMNS_SHOWN], result["rows"]
    # Points whose labels are all "[personal]" would be added up into one.
    image = None if section.personal else draw(result, section.chart)
    latest_last = bool(columns) and columns[0].get("role") == "time"
    shown = rows[-ROWS_SHOWN:] if latest_last else rows[:ROWS_SHOWN]
    if not rows:
        notes.insert(0, _("No rows."))
    shortened = len(shown) < len(rows) or len(columns) < len(result["columns"])
    cells = [[_text(row[place], column) for place, column in enumerate(columns)] for row in shown]
    numeric = [each["type"] in ("integer", "decimal", "float") and not each.get("period") for each in columns]
    return Part(title, text, [each["name"] for each in columns], cells, numeric, shortened, image, notes, why)


def _filtered(result: Json, personal: list[int]) -> Json:
    """Values are filtered before they are formatted or cut: half of a phone number would not be recognised."""

    def cell(value: object, place: int) -> object:
        if value is not None and place in personal:
            return "[personal]"
        # A metric's figure is not an identifier, however many digits it has.
        if value is None or isinstance(value, bool | float) or result["columns"][place].get("format"):
            return value
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return value if (hidden := redact(text)) == text else hidden

    columns = [column | {"name": redact(column["name"])} for column in result["columns"]]
    rows = [[cell(value, place) for place, value in enumerate(row)] for row in result["rows"]]
    return result | {"columns": columns, "rows": rows}


def _text(value: object, column: Column) -> str:
    if value is None:
        return "–"
    plain = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = " ".join(marked(cell_text(value, column) or plain, value, column).split())
    return text if len(text) <= CELL_CHARS else f"{text[: CELL_CHARS - 1]}…"
