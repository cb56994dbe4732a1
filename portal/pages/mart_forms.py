from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from governance.models.approvals import REASON_CHARS
from governance.workbench import timetable
from governance.workbench.marts.changes import DESCRIPTION_CHARS


class NamesField(forms.CharField):
    """Several names, with commas between them."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]


class MartForm(forms.Form):
    description = forms.CharField(
        label=_("Description"),
        required=False,
        max_length=DESCRIPTION_CHARS,
        help_text=_("What a row stands for. Readers and the assistant go by it."),
    )
    sql = forms.CharField(label=_("SQL"), widget=forms.Textarea({"rows": 9, "spellcheck": "false"}))
    schedule = forms.CharField(
        label=_("Schedule"),
        required=False,
        max_length=timetable.MAX_CHARS,
        widget=forms.TextInput({"placeholder": "daily 06:30"}),
        help_text=_("hourly, daily, weekly, monthly or a cron line. Leave it empty to refresh only on request."),
    )
    key_columns = NamesField(
        label=_("Key columns"), required=False, help_text=_("For an incremental refresh: what identifies a row.")
    )
    change_column = forms.CharField(
        label=_("Change column"),
        required=False,
        help_text=_("For an incremental refresh: the time or number whose latest value shows how fresh the mart is."),
    )

    def clean_sql(self) -> str:
        """A browser sends CRLF, which would make unchanged SQL look new, and so end its sharing."""
        typed: str = self.cleaned_data["sql"].replace("\r\n", "\n")
        stored: str = self.initial.get("sql", "")
        return stored if stored.replace("\r\n", "\n") == typed else typed


class NewMartForm(MartForm):
    name = forms.CharField(
        label=_("Name"), max_length=63, help_text=_("Its table name, such as regional_sales. It cannot be changed.")
    )
    source = forms.ChoiceField(label=_("Source"))
    field_order = ["name", "source"]

    def __init__(self, sources: Iterable[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["source"].choices = [(name, name) for name in sources]  # type: ignore[attr-defined]


class SharingForm(forms.Form):
    groups = NamesField(label=_("Groups"), required=False, help_text=_("Names, with commas between them."))
    users = NamesField(label=_("Users"), required=False)
    reveal = forms.MultipleChoiceField(
        label=_("Personal columns to show unmasked"), required=False, widget=forms.CheckboxSelectMultiple
    )
    reason = forms.CharField(label=_("Why do they need it?"), required=False, max_length=REASON_CHARS)

    def __init__(self, personal: list[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if personal:
            self.fields["reveal"].choices = [(name, name) for name in personal]  # type: ignore[attr-defined]
        else:
            del self.fields["reveal"]
