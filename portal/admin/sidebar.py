"""The admin site's sidebar."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from agent.incidents.models import Service
from agent.models import ChatModel
from agent.models.evaluation import EvaluationRun
from catalog.models import (
    AnalyticPath,
    Calendar,
    Dimension,
    Document,
    Entity,
    EntityKind,
    Instructions,
    Join,
    Metric,
    PersonalColumn,
    Source,
    Table,
    Term,
)
from fewshot.models import EvaluationSet, Example, ExampleSettings
from governance import approvals
from governance.models import ApiToken, ApprovalRequest, AuditRecord, Grant, User
from governance.sources.hold_rulings import listed_holds
from governance.workbench.models.delivery import Delivery
from governance.workbench.models.quality import QualityRule
from portal.admin.base import actor, admin_url
from portal.http.navigation import admin_groups


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    groups: dict[str, dict[Any, str]] = {
        _("Data"): {
            Source: "database",
            Table: "table",
            Join: "join_inner",
            PersonalColumn: "privacy_tip",
            QualityRule: "rule",
        },
        _("Vocabulary"): {
            Term: "menu_book",
            Document: "description",
            Instructions: "assignment",
            Metric: "functions",
            Dimension: "category",
            Example: "lightbulb",
        },
        _("Scope"): {AnalyticPath: "route", Entity: "deployed_code", EntityKind: "label"},
        _("Evaluation"): {EvaluationSet: "checklist", EvaluationRun: "speed"},
        _("Access"): {Grant: "key", User: "person", Group: "group", ApiToken: "password"},
        _("System"): {
            ChatModel: "neurology",
            Calendar: "calendar_month",
            ExampleSettings: "tune",
            Service: "dns",
            Delivery: "send",
            AuditRecord: "history",
        },
    }
    top = [
        {"title": _("Overview"), "icon": "home", "link": reverse("admin:index")},
        {
            "title": _("Approvals"),
            "icon": "approval",
            "link": admin_url(ApprovalRequest),
            "badge": approvals.count_waiting(actor(request)),
            "badge_variant": "primary",
            "badge_style": "solid",
        },
        {
            "title": _("Held data"),
            "icon": "lock",
            "link": reverse("held"),
            "badge": listed_holds(actor(request)).filter(ruled=False).count(),
            "badge_variant": "warning",
        },
        {"title": _("Inbox"), "icon": "inbox", "link": reverse("inbox")},
        {"title": _("Diagnostics"), "icon": "troubleshoot", "link": reverse("diagnostics")},
    ]
    curated: list[dict[str, Any]] = [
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
    work, *others = admin_groups(request)
    folded = [group | {"collapsible": True} for group in (*curated, *others)]  # all open, it is three screens long
    return [{"items": top}, work, *folded]
