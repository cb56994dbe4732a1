"""The pipelines that a user may follow, and each one's schedule and runs."""

from contextlib import nullcontext
from dataclasses import replace

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Invalid
from governance.actors import Actor
from governance.workbench import jobs, pipelines
from governance.workbench.models.jobs import Schedule
from portal.http import stale_forms
from portal.http.context import requested_page
from portal.pages.outcomes import page, reporting

PAGE_SIZE = 25


class ScheduleForm(forms.Form):
    when = forms.CharField(label=gettext_lazy("Schedule"), required=False)


@page
def listing(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        _press(request, actor, request.POST.get("pipeline", ""))
        return redirect(request.get_full_path())
    found = pipelines.list_pipelines(actor)
    found.sort(key=lambda each: not each.failing)
    shown = requested_page(request, found, PAGE_SIZE)
    return render(request, "pages/pipelines.html", {"page": shown, "live": any(each.running for each in shown)})


@page
def detail(request: HttpRequest, actor: Actor, pipeline_id: str) -> HttpResponse:
    if request.method == "POST" and "when" not in request.POST:
        pipelines.get_pipeline(actor, pipeline_id)
        _press(request, actor, pipeline_id)
        return redirect(request.path)
    with transaction.atomic() if request.POST else nullcontext():
        pipeline = pipelines.get_pipeline(actor, pipeline_id)
        if request.POST and pipeline.schedule:
            locked = Schedule.objects.select_for_update().filter(pk=pipeline.schedule.pk)
            pipeline = replace(pipeline, schedule=locked.first())
        form = stale_forms.bind(request.POST, lambda sent: ScheduleForm(sent, initial={"when": pipeline.when}))
        if form.is_valid():
            try:
                pipelines.set_schedule(actor, pipeline_id, form.cleaned_data["when"])
            except Invalid as error:
                form.add_error(None, error.message)
            else:
                messages.success(request, _("The schedule was saved."))
                return redirect(request.path)
    fault = " ".join(str(error) for errors in form.errors.values() for error in errors)
    context = {"pipeline": pipeline, "form": form, "fault": fault, "live": pipeline.running}
    runs = requested_page(request, pipeline.runs(), PAGE_SIZE)
    errors = jobs.errors_for(actor, runs)
    context |= {"page": runs, "runs": zip(runs, errors, strict=True), "zone": timezone.get_default_timezone_name()}
    return render(request, "pages/pipeline.html", context)


def _press(request: HttpRequest, actor: Actor, pipeline_id: str) -> None:
    with reporting(request):
        (pipelines.stop_run if "stop" in request.POST else pipelines.run_now)(actor, pipeline_id)


urlpatterns = [path("pipelines", listing, name="pipelines"), path("pipelines/<pipeline_id>", detail, name="pipeline")]
