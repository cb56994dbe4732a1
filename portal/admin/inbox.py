"""The feedback inbox, and the addresses of the traces that it leads to."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from agent.evidence import repeated_repairs
from agent.inbox import groups
from agent.models.traces import Concern, Rating
from governance.actors import Actor
from governance.models import Role
from portal.admin.reporting import admin_page, cleaned, show
from portal.api.inbox import InboxClosingSerializer
from portal.pages import traces

GROUPS_SHOWN = 20
ANY = ("", _("Any"))


def _choice(label: Any, choices: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, required=False, widget=UnfoldAdminSelectWidget)


class FilterForm(forms.Form):
    state = forms.ChoiceField(choices=groups.State.choices, required=False, widget=forms.HiddenInput)
    q = forms.CharField(label=_("Question"), max_length=200, required=False, widget=UnfoldAdminTextInputWidget)
    kind = _choice(_("Outcome"), [ANY, *Concern.Kind.choices])
    reason = _choice(_("Reason"), [ANY, *(each for each in Rating.Reason.choices if each[0] not in Rating.PRAISE)])
    source = _choice(_("Source"), [])
    days = _choice(_("When"), [ANY, (1, _("Last 24 hours")), (7, _("Last 7 days")), (30, _("Last 30 days"))])
    order = _choice(_("Order"), groups.Order.choices)

    def __init__(self, steward: Actor, data: Any) -> None:
        super().__init__(data)
        names = steward.stewarded_sources().values_list("name", "name")
        self.fields["source"].choices = [ANY, *names]  # type: ignore[attr-defined]

    def clean_days(self) -> int:
        return int(self.cleaned_data["days"] or 0)


@admin_page(Role.STEWARD)
def inbox_page(request: HttpRequest, steward: Actor) -> HttpResponse:
    if request.method == "POST":
        groups.close_turns(steward, **InboxClosingSerializer.read({"turn_ids": request.POST.get("turns", "").split()}))
        messages.success(request, gettext("Marked as dealt with. If it is asked in vain again, the group reopens."))
        return redirect(reverse("inbox", query=request.GET))
    form = FilterForm(steward, request.GET)
    filters = {name: value for name, value in cleaned(form).items() if value}
    inbox = groups.read_inbox(steward, **filters)
    return show(
        request,
        "inbox",
        title=_("Feedback inbox"),
        form=form,
        states=groups.State.choices,
        state=filters.get("state", groups.State.OPEN),
        filtered=filters.keys() - {"state", "order"},
        listed=Paginator(inbox.groups, GROUPS_SHOWN).get_page(request.GET.get("page")),
        partial=inbox.partial,
        repairs=repeated_repairs(steward),
    )


urlpatterns = [
    path("admin/inbox/", inbox_page, name="inbox"),
    path("traces/<uuid:turn_id>", traces.trace_page, name="trace"),
    path("traces/<uuid:turn_id>/draft", traces.draft, name="trace_draft"),
]
