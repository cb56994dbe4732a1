"""Keeps a form that was opened earlier from undoing what has been saved since.

A form carries a digest of each value that it first showed. When it comes back, each input has three values: the one
seen, the one sent and the one stored now. They are compared as a browser sends them, so no field needs its own rule.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any, TypeVar

from django.forms import BaseForm
from django.http import QueryDict
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from catalog.errors import Invalid

F = TypeVar("F", bound=BaseForm)
SEEN = "_seen"  # the hidden input
QUOTED_CHARS = 1000


@dataclass
class Input:
    """One name in a form's data, with what a browser sends for it if nobody touches it."""

    label: str
    values: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)  # the values as a person reads them


def inputs_of(form: BaseForm, row: str = "") -> dict[str, Input]:
    """`form` is unbound. `row` tells it from the page's other forms."""
    inputs: dict[str, Input] = {}
    for bound in form:
        parser = _InputParser(", ".join(filter(None, [row, str(capfirst(bound.label))])))
        parser.feed(bound.as_widget())
        inputs |= parser.inputs
    return inputs


def digests(inputs: Mapping[str, Input]) -> str:
    return json.dumps({name: _digest(each.values) for name, each in inputs.items()}, separators=(",", ":"))


def seen_in(sent: QueryDict) -> dict[str, str]:
    try:
        return dict(json.loads(str(sent[SEEN])))
    except (ValueError, TypeError, RecursionError):
        raise Invalid(_("The form arrived damaged, and nothing was saved. Open it again.")) from None


def touched(sent: QueryDict, seen: Mapping[str, str], name: str) -> bool:
    return seen.get(name, _digest([])) != _digest(sent.getlist(name))


def merge(sent: QueryDict, stored: Mapping[str, Input]) -> tuple[QueryDict, list[str]]:
    """Return the form brought up to date, and a sentence for each newer value that it would have undone.

    What the person changed stays as they typed it. A program's post, which was never shown anything, passes as it is.
    """
    merged, changes = sent.copy(), []
    seen = seen_in(sent) if SEEN in sent else None
    for name, now in stored.items():
        if seen is None or _digest(now.values) in (seen.get(name), _digest(sent.getlist(name))):
            continue
        if touched(sent, seen, name):
            message = _("%(field)s is now “%(value)s”. You changed it too, and saving puts yours in its place.")
        else:
            message = _("%(field)s is now “%(value)s”.")
            merged.setlist(name, now.values)
        value = Truncator(", ".join(now.shown)).chars(QUOTED_CHARS) or _("(empty)")
        changes.append(message % {"field": now.label, "value": value})
    merged[SEEN] = digests(stored)
    return merged, changes


def explained(changes: Iterable[str]) -> list[str]:
    return [
        _("Nothing was saved, because this was changed after you opened it."),
        *changes,
        _("The form has your edits and the newer values. Check it, and save again."),
    ]


def bind(sent: QueryDict, make: Callable[[QueryDict | None], F]) -> F:
    """Make a page's form, which is invalid if it is out of date. Hold the object's lock from reading it to saving."""
    merged, changes = merge(sent, inputs_of(make(None)))
    form: Any = make(merged if sent else None)
    form.seen = merged[SEEN]
    if changes:
        form.add_error(None, " ".join(explained(changes)))
    return form


def _digest(values: Iterable[str]) -> str:
    # A browser sends each line break as CRLF.
    plain = sorted(value.replace("\r\n", "\n").replace("\r", "\n").strip() for value in values)
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()[:12]


class _InputParser(HTMLParser):
    """Finds the inputs in a widget's HTML."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.inputs: dict[str, Input] = {}
        self._label = self._group = label
        self._select: Input | None = None
        self._single = False
        self._text: list[list[str]] = []  # the lists whose last item the next text goes into

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if given.get("role") == "radiogroup":
            self._group = f"{self._label}, {given.get('aria-label', '')}"
        if tag == "option" and self._select:
            self._option(self._select, given)
        if tag not in ("input", "select", "textarea") or "name" not in given or "disabled" in given:
            return
        if (kind := given.get("type", tag)) == "file":
            return
        found = self.inputs.setdefault(given["name"], Input(self._group))
        if kind == "select":
            self._select, self._single = found, "multiple" not in given
        elif kind == "textarea":
            found.values.append("")
            found.shown.append("")
            self._text = [found.values, found.shown]
        elif kind == "checkbox" and "value" not in given:
            found.values += ["on"] if "checked" in given else []
            found.shown.append(_("Yes") if "checked" in given else _("No"))
        elif kind not in ("checkbox", "radio"):
            found.values.append(given.get("value", "").replace("\r", "").replace("\n", ""))
            found.shown.append(found.values[-1])
        elif "checked" in given:
            self._choose(found, given)

    def _option(self, select: Input, given: dict[str, str]) -> None:
        if "selected" in given or (self._single and not select.values):  # failing a choice, a browser sends the first
            if self._single:
                select.values, select.shown = [], []
            self._choose(select, given)

    def _choose(self, found: Input, given: dict[str, str]) -> None:
        found.values.append(given.get("value", ""))
        found.shown.append("")
        self._text = [found.shown]

    def handle_data(self, data: str) -> None:
        for texts in self._text:
            texts[-1] += data if texts[-1] else data.lstrip()

    def handle_endtag(self, tag: str) -> None:
        self._text = []
        if tag == "select":
            self._select = None
