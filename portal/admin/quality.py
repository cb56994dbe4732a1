"""Quality rules. What checking them found is on the quality page, which narrows it to the reader's grants."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from governance.workbench import quality
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality import selectors
from governance.workbench.quality.checks import foreseen_obstacle
from governance.workbench.quality.permissions import FOLLOWED
from portal.admin.base import Operation, actor
from portal.admin.curated import CuratedAdmin, CuratedForm, SourceFilter

BOUND_HELP = _("A number, or a day such as 2024-01-31. It is within the range. Leave it empty for no limit.")


class QualityRuleForm(CuratedForm):
    class Meta:
        help_texts = {
            "column": _("Type part of the table's or the column's name."),
            "kind": _("Only a not-null rule fails a row for having no value."),
            "minimum": BOUND_HELP,
            "maximum": BOUND_HELP,
            "values": _("As they are stored, separated by commas or lines. Put one with a comma in double quotes."),
            "target_column": _("Every value must be found in this column, as a customer id is among the customers."),
            "max_age_hours": _("The newest date in the column may be this old: 24 is a day, and 168 a week."),
        }

    def clean(self) -> dict[str, Any]:
        """Drop what was typed for another kind, whose fields are hidden by now."""
        for name, kind in QualityRule.SETTINGS.items():
            if kind != self.cleaned_data.get("kind"):
                self.errors.pop(name, None)
                self.cleaned_data[name] = getattr(QualityRule(), name)
        return super().clean()


@admin.register(QualityRule)
class QualityRuleAdmin(CuratedAdmin):
    intro = _(
        "A rule says what a column's data should keep to. It is checked under the grants of whoever last changed it, "
        "and answers that use a failing table carry a caveat."
    )
    form = QualityRuleForm
    operations = [Operation("check_now", _("Check the source now"), "play_arrow")]
    names_follow = (*FOLLOWED, "owner")
    source_lookup = "column__table__source"
    fields = ["column", "kind", *QualityRule.SETTINGS, "runs_as"]
    readonly_fields = ["runs_as"]
    conditional_fields = {name: f"kind == '{kind}'" for name, kind in QualityRule.SETTINGS.items()}
    autocomplete_fields = ["column", "target_column"]
    list_display = ["column", "kind", "expects", "owner"]
    list_filter = [SourceFilter, "kind"]
    search_fields = ["column__name", "column__table__name", "column__table__schema", "column__table__source__name"]
    searched_by_place = True

    @admin.display(description=_("expects"))
    def expects(self, rule: QualityRule) -> str:
        return selectors.expectation(rule)

    @admin.display(description=_("owner"))
    def runs_as(self, rule: QualityRule) -> str:
        if not rule.pk:
            return str(_("You. The rule is checked under your grants."))
        if obstacle := foreseen_obstacle(QualityRule.objects.get(pk=rule.pk)):  # `rule` may hold a rejected edit
            return f"{obstacle.label} {_('Save the rule to take it over.')}"
        return _("%(user)s. If you change the rule, it is checked under your grants.") % {"user": rule.owner}

    def save_model(self, request: HttpRequest, obj: Model, form: CuratedForm, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obstacle := foreseen_obstacle(form.instance):
            message = _("You own this rule, and it cannot be checked until your grants change. %(reason)s")
            messages.warning(request, message % {"reason": obstacle.label})

    def check_now(self, request: HttpRequest, rule: QualityRule) -> HttpResponse:
        quality.run_checks(actor(request), rule.source.name)
        return redirect(reverse("quality", query={"catalog": rule.source.name}))
