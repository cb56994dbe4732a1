"""Turns a Sentry event into a trace as its language prints one. It never reads user, request or vars."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from agent.incidents.intake.formats import Report, text_at, value_at
from catalog.errors import Invalid

_EVENT_AT = {"event_alert": "data.event", "error": "data.error"}


def reports_in(resource: str, records: list[dict[str, Any]]) -> list[Report]:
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
