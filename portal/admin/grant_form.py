"""The grant form: one choice for each column, in place of the lists that a grant stores."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminRadioSelectWidget, UnfoldBooleanSwitchWidget

from catalog.models import Column
from governance.grants import closed_grants
from governance.models import Grant
from governance.models.grants import EVERYTHING
from portal.admin.curated import CuratedForm
from portal.admin.fields import code_area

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
