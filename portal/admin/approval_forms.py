"""What a reviewer fills in. A kind that has options has a form of its own in `FORMS`."""

from contextlib import suppress
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from unfold.widgets import (
    UnfoldAdminIntegerFieldWidget,
    UnfoldAdminTextareaWidget,
    UnfoldAdminTextInputWidget,
    UnfoldBooleanWidget,
)

from catalog.errors import StewardError
from catalog.models import Column
from governance import access_requests
from governance.models import ApprovalRequest
from governance.models.approvals import REASON_CHARS
from portal.admin.fields import LinesField, code_area
from portal.admin.grant_form import HIDDEN, REVEALED, ColumnChoices, GrantForm


class ReasonForm(forms.Form):
    reason = LinesField(
        label=_("Your reason"),
        required=False,
        max_length=REASON_CHARS,
        widget=UnfoldAdminTextareaWidget({"rows": 2}),
        help_text=_("The requester reads it, so leave out what they may not know. Rejecting needs one."),
    )


class DecisionForm(ReasonForm):
    def __init__(self, request: ApprovalRequest, data: Any) -> None:
        super().__init__(data)
        if request.requester is None:
            told = _("Whoever follows the incident reads it, in Slack too. Rejecting needs one.")
            self.fields["reason"].help_text = told

    def options(self) -> dict[str, Any]:
        return {}


class AccessForm(DecisionForm):
    source = forms.CharField(label=_("Source"), widget=UnfoldAdminTextInputWidget)
    table = forms.CharField(
        label=_("Table"), widget=UnfoldAdminTextInputWidget, help_text=_("* grants the whole source.")
    )
    days = forms.IntegerField(
        label=_("Days"),
        required=False,
        min_value=1,
        max_value=access_requests.MAX_DAYS,
        widget=UnfoldAdminIntegerFieldWidget,
        help_text=_("Leave it empty for a grant that lasts."),
    )
    columns = GrantForm.declared_fields["columns"]
    rows = LinesField(
        label=_("Row filter"),
        required=False,
        widget=code_area(""),
        help_text=_("A SQL condition, such as region = :region with a user attribute."),
    )
    lift_limits = forms.BooleanField(
        label=_("Lift the limits that the warnings name"), required=False, widget=UnfoldBooleanWidget
    )
    field_order = ["source", "table", "days", "columns", "rows", "lift_limits", "reason"]
    clean_columns = GrantForm.clean_columns

    def __init__(self, request: ApprovalRequest, data: Any) -> None:
        super().__init__(request, data)
        self.initial = dict(request.payload)
        table = None
        with suppress(StewardError):  # the review says what is wrong with the names
            names = (str(self[name].value() or "").strip() for name in ("source", "table"))
            _source, table = access_requests.resolve(request, *names)
        if table:
            self.fields["columns"].widget = ColumnChoices(table.id)
        else:
            del self.fields["columns"]

    def options(self) -> dict[str, Any]:
        chosen = self.cleaned_data.get("columns", {}).items()
        return {name: value for name, value in self.cleaned_data.items() if name not in ("columns", "reason")} | {
            "hide": [name for name, choice in chosen if choice == HIDDEN],
            "mask": {name: choice for name, choice in chosen if choice in Column.Mask.values},
            "reveal": [name for name, choice in chosen if choice == REVEALED],
        }


FORMS: dict[str, type[DecisionForm]] = {access_requests.KIND: AccessForm}
