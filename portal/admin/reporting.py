"""What the admin pages with no model behind them share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from catalog.errors import Invalid, StewardError
from governance import audit
from governance.actors import Actor, require_role
from governance.models import Role
from governance.periods import Period
from portal.admin.base import View, actor
from portal.doors import REFUSALS

PAGE_SIZE = 50


def show(request: HttpRequest, name: str, *, status: int = 200, **context: Any) -> TemplateResponse:
    return TemplateResponse(
        request, f"admin/steward/{name}.html", admin.site.each_context(request) | context, status=status
    )


def admin_page(role: Role) -> Callable[[Callable[[HttpRequest, Actor], HttpResponse]], View]:
    """For `view(request, actor)`. An error becomes a message above the page as it first opens."""

    def decorate(view: Callable[[HttpRequest, Actor], HttpResponse]) -> View:
        @wraps(view)
        def guarded(request: HttpRequest) -> HttpResponse:
            reader = actor(request)
            try:
                require_role(reader, role)
                return view(request, reader)
            except StewardError as error:
                if isinstance(error, REFUSALS):
                    audit.record_refusal(reader, error, path=request.path)
                if not reader.has_role(role):
                    return show(request, "refused", status=403, title=_("Not allowed"), reason=error.message)
                messages.error(request, error.message)
                return redirect(request.path)

        return admin.site.admin_view(guarded)

    return decorate


def cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Invalid(
            " ".join(f"{form[name].label}: {' '.join(map(str, faults))}" for name, faults in form.errors.items())
        )
    return dict(form.cleaned_data)


class DayInput(UnfoldAdminTextInputWidget):
    input_type = "date"


class PeriodForm(forms.Form):
    since = forms.DateField(label=_("From"), required=False, widget=DayInput)
    until = forms.DateField(label=_("To"), required=False, widget=DayInput)

    def read(self) -> tuple[Period, dict[str, Any]]:
        """Return the period and the other fields. From here on the form shows the days that are in effect."""
        given = cleaned(self)
        period = Period.of(given.pop("since"), given.pop("until"))
        self.data = given | {"since": str(period.since), "until": str(period.until)}
        return period, given
