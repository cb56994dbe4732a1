"""Parses a webhook's body: Steward's own JSON, a Sentry event, or Spring Boot's logstash and ecs logs.

A Sentry event becomes a trace as its language prints one. Its user, request and vars are never read.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from catalog.errors import Invalid

MAX_RECORDS = 1000
_BELOW_ERROR = {"trace", "debug", "finest", "finer", "fine", "config", "info", "notice", "warn", "warning"}
_TRACE = ("trace", "stack_trace", "error.stack_trace", "traceback", "stack")


@dataclass(frozen=True)
class Report:
    """One occurrence of an error, not yet filtered."""

    text: str
    event_id: str = ""


def records_in(body: bytes) -> list[dict[str, Any]]:
    """One JSON object, an array of them, or one on each line."""
    text = body.decode("utf-8-sig", errors="replace")
    try:
        try:
            found = json.loads(text, strict=False)
        except json.JSONDecodeError:
            found = [json.loads(line, strict=False) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError):
        found = None
    records = found if isinstance(found, list) else [found]
    if not text.strip() or not all(isinstance(record, dict) for record in records):
        raise Invalid(_("Send a JSON object, an array of objects, or one object on each line."), code="invalid_json")
    if len(records) > MAX_RECORDS:
        message = _("Send at most %(limit)d records in one request.") % {"limit": MAX_RECORDS}
        raise Invalid(message, code="too_many_records")
    return records


def reports_in(records: list[dict[str, Any]]) -> list[Report]:
    """Leave out those below ERROR. One empty record does not cost a batch its other errors."""
    errors = [record for record in records if text_at(record, "level", "log.level").lower() not in _BELOW_ERROR]
    reports = [Report(text, text_at(record, "event_id", "event.id")) for record in errors if (text := _text(record))]
    if errors and not reports:
        raise Invalid(_('A report needs a "message" or a "trace", as text.'), code="empty_report")
    return reports


def value_at(record: Any, name: str) -> Any:
    """A dotted name is one key, or a way through nested objects."""
    if not isinstance(record, dict):
        return None
    if name in record or "." not in name:
        return record.get(name)
    first, _dot, rest = name.partition(".")
    return value_at(record.get(first), rest)


def text_at(record: Any, *names: str) -> str:
    """The first of them that is there. Anything but text or a whole number counts as missing."""
    values = (value_at(record, name) for name in names)
    texts = (str(value).replace("\0", "").rstrip() for value in values if type(value) in (str, int))
    return next(filter(None, texts), "")


def _text(record: dict[str, Any]) -> str:
    trace, logged = text_at(record, *_TRACE), text_at(record, "message", "error")
    kind = text_at(record, "error_type", "error.type")
    raised = ": ".join(filter(None, [kind, text_at(record, "error.message") or logged])) if kind not in trace else ""
    return "\n".join(filter(None, [logged if logged not in trace and logged not in raised else "", raised, trace]))


_EVENT_AT = {"event_alert": "data.event", "error": "data.error"}


def sentry_reports_in(resource: str, records: list[dict[str, Any]]) -> list[Report]:
    """Other resources reach the same address, and hold no error."""
    return [_report(value_at(record, _EVENT_AT[resource])) for record in records if resource in _EVENT_AT]


def _report(event: Any) -> Report:
    chain = _objects(event, "exception.values")  # the original cause first
    platform = text_at(event, "platform")
    if platform in ("java", "javascript", "node"):
        text = "\nCaused by: ".join("\n".join(_headed(error, platform)) for error in reversed(chain))
    else:
        text = "\n\n".join("\n".join(_python(error)) for error in chain)
    if not (text := text.strip() or text_at(event, "title", "message")):
        raise Invalid(_("This Sentry webhook holds no event."), code="empty_report")
    return Report(text, text_at(event, "event_id"))


def _objects(holder: Any, name: str) -> list[dict[str, Any]]:
    found = value_at(holder, name)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _heading(error: dict[str, Any], package: str = "") -> str:
    kind = ".".join(filter(None, [package, text_at(error, "type")]))
    return ": ".join(filter(None, [kind, text_at(error, "value")]))


def _python(error: dict[str, Any]) -> Iterator[str]:
    if frames := _objects(error, "stacktrace.frames"):
        yield "Traceback (most recent call last):"
    for frame in frames:
        path, line = text_at(frame, "abs_path", "filename", "module") or "?", text_at(frame, "lineno") or 0
        yield f'  File "{path}", line {line}, in {text_at(frame, "function") or "?"}'
        if source := text_at(frame, "context_line").strip():
            yield f"    {source}"
    yield _heading(error)


def _headed(error: dict[str, Any], platform: str) -> Iterator[str]:
    yield _heading(error, text_at(error, "module") if platform == "java" else "")
    for frame in reversed(_objects(error, "stacktrace.frames")):
        function, line = text_at(frame, "function") or "<anonymous>", text_at(frame, "lineno")
        if platform == "java":
            place = ":".join(filter(None, [text_at(frame, "filename") or "Unknown Source", line]))
            yield f"\tat {text_at(frame, 'module')}.{function}({place})"
        else:
            place = f"{text_at(frame, 'abs_path', 'filename')}:{line or 0}:{text_at(frame, 'colno') or 0}"
            yield f"    at {function} ({place})"
