"""The "My requests" page: what a user has asked for, how it ended, and a form to request access."""

from collections.abc import Callable
from functools import cache

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from catalog.errors import StewardError
from governance import approvals, audit
from governance.access import access_of
from governance.actors import Actor, EntryPoint
from governance.approvals import access_requests
from governance.approvals.access_requests import MAX_DAYS, NAME_CHARS
from governance.models.approvals import REASON_CHARS
from portal.http.context import actor_of, requested_page
from portal.pages.outcomes import page, reporting_on

PAGE_SIZE = 20


class AccessForm(forms.Form):
    source = forms.CharField(
        label=gettext_lazy("Source"), max_length=NAME_CHARS, widget=forms.TextInput({"list": "sources"})
    )
    table = forms.CharField(
        label=gettext_lazy("Table"), max_length=NAME_CHARS, help_text=gettext_lazy("Write * for all of them.")
    )
    days = forms.IntegerField(
        label=gettext_lazy("Days"),
        required=False,
        min_value=1,
        max_value=MAX_DAYS,
        help_text=gettext_lazy("Leave it empty for no end."),
    )
    reason = forms.CharField(label=gettext_lazy("What do you need it for?"), max_length=REASON_CHARS)


@page
def my_requests(request: HttpRequest, actor: Actor) -> HttpResponse:
    """`?source=` and `?table=` fill the form in."""
    form = AccessForm(request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        with reporting_on(form, request):
            access_requests.request_access(actor, **form.cleaned_data)
            messages.success(request, _("Your request is waiting for an admin to review it."))
            return redirect("requests")
    mine = requested_page(request, approvals.mine(actor), PAGE_SIZE)
    return render(request, "pages/requests.html", {"form": form, "page": mine, "sources": access_of(actor).policies})


@login_required
@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request, EntryPoint.PAGE)
    try:
        approvals.withdraw(actor, pk)
    except StewardError as error:
        audit.record_refusal(actor, error, path=request.path)
        messages.warning(request, error.message)
    else:
        messages.success(request, _("Your request was withdrawn."))
    return redirect("requests")


def waiting(request: HttpRequest) -> dict[str, Callable[[], int]]:
    """A context processor. Only a page that shows the count pays for it."""
    return {"approvals_waiting": cache(lambda: approvals.count_waiting(actor_of(request, EntryPoint.PAGE)))}
