"""Sends a metric for review from its form."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldBooleanWidget

from governance.metrics import propose_metric
from governance.models import ApprovalRequest
from portal.admin.base import actor, admin_url
from portal.admin.curated import CuratedAdmin, CuratedForm


class ReviewChoice(CuratedForm):
    review = forms.BooleanField(
        label=_("Send for review instead of saving"),
        required=False,
        widget=UnfoldBooleanWidget,
        help_text=_("Nothing changes until it is approved. The reviewer can try it on evaluation cases first."),
    )


class ReviewableMetricAdmin(CuratedAdmin):
    """For a form that is a `ReviewChoice`."""

    def save_model(self, request: HttpRequest, obj: Any, form: CuratedForm, change: bool) -> None:
        if form.cleaned_data["review"]:
            obj.proposal = propose_metric(actor(request), obj)
        else:
            super().save_model(request, obj, form, change)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return _to_proposal(request, obj) or super().response_add(request, obj, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        return _to_proposal(request, obj) or super().response_change(request, obj)


def _to_proposal(request: HttpRequest, metric: Any) -> HttpResponse | None:
    if not hasattr(metric, "proposal"):
        return None
    messages.success(request, gettext("It is waiting for review. Nothing changes until it is approved."))
    return redirect(admin_url(ApprovalRequest, "change", metric.proposal.pk))
