"""A source's quick start: rule on flags, review proposals, try questions, and import from dbt."""

from collections.abc import Callable
from functools import wraps
from itertools import groupby
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from unfold.widgets import UnfoldAdminFileFieldWidget

from agent.onboarding import dbt, review
from agent.onboarding.candidates import DIMENSION, JOIN, METRIC
from agent.onboarding.proposals import TABLES_AT_ONCE
from agent.turns import services
from catalog.errors import Conflict, Invalid, NotFound
from catalog.models import Column, Source
from governance import audit
from governance.actors import Actor
from governance.metrics import retries
from governance.models import Role
from governance.sources.personal_columns import flagged_columns, rule_on_flags
from portal.admin.base import View, actor, admin_page, show
from portal.admin.personal_data import reasons
from portal.http.context import requested_page

ENTRIES_LISTED = 500  # of each outcome
PROPOSALS_LISTED = 900  # each is a field, and Django takes 1,000 in a form; the rest follow once these are accepted


def _of_source(view: Callable[[HttpRequest, Actor, Source], HttpResponse]) -> View:
    @wraps(view)
    def found(request: HttpRequest, pk: int) -> HttpResponse:
        def bound(request: HttpRequest, steward: Actor) -> HttpResponse:
            try:
                source = review.stewarded_source(steward, pk=pk)
            except NotFound as error:
                audit.record_refusal(actor(request), error, path=request.path)
                return show(request, "refused", status=404, title=_("Not allowed"), reason=error.message)
            return view(request, steward, source)

        return admin_page(Role.STEWARD)(bound)(request)

    return found


@_of_source
def quick_start(request: HttpRequest, steward: Actor, source: Source) -> HttpResponse:
    given = request.POST
    if "ask" in given:
        turn = services.start_turn(steward, services.Question(given["ask"], source=source.name))
        return redirect(reverse("chat", query={"thread": turn.thread_id}))
    if "grant" in given:
        review.grant_self(steward, source)
        messages.success(request, _("You can now read %(source)s.") % {"source": source})
        return redirect(request.get_full_path())
    chosen = {key.removeprefix("name-"): str(given[key]) for key in given if key.startswith("name-")}
    if request.method == "POST":
        try:
            accepted = retries.without_long_locks(review.accept, steward, source, chosen)
        except (Invalid, Conflict) as error:  # shown with the ticks and names as they were sent
            messages.error(request, error.message)
        else:
            messages.success(request, _("Proposals accepted: %(count)d.") % {"count": len(accepted)})
            return redirect(request.get_full_path())
    search = request.GET.get("search", "")
    listed = requested_page(request, review.tables_of(steward, source, search), TABLES_AT_ONCE)
    proposals = review.list_proposals(steward, source, [table.id for table in listed])
    info = review.described(steward, source)
    rows: list[dict[str, Any]] = [
        {
            "proposal": each,
            "table": info.short_name(each.table),
            "name": chosen.get(each.id) or each.name,
            "ticked": each.id in chosen if given else each.ticked,
        }
        for each in sorted(proposals, key=lambda each: not each.ticked)[:PROPOSALS_LISTED]
    ]
    titles = {METRIC: _("Metrics"), DIMENSION: _("Dimensions"), JOIN: _("Joins")}
    return show(
        request,
        "quickstart",
        title=_("Quick start: %(source)s") % {"source": source},
        source=source,
        search=search,
        searchable=bool(search) or len(info.tables) > TABLES_AT_ONCE or len(proposals) > len(rows),
        listed=listed,
        groups=[(kind, titles[kind], [row for row in rows if row["proposal"].kind == kind]) for kind in titles],
        proposed=len(rows),
        unlisted=len(proposals) - len(rows),
        trial=review.trial(steward, source, get_language()),
        flagged=flagged_columns(steward, source).count(),
        defined=bool(info.metrics),
        is_admin=steward.has_role(Role.ADMIN),
    )


@_of_source
def flags(request: HttpRequest, steward: Actor, source: Source) -> HttpResponse:
    rulings = {"full": _("Full mask"), "partial": _("Partial mask"), "cleared": _("Not personal"), "": _("Later")}
    if request.method == "POST":
        given = {
            key.removeprefix("ruling-"): str(request.POST[key]) for key in request.POST if key.startswith("ruling-")
        }
        if not all(pk.isdecimal() and len(pk) < 18 and ruling in rulings for pk, ruling in given.items()):
            raise Invalid(_("Choose a ruling."))
        masks = {int(pk): None if ruling == "cleared" else ruling for pk, ruling in given.items() if ruling}
        if overtaken := rule_on_flags(steward, source, masks):
            message = _("Someone has ruled otherwise on these meanwhile, and their ruling stands: %(columns)s")
            messages.warning(request, message % {"columns": ", ".join(map(str, overtaken))})
        messages.success(request, _("Rulings saved: %(count)d.") % {"count": len(masks) - len(overtaken)})
        return redirect("quickstart", source.pk)
    waiting = flagged_columns(steward, source)
    listed = list(waiting[:PROPOSALS_LISTED])

    def row(column: Column) -> tuple[Column, str, str]:
        # One that only could not be read is cleared by the next scan, unless a ruling makes its mask permanent.
        return column, reasons(column), column.personal_mask if column.personal_kinds else ""

    return show(
        request,
        "quickstart_flags",
        title=_("Quick start: %(source)s") % {"source": source},
        source=source,
        rulings=rulings,
        tables=[(table, list(map(row, columns))) for table, columns in groupby(listed, lambda column: column.table)],
        unlisted=waiting.count() - len(listed),
    )


@_of_source
def dbt_import(request: HttpRequest, steward: Actor, source: Source) -> HttpResponse:
    """The browser keeps the file and sends it twice, so nothing is stored between the preview and the import."""
    plan = None
    if request.method == "POST":
        if "manifest" not in request.FILES:
            raise Invalid(_("Choose a manifest.json first."))
        manifest = dbt.read_manifest(request.FILES["manifest"])  # type: ignore[arg-type]
        if previewed := request.POST.get("previewed"):
            replace = "replace" in request.POST
            plan, saved = retries.without_long_locks(
                dbt.import_manifest, steward, source, manifest, replace=replace, previewed=previewed
            )
            messages.success(request, _("Imported from dbt. Changes: %(count)d.") % {"count": saved})
            if plan.postponed:
                messages.warning(request, plan.remainder)
            return redirect("quickstart", source.pk)
        plan = retries.without_long_locks(dbt.preview_manifest, steward, source, manifest)
    groups = (
        [(action, [each for each in plan.entries if each.action is action]) for action in dbt.Action] if plan else []
    )
    return show(
        request,
        "quickstart_dbt",
        title=_("Quick start: %(source)s") % {"source": source},
        source=source,
        limit=dbt.MAX_MEGABYTES,
        file_input=UnfoldAdminFileFieldWidget().render("manifest", None, {"id": "id_manifest", "accept": ".json"}),
        plan=plan,
        groups=[(action, len(all_), all_[:ENTRIES_LISTED], len(all_[ENTRIES_LISTED:])) for action, all_ in groups],
    )


urlpatterns = [
    path("admin/quick-start/<int:pk>/", quick_start, name="quickstart"),
    path("admin/quick-start/<int:pk>/personal-data/", flags, name="quickstart_flags"),
    path("admin/quick-start/<int:pk>/dbt/", dbt_import, name="quickstart_dbt"),
]
