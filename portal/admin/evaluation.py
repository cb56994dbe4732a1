"""Evaluation runs and their reports."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agent.evaluation import reports, runs
from agent.models.evaluation import EvaluationRun, Verdict
from catalog.info import Format
from governance.charts.drawing import vega_json
from governance.charts.fields import Column
from governance.charts.spec import Chart, ChartType
from governance.models import Role
from governance.workbench import jobs
from portal.admin.base import PAGE_SIZE, Operation, ReadOnlyAdmin, actor, badge
from portal.admin.evaluation_sets import SetFilter
from portal.http.context import requested_page

State = EvaluationRun.State
TONES = {State.RUNNING: "info", State.UNFINISHED: "warning", State.DONE: "success"}


@admin.register(EvaluationRun)
class RunAdmin(ReadOnlyAdmin):
    reading_role = Role.STEWARD
    intro = _("Each run asks a set's questions and scores the answers. Start one from the page of an evaluation set.")
    has_history = False
    operations = [
        Operation("stop", _("Stop"), "stop", applies=lambda run: run.state == State.RUNNING),
        Operation("resume", _("Resume"), "play_arrow", applies=lambda r: r.state == State.UNFINISHED and not r.digest),
    ]
    list_display = ["__str__", "status_badge", "accuracy", "user", "model", "examples", "created_at"]
    list_filter: Any = [SetFilter]
    search_fields = ["name", "model"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return reports.counted(runs.visible_runs(actor(request)))

    has_module_permission = has_delete_permission = ReadOnlyAdmin.has_view_permission

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        runs.delete_run(actor(request), obj.pk)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        run: Any = self._object(request, object_id)
        reader, verdict = actor(request), request.GET.get("verdict", "")
        peers, report = reports.peers(reader, run), reports.report(reader, run)
        others = [each for each in peers if each != run]
        against = next((each for each in others if str(each.pk) == request.GET.get("against")), None)
        against = against or next((each for each in others if each.pk < run.pk), None)
        lines = [line for line in reports.lines(reader, run) if verdict in ("", line.verdict)]
        return self.page(
            request,
            "evaluation_run",
            title=run,
            opts=self.opts,
            original=run,
            status_badge=self.status_badge(run),
            operations=[each for each in self.operations if each.applies(run)],
            error=jobs.error_for(reader, run.job) if run.job else "",
            report=report,
            trend=_trend(peers[::-1]) if len(peers) > 1 else None,
            others=others,
            against=against,
            changes=against and reports.changes(reader, against, run),
            verdicts=[("", _("All")), *Verdict.choices],
            verdict=verdict,
            listed=requested_page(request, lines, PAGE_SIZE),
        )

    def stop(self, request: HttpRequest, run: EvaluationRun) -> None:
        runs.cancel_run(actor(request), run.pk)
        messages.success(request, gettext("The run is stopped. Resuming it keeps the verdicts so far."))

    def resume(self, request: HttpRequest, run: EvaluationRun) -> None:
        runs.resume_run(actor(request), run.pk)

    @admin.display(description=_("state"))
    def status_badge(self, run: EvaluationRun) -> str:
        return badge(run.state.label, TONES[run.state])

    @admin.display(description=_("accuracy"))
    def accuracy(self, run: Any) -> str:
        if not run.finished_at:
            return gettext("%(scored)d of %(cases)d scored") % vars(run)
        return f"{run.right / run.cases:.1%} ({run.right}/{run.cases})" if run.cases else "-"


def _trend(counted: list[Any]) -> str:
    rows = [
        (f"#{run.pk}", run.right / run.cases, *reports.wilson(run.right, run.cases)) for run in counted if run.cases
    ]
    lines = {gettext("Accuracy"): "metric", gettext("At least"): "bound", gettext("At most"): "bound"}
    shares = [Column(name=name, type="float", role=role, format=Format("percent")) for name, role in lines.items()]
    return vega_json([Column(name="", type="text"), *shares], rows, Chart(type=ChartType.LINE, y=(1, 2, 3)))
