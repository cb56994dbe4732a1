"""Uploads a spreadsheet as a table. The file stays in the browser, which sends it again for each preview."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from governance.access import Clearance
from governance.actors import Actor
from governance.workbench.marts import uploads
from governance.workbench.models.marts import ColumnType
from portal.http.uploads import ENCODINGS
from portal.pages.outcomes import page, reporting_on
from portal.transfer.sheets.columns import read_upload
from portal.transfer.sheets.parser import MAX_MEGABYTES, MAX_ROWS

TYPE_FIELD = "type:"  # before a column's name
_AUTOMATIC = ("", _("Automatic"))


class UploadForm(forms.Form):
    file = forms.FileField(label=_("CSV or XLSX file"), widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"}))
    name = forms.CharField(
        label=_("Table name"), required=False, max_length=63, help_text=_("Leave it empty to use the file's name.")
    )
    source = forms.ChoiceField(label=_("Source"), help_text=_("The data that you will compare it with."))
    encoding = forms.ChoiceField(label=_("Encoding"), choices=ENCODINGS, help_text=_("For a CSV file."))
    level = forms.TypedChoiceField(label=_("Security level"), coerce=int, required=False, empty_value=None)
    worksheet = forms.IntegerField(label=_("Worksheet number"), required=False, min_value=1)
    decimal_mark = forms.ChoiceField(
        label=_("Decimal mark"), required=False, choices=[_AUTOMATIC, (".", "1,234.5"), (",", "1.234,5")]
    )
    date_order = forms.ChoiceField(
        label=_("Order of dates"), required=False, choices=[_AUTOMATIC, ("dmy", "31/12/2024"), ("mdy", "12/31/2024")]
    )

    def __init__(self, actor: Actor, sources: list[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        levels = [(level, label) for level, label in Level.choices if Clearance.to_read(actor).covers(level)]
        self.fields["source"].choices = [(name, name) for name in sources]  # type: ignore[attr-defined]
        self.fields["level"].choices = [_AUTOMATIC, *levels]  # type: ignore[attr-defined]

    @property
    def types(self) -> dict[str, str]:
        """Those that the user has changed in the preview."""
        sent = ((key.removeprefix(TYPE_FIELD), value) for key, value in self.data.items() if key.startswith(TYPE_FIELD))
        return {column: type_ for column, type_ in sent if type_ in ColumnType.values}


@page
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """`?name=` names the upload to replace."""
    sources, earlier = uploads.sources_for(actor), uploads.upload_named(actor, request.GET.get("name", ""))
    initial = {"name": earlier.name, "source": earlier.source.name} if earlier else {}
    form = UploadForm(actor, sources, request.POST or None, request.FILES or None, initial=initial)
    context = {"form": form, "sources": sources, "megabytes": MAX_MEGABYTES, "rows": MAX_ROWS}
    if form.is_valid():
        with reporting_on(form, request):
            placed = {key: form.cleaned_data.pop(key) for key in ("source", "level")}
            name, contents = read_upload(actor, types=form.types, **form.cleaned_data)
            context |= {"name": name, "contents": contents, "types": ColumnType.choices}
            context["replaces"] = uploads.upload_named(actor, name)
            if "save" in request.POST and not contents.problems:
                return redirect("mart", uploads.save_upload(actor, name, contents, **placed).pk)
    return render(request, "pages/upload.html", context)


urlpatterns = [path("marts/upload", upload, name="upload")]
