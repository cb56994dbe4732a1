"""The pipelines that a user may follow, and each one's schedule and runs."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from governance.actors import Actor
from governance.workbench import jobs, pipelines
from portal.pages.outcomes import page, reporting

PAGE_SIZE = 25


@page
def listing(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        _press(request, actor, request.POST.get("pipeline", ""))
        return redirect(request.get_full_path())
    found = pipelines.list_pipelines(actor)
    found.sort(key=lambda each: not each.failing)
    shown = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "pages/pipelines.html", {"page": shown, "live": any(each.running for each in shown)})


@page
def detail(request: HttpRequest, actor: Actor, pipeline_id: str) -> HttpResponse:
    pipeline = pipelines.get_pipeline(actor, pipeline_id)
    context = {"pipeline": pipeline, "when": request.POST.get("when", pipeline.when), "live": pipeline.running}
    if "when" in request.POST:
        try:
            pipelines.set_schedule(actor, pipeline_id, request.POST["when"])
        except Invalid as error:
            context["fault"] = error.message
        else:
            messages.success(request, _("The schedule was saved."))
            return redirect(request.path)
    elif request.method == "POST":
        _press(request, actor, pipeline_id)
        return redirect(request.path)
    runs = Paginator(pipeline.runs(), PAGE_SIZE).get_page(request.GET.get("page"))
    errors = jobs.errors_for(actor, runs)
    context |= {"page": runs, "runs": zip(runs, errors, strict=True), "zone": timezone.get_default_timezone_name()}
    return render(request, "pages/pipeline.html", context)


def _press(request: HttpRequest, actor: Actor, pipeline_id: str) -> None:
    with reporting(request):
        (pipelines.stop_run if "stop" in request.POST else pipelines.run_now)(actor, pipeline_id)


urlpatterns = [path("pipelines", listing, name="pipelines"), path("pipelines/<pipeline_id>", detail, name="pipeline")]
