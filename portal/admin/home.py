"""The admin site's home page and sidebar."""

from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from agent.llm import active_model
from agent.models import ChatModel
from catalog.models import (
    AnalyticPath,
    Dimension,
    Document,
    Entity,
    EntityKind,
    Join,
    Metric,
    PersonalColumn,
    RoleMetric,
    Source,
    Table,
    Term,
)
from fewshot.models import Example, ExampleSettings
from governance import approvals, curation
from governance.grants import closed_grants
from governance.models import ApiToken, ApprovalRequest, AuditRecord, Grant, Role, User
from portal.admin.base import actor, admin_url


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    link: str  # empty while an earlier step stands in the way
    done: bool


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    groups: dict[str, dict[Any, str]] = {
        _("Data"): {Source: "database", Table: "table", Join: "join_inner", PersonalColumn: "privacy_tip"},
        _("Vocabulary"): {
            Term: "menu_book",
            Document: "description",
            Metric: "functions",
            Dimension: "category",
            Example: "lightbulb",
        },
        _("Scope"): {AnalyticPath: "route", Entity: "deployed_code", EntityKind: "label", RoleMetric: "calculate"},
        _("Access"): {Grant: "key", User: "person", Group: "group", ApiToken: "password"},
        _("System"): {ChatModel: "neurology", ExampleSettings: "tune", AuditRecord: "history"},
    }
    top = [
        {"title": _("Back to chat"), "icon": "forum", "link": reverse("chat")},
        {"title": _("Overview"), "icon": "home", "link": reverse("admin:index")},
        {
            "title": _("Approvals"),
            "icon": "approval",
            "link": admin_url(ApprovalRequest),
            "badge": approvals.count_waiting(actor(request)),
            "badge_variant": "primary",
            "badge_style": "solid",
        },
        {"title": _("Diagnostics"), "icon": "troubleshoot", "link": reverse("diagnostics")},
    ]
    return [{"items": top}] + [
        {
            "title": title,
            "items": [
                {"title": capfirst(model._meta.verbose_name_plural), "icon": icon, "link": admin_url(model)}
                for model, icon in icons.items()
                if admin.site.get_model_admin(model).has_view_permission(request)
            ],
        }
        for title, icons in groups.items()
    ]


def overview(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    reader = actor(request)
    context["title"] = _("Overview")
    context["totals"] = [
        (capfirst(model._meta.verbose_name_plural), curation.visible(reader, model).count(), admin_url(model))
        for model in (Source, Table, Metric, Dimension, Grant, User)
        if reader.has_role(curation.reading_role(model))
    ]
    context["closed_grants"] = len(closed_grants(curation.visible(reader, Grant)))
    context["steps"] = steps = _admin_steps() if reader.has_role(Role.ADMIN) else _steward_steps(request)
    context["steps_done"] = sum(step.done for step in steps)
    context["next_step"] = next((step for step in steps if step.link and not step.done), None)
    return context


def _admin_steps() -> list[Step]:
    source = Source.objects.filter(synced_at=None).first() or Source.objects.first()
    synced = Source.objects.exclude(synced_at=None).first()
    return [
        Step(_("Connect a source"), _("PostgreSQL, SQLite or DuckDB."), admin_url(Source, "add"), bool(source)),
        Step(
            _("Sync it"),
            _("Steward reads its tables, columns and keys."),
            admin_url(Source, "change", source.pk) if source else "",
            bool(synced),
        ),
        Step(
            _("Grant access"),
            _("Without a grant nobody reads a table, not even an admin."),
            admin_url(Grant, "add", source=synced.pk) if synced else "",
            Grant.objects.exists(),
        ),
        Step(
            _("Invite people"),
            _("Each gets a link at which to choose a password."),
            admin_url(User, "add"),
            User.objects.count() > 1,
        ),
        _metric_step(possible=bool(synced), done=Metric.objects.exists()),
        Step(
            _("Connect a model"),
            _("It answers the questions that metrics do not cover."),
            admin_url(ChatModel, "add"),
            active_model() is not None,
        ),
    ]


def _steward_steps(request: HttpRequest) -> list[Step]:
    reader = actor(request)
    if not reader.stewarded_sources().exists():
        return []
    return [
        Step(
            _("Describe the tables"),
            _("Say what they hold, in the words that people use."),
            admin_url(Table),
            curation.visible(reader, Table).exclude(description="").exists(),
        ),
        _metric_step(possible=True, done=curation.visible(reader, Metric).exists()),
        Step(
            _("Define a dimension"),
            _("Something to group or filter a metric by."),
            admin_url(Dimension, "add"),
            curation.visible(reader, Dimension).exists(),
        ),
    ]


def _metric_step(*, possible: bool, done: bool) -> Step:
    text = _("Questions about it get certified answers, with no model involved.")
    return Step(_("Define a metric"), text, admin_url(Metric, "add") if possible else "", done)
