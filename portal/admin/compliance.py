"""The compliance report, a list at a time."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from catalog.models.schema import MART_STORE
from governance import compliance
from governance.actors import Actor
from governance.models import Role
from portal.admin.reporting import PAGE_SIZE, PeriodForm, admin_page, show
from portal.reports import compliance_file

TITLES = {"access": _("Who can see it"), "reads": _("Who read it"), "unreviewed": _("Unreviewed")}


class ReportForm(PeriodForm):
    section = forms.ChoiceField(label=_("List"), choices=list(TITLES.items()), required=False, widget=forms.HiddenInput)
    source = forms.ChoiceField(label=_("Source"), required=False, widget=UnfoldAdminSelectWidget)
    search = forms.CharField(
        label=_("User, table or column"), required=False, max_length=200, widget=UnfoldAdminTextInputWidget
    )

    def __init__(self, reader: Actor, data: Any) -> None:
        super().__init__(data)
        names = reader.stewarded_sources().exclude(name=MART_STORE).values_list("name", "name")
        self.fields["source"].choices = [("", _("Any")), *names]  # type: ignore[attr-defined]


@admin_page(Role.STEWARD)
def compliance_page(request: HttpRequest, reader: Actor) -> HttpResponse:
    form = ReportForm(reader, request.GET)
    period, given = form.read()
    section: compliance.Section = given.pop("section") or "access"
    if export := request.GET.get("export"):
        return compliance_file(compliance.export_report(reader, period, **given), section if export == "csv" else None)
    report = compliance.view_report(reader, period, **given)
    listed = Paginator(report.rows(section), PAGE_SIZE).get_page(request.GET.get("page"))
    context: dict[str, Any] = {"form": form, "report": report, "section": section, "sections": TITLES, "listed": listed}
    return show(request, "compliance", title=_("Compliance"), **context)
