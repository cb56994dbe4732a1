"""Grants. The form shows one choice for each column, in place of the lists that a grant stores."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern, path, reverse
from django.utils.formats import date_format
from django.utils.html import format_html, format_html_join
from django.utils.timezone import localtime
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminRadioSelectWidget, UnfoldBooleanSwitchWidget

from catalog.models import Column
from governance.curation.grants import Neighbours, State, closed_grants, named, statuses, twin_of
from governance.models import Grant
from governance.models.grants import EVERYTHING
from portal.admin.base import badge
from portal.admin.curated import CuratedAdmin, CuratedForm, SourceFilter
from portal.http.fields import code_area

SHOWN, HIDDEN, REVEALED = "shown", "hidden", "revealed"
ONE_TABLE, WHOLE_SOURCE = "table", "source"
TREATMENTS = {
    SHOWN: _("Shown"),
    HIDDEN: _("Hidden"),
    Column.Mask.FULL.value: _("Masked fully"),
    Column.Mask.PARTIAL.value: _("Masked partly"),
    REVEALED: _("Revealed"),
}


class ColumnChoices(forms.Widget):
    """Its value maps each of a table's column names to one of `TREATMENTS`."""

    def __init__(self, table_id: object = None) -> None:
        super().__init__()
        known = str(table_id).isdecimal()
        self.columns = list(Column.objects.filter(table_id=str(table_id)[:18], present=True)) if known else []

    def value_from_datadict(self, data: Any, files: Any, name: str) -> dict[str, str]:
        return {column.name: data.get(f"{name}-{column.pk}", "") for column in self.columns}

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        rows = [(column, (value or {}).get(column.name) or SHOWN) for column in self.columns]
        context = {
            "name": name,
            "rows": rows,
            "treatments": TREATMENTS,
            "url": reverse("admin:governance_grant_columns"),
        }
        return render_to_string("admin/steward/column_choices.html", context)


class GrantForm(CuratedForm):
    extent = forms.ChoiceField(
        label=_("Access to"),
        required=False,
        choices=[
            (WHOLE_SOURCE, _("The whole source, with every table that is added later")),
            (ONE_TABLE, _("One table")),
        ],
        widget=UnfoldAdminRadioSelectWidget,
    )
    columns = forms.Field(
        label=_("Columns"),
        required=False,
        help_text=_("A shown column that holds personal data is still masked. Revealed lifts that mask."),
    )
    reveal_all = forms.BooleanField(
        label=_("Reveal all personal data"),
        required=False,
        widget=UnfoldBooleanSwitchWidget,
        help_text=_("Lifts the automatic masks, also from columns that are flagged later."),
    )
    shown_on = {"hide": "columns", "mask": "columns", "reveal": "columns"}

    class Meta:
        widgets = {"rows": code_area("")}
        labels = {"user": _("Or one user")}
        help_texts = {
            "group": _("All its members get the access. The menu beside this field makes a new group."),
            "table": "",
            "expires_at": _("Leave it empty for a grant that lasts."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        grant: Grant = self.instance
        self.fields["columns"].widget = ColumnChoices(self["table"].value())
        self.initial["columns"] = dict.fromkeys(grant.reveal, REVEALED) | grant.mask | dict.fromkeys(grant.hide, HIDDEN)
        self.initial["extent"] = ONE_TABLE if self.initial.get("table") else WHOLE_SOURCE
        self.initial["reveal_all"] = EVERYTHING in grant.reveal
        self.closed_because = closed_grants([grant]).get(grant.pk) if grant.pk else None

    def clean_columns(self) -> dict[str, str]:
        # A column that was not on the page must not be shown unseen: the table was changed, or synced meanwhile.
        if not set(self.cleaned_data["columns"].values()) <= TREATMENTS.keys():
            raise ValidationError(_("Check what each of these columns should show, then save again."))
        return self.cleaned_data["columns"]

    def clean(self) -> dict[str, Any]:
        cleaned = super().clean()
        # Choosing another source empties the table, which must not pass for a choice of the whole source.
        if (cleaned.get("extent") or self.initial["extent"]) == ONE_TABLE and cleaned.get("table", "invalid") is None:
            self.add_error("table", _("Choose a table of this source, or choose to grant the whole source."))
        chosen, grant = cleaned.get("columns", {}).items(), self.instance
        revealed = [name for name, choice in chosen if choice == REVEALED]
        grant.hide = _in_order_of(grant.hide, [name for name, choice in chosen if choice == HIDDEN])
        grant.mask = {name: choice for name, choice in chosen if choice in Column.Mask.values}
        grant.reveal = _in_order_of(grant.reveal, [EVERYTHING, *revealed] if cleaned.get("reveal_all") else revealed)
        return cleaned


def _in_order_of(stored: list[str], chosen: list[str]) -> list[str]:
    """The same names in another order are no change."""
    return stored if set(stored) == set(chosen) else chosen


TONES = {State.IN_FORCE: "success", State.CLOSED: "danger", State.OVERRIDDEN: "danger"}
OVERRIDDEN = (State.OVERRIDDEN, State.PARTLY_OVERRIDDEN)


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return State.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[Grant]) -> QuerySet[Grant]:
        if not self.value():
            return queryset
        return queryset.filter(pk__in=[pk for pk, each in statuses(queryset).items() if each.state == self.value()])


@admin.register(Grant)
class GrantAdmin(CuratedAdmin):
    intro = _("Without a grant nobody reads a table, not even an admin. A person's grants add up.")
    form = GrantForm
    change_form_before_template = "admin/steward/closed_grant.html"
    names_follow = ("group", "user", "source", "table__source")
    source_lookup = "source"
    narrowed_by = {"table": "source"}
    fieldsets = [
        (_("Who"), {"fields": ["group", "user", "expires_at"]}),
        (_("What"), {"fields": ["source", "extent", "table", "columns", "rows", "reveal_all"]}),
    ]
    autocomplete_fields = ["group", "user", "source", "table"]
    list_display = ["holder", "source", "scope", "limits", "expiry", "state"]
    list_filter = [SourceFilter, StateFilter, "group"]
    search_fields = ["group__name", "user__username", "source__name", "table__name", "table__schema"]
    searched_by_place = True

    def get_urls(self) -> list[URLPattern]:
        columns = path("columns/", self.admin_site.admin_view(self.columns_view), name="governance_grant_columns")
        return [columns, *super().get_urls()]

    def columns_view(self, request: HttpRequest) -> HttpResponse:
        """The form fetches this when another table is picked."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        return HttpResponse(ColumnChoices(request.GET.get("table")).render("columns", {}))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        found = statuses(page.result_list)
        for grant in page.result_list:
            grant.status = found[grant.pk]
        return page

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        try:
            super().save_model(request, obj, form, change)
        except ValidationError:
            # The second request of a double click has got what it asked for.
            twin = None if change else twin_of(obj)
            if twin is None or twin.expires_at != obj.expires_at:
                raise
            obj.pk = twin.pk
            messages.info(request, gettext("This grant existed already, so no second one was made."))
        self._warn_of_overrides(request, obj)

    def _warn_of_overrides(self, request: HttpRequest, saved: Grant) -> None:
        beside = self.get_queryset(request).filter(source=saved.source)
        others = list(beside.filter(table=saved.table) if saved.table else beside)
        found = statuses(others)
        if (own := found[saved.pk]).state in OVERRIDDEN:
            messages.warning(request, f"{own.state.label}. {own.reason}")
        if lifted := [each for each in others if saved in found[each.pk].overridden_by]:
            warning = gettext("Grants add up, so this one lifts limits of: %(grants)s.")
            messages.warning(request, warning % {"grants": named(lifted)})

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, [obj])

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        deleted = list(queryset)
        for grant in deleted:
            super().delete_model(request, grant)
        neighbours = Neighbours(deleted)
        if left := list(dict.fromkeys(other for grant in deleted for other in neighbours.of(grant))):
            warning = gettext("Other grants still open the same data to some of the same people: %(grants)s.")
            messages.warning(request, warning % {"grants": named(left)})

    @admin.display(description=_("holder"))
    def holder(self, grant: Grant) -> str:
        icon = "group" if grant.group else "person"
        return format_html(
            '<span class="whitespace-nowrap"><span class="material-symbols-outlined steward-icon">{}</span>{}</span>',
            icon,
            grant.group or grant.user,
        )

    @admin.display(description=_("table"), ordering="table__name")
    def scope(self, grant: Grant) -> object:
        return grant.table.short_name if grant.table else _("Whole source")

    @admin.display(description=_("limits"))
    def limits(self, grant: Grant) -> str:
        parts = [
            (_("Hidden"), ", ".join(grant.hide)),
            (_("Masked"), ", ".join(grant.mask)),
            (_("Revealed"), ", ".join(grant.reveal)),
            (_("Rows"), grant.rows),
        ]
        line = '<div><span class="text-subtle">{}</span> <code>{}</code></div>'
        return format_html("<div>{}</div>", format_html_join("", line, (part for part in parts if part[1])))

    @admin.display(description=_("state"))
    def state(self, grant: Any) -> str:
        label = badge(grant.status.state.label, TONES.get(grant.status.state, "warning"))
        return format_html("<div>{}<br>{}</div>", label, grant.status.reason) if grant.status.reason else label

    @admin.display(description=_("expires"), ordering="expires_at")
    def expiry(self, grant: Grant) -> object:
        return date_format(localtime(grant.expires_at), "Y-m-d H:i") if grant.expires_at else _("Never")
