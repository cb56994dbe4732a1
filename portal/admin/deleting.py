"""What a deletion takes with it. All is counted, and what the reader may see is named."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model, QuerySet
from django.db.models.deletion import Collector
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from agent.incidents.intake import selectors
from agent.incidents.models import Incident
from catalog.models import Column, Source
from governance.actors import EntryPoint
from governance.workbench import maintenance, marts
from governance.workbench.models.jobs import Schedule
from governance.workbench.models.marts import Mart
from governance.workbench.quality import checks
from portal.http.context import actor_of

MOST_NAMED = 100  # of one kind
# Bookkeeping, and the parts of something that is listed itself. Any other model is listed, a new one too.
UNLISTED = {
    "admin.LogEntry",
    "agent.Action",
    "agent.Comparison",
    "agent.Event",
    "agent.ExampleScore",
    "agent.McpClient",
    "agent.Reply",
    "agent.Result",
    "agent.ToolCall",
    "agent.Trace",
    "agent.Turn",
    "governance.Pace",
    "incidents.SeenEvent",
    "incidents.SlackMessage",
    "workbench.AlertState",
    "workbench.Alert_unsubscribed",
    "workbench.Breakage",
    "workbench.Delivery",
    "workbench.Preferences",
    "workbench.Subscription_unsubscribed",
    "workbench.ExportChunk",
    "workbench.SchemaChange_grants",
}
TITLES = {  # of those whose own plural name would not do
    "agent.InboxItem": _("questions in the inbox"),
    "agent.DraftRun": _("drafting runs"),
    "agent.EvaluationResult": _("evaluation results"),
    "agent.McpCall": _("MCP calls"),
    "agent.Rating": _("ratings of answers"),
    "agent.Repair": _("remembered query repairs"),
    "catalog.Hold": _("holds on renamed or derived data"),
    "governance.User_groups": _("group memberships"),
    "guardian.GroupObjectPermission": _("roles on sources and services"),
    "guardian.UserObjectPermission": _("roles on sources and services"),
    "incidents.Fix": _("proposed fixes"),
    "workbench.Board_groups": _("shares of boards"),
    "workbench.Board_users": _("shares of boards"),
    "workbench.Alert_groups": _("recipients of alerts"),
    "workbench.Alert_users": _("recipients of alerts"),
    "workbench.EditorRun": _("queries in the editor's history"),
    "workbench.Export": _("exports and editor results"),
    "workbench.Job": _("job runs"),
    "workbench.MartNotice": _("notices about data marts"),
    "workbench.Mart_groups": _("shares of data marts"),
    "workbench.Mart_users": _("shares of data marts"),
    "workbench.QualityCheck": _("quality check results"),
    "workbench.Schedule": _("pipeline schedules"),
    "workbench.Upload": _("uploaded spreadsheets"),
}
VISIBLE = {Mart: marts.visible, Incident: selectors.visible}  # of those that are shown outside the admin site
PIPELINES = {Source: [maintenance.SYNC, maintenance.PII_SCAN, checks.PIPELINE], Mart: [marts.REFRESH]}


def summary(request: HttpRequest, chosen: Iterable[Model]) -> tuple[list[str], dict[str, int]]:
    """Return the lines that name things, and the count of each kind."""
    chosen = list(chosen)
    counts: dict[str, int] = defaultdict(int)
    listed = list(map(str, chosen))
    for model, ids in _going(chosen).items():
        title = str(TITLES.get(model._meta.label, model._meta.verbose_name_plural))
        counts[title] += len(ids)
        others = ids - {obj.pk for obj in chosen if type(obj) is model}
        if names := _names(request, model, others):
            listed.append(format_html("<b>{}:</b> {}", capfirst(title), " · ".join(names)))
    return listed, dict(counts)


def _going(chosen: list[Model]) -> dict[type[Model], set[Any]]:
    collector = Collector(DEFAULT_DB_ALIAS)
    collector.collect(chosen)
    going = defaultdict(set, {model: {obj.pk for obj in found} for model, found in collector.data.items()})
    for queryset in collector.fast_deletes:
        if queryset.model._meta.label not in UNLISTED:
            going[queryset.model].update(queryset.values_list("pk", flat=True))
    for model, kinds in PIPELINES.items():  # a schedule names its subject without a foreign key
        schedules = Schedule.objects.filter(kind__in=kinds, key__in=list(map(str, going[model])))
        going[Schedule].update(schedules.values_list("pk", flat=True))
    return {model: ids for model, ids in going.items() if ids and model._meta.label not in UNLISTED}


def _names(request: HttpRequest, model: type[Model], ids: set[Any]) -> list[str]:
    names = sorted(map(str, _readable(request, model).filter(pk__in=sorted(ids)[:MOST_NAMED])))
    if names and (rest := len(ids) - len(names)):
        names.append(ngettext("and %(count)d more", "and %(count)d more", rest) % {"count": rest})
    return names


def _readable(request: HttpRequest, model: type[Model]) -> QuerySet[Any]:
    """Nothing, unless a page shows it to this reader: a thread's or a saved query's name is its owner's alone."""
    if model in VISIBLE:
        return VISIBLE[model](actor_of(request, EntryPoint.ADMIN))
    if model is not Column and admin.site.is_registered(model):  # their tables say enough of columns
        page = admin.site.get_model_admin(model)
        if page.has_view_permission(request):
            return page.get_queryset(request)
    return model._default_manager.none()
