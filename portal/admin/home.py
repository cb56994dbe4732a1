"""The admin site's home page: the first steps until they are done, and the dashboard."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from agent.llm import active_model
from agent.models import ChatModel
from catalog.models import (
    Dimension,
    Metric,
    Source,
    Table,
)
from catalog.models.schema import MART_STORE
from governance import curation
from governance.grants import closed_grants
from governance.models import Grant, Role, User
from portal.admin.base import actor, admin_url
from portal.admin.dashboard import dashboard


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    link: str  # empty while an earlier step stands in the way
    done: bool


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
    return context | dashboard(reader)


def _admin_steps() -> list[Step]:
    sources = Source.objects.exclude(name=MART_STORE)
    source = sources.filter(synced_at=None).first() or sources.first()
    synced = sources.exclude(synced_at=None).first()
    return [
        Step(
            _("Connect a source"),
            _("PostgreSQL, MySQL, Trino, SQLite or DuckDB. Oracle too, though not verified on a live server."),
            admin_url(Source, "add"),
            bool(source),
        ),
        Step(
            _("Sync it"),
            _("Steward reads its tables, columns and keys."),
            admin_url(Source, "change", source.pk) if source else "",
            bool(synced),
        ),
        _metric_step(synced, done=Metric.objects.exists()),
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
        _metric_step(reader.stewarded_sources().first(), done=curation.visible(reader, Metric).exists()),
        Step(
            _("Define a dimension"),
            _("Something to group or filter a metric by."),
            admin_url(Dimension, "add"),
            curation.visible(reader, Dimension).exists(),
        ),
    ]


def _metric_step(source: Source | None, *, done: bool) -> Step:
    text = _("Accept those that the quick start proposes. Questions about them get certified answers, with no model.")
    return Step(_("Define metrics"), text, reverse("quickstart", args=[source.pk]) if source else "", done)
