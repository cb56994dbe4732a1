"""The URL of each page that the lower layers link to."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import Model
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from catalog.semantic.calendar import Period
from governance.runtime.links import Link


def _url(name: str, /, *args: object, **query: object) -> str:
    return reverse(name, args=args, query={key: str(value) for key, value in query.items() if value})


def _admin(model: type[Model], page: str) -> str:
    return f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}"


def _why(request: Mapping[str, Any], after: Period, before: Period | None = None) -> str:
    """The chat page runs `explain_change` with these arguments, as whoever opens the link."""
    metric, filters = request["metric"], request.get("filters")
    arguments = {
        "source": request.get("source"),
        "metric": metric if isinstance(metric, str) else metric[0],
        "filters": [filters] if isinstance(filters, str) else filters,
    }
    for side, period in (("before", before), ("after", after)):
        arguments |= {f"{side}_start": period.start, f"{side}_end": period.last} if period else {}
    given = {name: value for name, value in arguments.items() if value}
    return _url("chat", why=json.dumps(given, default=str, ensure_ascii=False, separators=(",", ":")))


BUILDERS: dict[Link, Callable[..., str]] = {
    Link.CHAT: lambda thread=None: _url("chat", thread=thread),
    Link.WHY: _why,
    Link.REQUESTS: lambda: _url("requests"),
    Link.ALERTS: lambda: _url("alerts"),
    Link.UNSUBSCRIBE: lambda token: _url("unsubscribe", token),
    Link.INVITATION: lambda pk, token: _url("invitation", urlsafe_base64_encode(str(pk).encode()), token),
    Link.DOCUMENT: lambda slug="": _url("document", slug) if slug else _url("documents"),
    Link.EXAMPLE: lambda pk, entity="": _url("example", pk, entity=entity),
    Link.INCIDENT: lambda pk: _url("incident", pk),
    Link.BOARD: lambda pk: _url("board", pk),
    Link.MART: lambda pk: _url("mart", pk),
    Link.PIPELINE: lambda pk: _url("pipeline", pk),
    Link.SAVED_QUERY: lambda pk: _url("editor", saved=pk),
    Link.QUALITY: lambda source: _url("quality", catalog=source),
    Link.LINEAGE: lambda source, table, column: _url("lineage", catalog=source, table=table, column=column),
    Link.PERSONAL_COLUMNS: lambda source: _url("admin:catalog_personalcolumn_changelist", source=source),
    Link.NEW_SOURCE: lambda name: _url("admin:catalog_source_add", name=name),
    Link.SEARCH: lambda model, words: _url(_admin(model, "changelist"), q=words),
    Link.EDIT: lambda model, pk: _url(_admin(model, "change"), pk),
}
