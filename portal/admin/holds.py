"""What is held since a sync, and the rulings on it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.models import Column, Hold
from governance.actors import Actor
from governance.models import Role
from governance.sources.hold_rulings import listed_holds, rule_on_holds
from portal.admin.base import admin_page, show
from portal.http.context import requested_page

LISTED = 500  # each is a field, and Django takes 1,000 in a form


@admin_page(Role.STEWARD)
def held(request: HttpRequest, steward: Actor) -> HttpResponse:
    if request.method == "POST":
        ids, ruling = request.POST.getlist("hold"), request.POST.get("ruling")
        if not ids or not all(each.isdecimal() and len(each) < 18 for each in ids) or ruling not in ("keep", "release"):
            raise Invalid(_("Tick at least one row, then keep or release it."))
        count = rule_on_holds(steward, list(map(int, ids)), keep=ruling == "keep")
        done = _("Kept protected: %(count)d.") if ruling == "keep" else _("Released: %(count)d.")
        messages.success(request, done % {"count": count})
        return redirect(request.get_full_path())
    kept = "kept" in request.GET
    listed = requested_page(request, listed_holds(steward).filter(ruled=kept), LISTED)
    rows = [(hold, _effects(hold)) for hold in listed]
    return show(request, "holds", title=_("Held data"), kept=kept, listed=listed, rows=rows)


def _effects(hold: Hold) -> list[str]:
    flagged = hold.flagged and hold.column and hold.column.personal == Column.Personal.FLAGGED
    effects = [
        (hold.level_before is not None, hold.get_level_display()),
        (flagged, _("Masked as personal")),
        (hold.binds_grants, _("Hidden or masked by the same grants")),
        (hold.closes_grants, _("Grants that rely on this name are closed. Keeping ends them.")),
    ]
    return [text for applies, text in effects if applies]


urlpatterns = [path("admin/held/", held, name="held")]
