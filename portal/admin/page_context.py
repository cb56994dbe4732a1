"""What Ask AI passes on from the admin site's lists and objects."""

from typing import Any

from django.db.models import Model
from django.db.models.options import Options

from catalog.models import PersonalColumn, Source, Table
from governance.models import ApprovalRequest, AuditRecord, Grant

PAGES: dict[type[Model], str] = {
    Source: "sources",
    Table: "catalog",
    PersonalColumn: "pii",
    Grant: "grants",
    ApprovalRequest: "approvals",
    AuditRecord: "audit",
}


def context_of(options: "Options[Any] | None", shown: Model | None) -> dict[str, object]:
    page = PAGES.get(options.model) if options else None
    return {"page": page, **_about(shown)} if page else {}


def _about(shown: Model | None) -> dict[str, object]:
    match shown:
        case Source():
            return {"catalog": shown.name}
        case Table():
            return _about(shown.source) | {"table": shown.short_name}
        case PersonalColumn():
            return _about(shown.table) | {"column": shown.name}
        case Grant():
            return _about(shown.table or shown.source) | {"grant": shown.pk, "user": shown.user, "group": shown.group}
        case ApprovalRequest():
            return _about(shown.source) | {"request": shown.pk}
        case AuditRecord():
            return {"record": shown.number, "event": shown.event, "request_id": shown.request_id}
    return {}
