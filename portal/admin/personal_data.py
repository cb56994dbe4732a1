"""The review of personal columns, and of the data that is held since a sync."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext, gettext_lazy, ngettext
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from unfold.widgets import UnfoldAdminSelectWidget

from catalog.errors import Invalid
from catalog.models import Column, Hold, PersonalColumn
from governance.actors import Actor, require_role
from governance.models import Role
from governance.pii.column_names import LABELS
from governance.sources import personal_columns
from governance.sources.hold_rulings import listed_holds, rule_on_holds
from portal.admin.base import ReadOnlyAdmin, actor, admin_page, admin_url, badge, show
from portal.admin.curated import SourceFilter
from portal.http.context import requested_page

Personal = Column.Personal
TONES = {Personal.FLAGGED: "warning", Personal.CONFIRMED: "info", Personal.CLEARED: "success"}


class StateFilter(admin.SimpleListFilter):
    """Columns in which nothing was found are listed only when asked for, or searched."""

    title: Any = gettext_lazy("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Personal.choices

    def choices(self, changelist: Any) -> Any:
        default, *others = super().choices(changelist)
        return [default | {"display": gettext_lazy("Flagged or ruled")}, *others]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Column]) -> QuerySet[Column]:
        if self.value():
            return queryset.filter(personal=self.value())
        return queryset if request.GET.get("q") else queryset.exclude(personal=Personal.NO)


class RescanForm(forms.Form):
    def __init__(self, request: HttpRequest, data: QueryDict | None = None) -> None:
        super().__init__(data, initial={"source": request.GET.get("source")})
        self.fields["source"] = forms.ModelChoiceField(
            actor(request).stewarded_sources(),
            empty_label=None,
            widget=UnfoldAdminSelectWidget({"aria-label": gettext_lazy("source")}),
        )


@admin.register(PersonalColumn)
class PersonalDataAdmin(ReadOnlyAdmin):
    reading_role = Role.STEWARD
    intro = gettext_lazy(
        "A flagged or personal column is masked for everyone, unless a grant reveals it. "
        "Columns are flagged by their values and their names. Search for any other to mark it."
    )
    list_before_template = "admin/steward/personal_data.html"
    source_lookup = "table__source"
    actions: Any = ["mask_fully", "mask_partly", "clear"]
    list_display = ["column", "state", "found", "ruling"]
    list_display_links = None
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    list_filter = [SourceFilter, StateFilter]
    search_fields = ["name", "table__name", "table__schema", "table__source__name"]
    searched_by_place = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Column]:
        return personal_columns.listed_columns(actor(request))

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        waiting_first = Case(When(personal=Personal.FLAGGED, then=0), default=1)
        return [waiting_first, "table_id", "position"]

    def get_urls(self) -> list[URLPattern]:
        rescan = self.route("rescan/", require_POST(self.rescan), "rescan")
        return [rescan, self.route("<int:pk>/rule/", require_POST(self.rule), "rule"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(
            request, {"rescan_form": RescanForm(request), "title": gettext_lazy("Personal data")}
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(admin_url(Column, "change", object_id))

    @admin.display(description=gettext_lazy("column"), ordering="name")
    def column(self, column: Column) -> str:
        html = '<a href="{}"><span class="text-subtle">{}.</span><b>{}</b></a>'
        return format_html(html, admin_url(Column, "change", column.pk), column.table, column.name)

    @admin.display(description=gettext_lazy("state"), ordering="personal")
    def state(self, column: Column) -> str:
        return badge(column.get_personal_display(), TONES.get(Personal(column.personal), ""))

    @admin.display(description=gettext_lazy("found"))
    def found(self, column: Column) -> str:
        return reasons(column)

    @admin.display(description=gettext_lazy("ruling"))
    def ruling(self, column: Column) -> str:
        chosen = column.personal_mask if column.personal == Personal.CONFIRMED else column.personal
        context = {"action": admin_url(PersonalColumn, "rule", column.pk), "chosen": chosen}
        return render_to_string("admin/steward/ruling.html", context)

    @admin.action(description=gettext_lazy("Personal, with a full mask"), permissions=["view"])
    def mask_fully(self, request: HttpRequest, queryset: QuerySet[Column]) -> None:
        _rule(request, queryset.values_list("pk", flat=True), Column.Mask.FULL)

    @admin.action(description=gettext_lazy("Personal, with a partial mask"), permissions=["view"])
    def mask_partly(self, request: HttpRequest, queryset: QuerySet[Column]) -> None:
        _rule(request, queryset.values_list("pk", flat=True), Column.Mask.PARTIAL)

    @admin.action(description=gettext_lazy("Not personal"), permissions=["view"])
    def clear(self, request: HttpRequest, queryset: QuerySet[Column]) -> None:
        _rule(request, queryset.values_list("pk", flat=True), None)

    def rule(self, request: HttpRequest, pk: int) -> HttpResponse:
        ruling = request.POST.get("ruling")
        if ruling not in (*Column.Mask.values, Personal.CLEARED):
            raise Invalid(gettext("Choose a ruling."))
        _rule(request, [pk], None if ruling == Personal.CLEARED else ruling)
        return redirect(f"{admin_url(PersonalColumn)}?{QueryDict(request.POST.get('filters')).urlencode()}")

    def rescan(self, request: HttpRequest) -> HttpResponse:
        require_role(actor(request), Role.STEWARD)
        form = RescanForm(request, request.POST)
        if not form.is_valid():
            raise Invalid(gettext("Choose one of your sources."))
        source = form.cleaned_data["source"]
        messages.success(request, personal_columns.rescan(actor(request), source).summary)
        return redirect(admin_url(PersonalColumn, source=source.pk))


def reasons(column: Column) -> str:
    found = [LABELS[kind] for kind in column.personal_kinds]
    explained = column.sampling == Column.Sampling.DONE or (found and column.sampling == Column.Sampling.SKIPPED)
    return ", ".join(map(str, found if explained else [*found, column.get_sampling_display()]))


def _rule(request: HttpRequest, ids: Iterable[int], mask: str | None) -> None:
    count = len(personal_columns.rule_on(actor(request), list(ids), personal=mask is not None, mask=mask))
    done = ngettext("Ruled on %(count)d column.", "Ruled on %(count)d columns.", count)
    messages.success(request, done % {"count": count})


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
