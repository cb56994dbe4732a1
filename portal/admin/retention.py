"""The retention rules. A rule is set only from its preview."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from governance import retention
from governance.actors import Actor
from governance.models import Role
from governance.workbench import pipelines
from governance.workbench.retention_jobs import PIPELINE
from portal.admin.reporting import admin_page, cleaned, show


class RuleForm(forms.Form):
    kind = forms.CharField(label=_("Kind"))
    days = forms.IntegerField(label=_("Days"), required=False)


@admin_page(Role.ADMIN)
def retention_page(request: HttpRequest, admin: Actor) -> HttpResponse:
    if "run" in request.POST:
        pipelines.run_now(admin, PIPELINE)
        return redirect("pipeline", PIPELINE)
    if request.method == "POST":
        policy = retention.set_rule(admin, **cleaned(RuleForm(request.POST)))
        said = _("%(title)s: the rule is set.") if policy.days else _("%(title)s: kept for ever.")
        messages.success(request, said % {"title": policy.target.title})
        return redirect("retention")
    policies = retention.list_policies(admin)
    return show(
        request,
        "retention",
        title=_("Retention"),
        policies=policies,
        any_rule=any(policy.days for policy in policies),
        preview=retention.preview(admin, **cleaned(RuleForm(request.GET))) if request.GET.get("days") else None,
        pipeline=pipelines.get_pipeline(admin, PIPELINE),
        max_days=retention.MAX_DAYS,
    )
