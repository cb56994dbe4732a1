"""Evaluation sets and their cases."""

import re
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminSelectWidget, UnfoldBooleanSwitchWidget

from agent.evaluation import runs
from agent.llm.endpoints import answering_models
from agent.models.evaluation import EvaluationRun
from catalog.errors import Invalid
from fewshot.evaluation import cases
from fewshot.models import EvaluationCase, EvaluationSet
from governance import curation
from governance.actors import Actor
from governance.models import Role, User
from portal.admin.base import Operation, actor, admin_url, badge
from portal.admin.curated import CuratedAdmin, CuratedForm, SourceFilter
from portal.http.fields import LinesField, code_area
from portal.http.uploads import read_text


class SetForm(CuratedForm):
    file = forms.FileField(
        label=_("Import cases"),
        required=False,
        widget=UnfoldAdminFileFieldWidget,
        help_text=_(
            "A JSON Lines file in UTF-8. Each line has db (the source) and question, and may have gold_sql, id, "
            "instructions and category. A case with the same id is replaced."
        ),
    )


class RunForm(forms.Form):
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        label=_("Ask as"),
        empty_label=None,
        widget=UnfoldAdminSelectWidget,
        help_text=_("Questions and keys run under this user's grants. Only an admin can choose someone else."),
    )
    model = forms.ChoiceField(label=_("Model"), required=False, widget=UnfoldAdminSelectWidget)
    examples = forms.BooleanField(
        label=_("Use approved examples"), required=False, initial=True, widget=UnfoldBooleanSwitchWidget
    )

    def __init__(self, starter: Actor, data: Any) -> None:
        super().__init__(data, initial={"user": starter.user.pk})
        fields: Any = self.fields
        if not starter.has_role(Role.ADMIN):
            fields["user"].queryset = User.objects.filter(pk=starter.user.pk)
        models = [(name, name) for name in dict.fromkeys(map(str, answering_models()))]
        fields["model"].choices = models or [("", _("None: certified answers only"))]


@admin.register(EvaluationSet)
class SetAdmin(CuratedAdmin):
    intro = _(
        "A set holds questions with their answer keys. Run it to see how often Steward is right on your data, "
        "and again after a change to see what that fixed and broke."
    )
    form = SetForm
    operations = [Operation("run", _("Run"), "play_arrow")]
    list_display = ["name", "contents"]
    readonly_fields = ["contents"]
    search_fields = ["name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name", "contents", "file"] if obj else ["name", "file"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        own = Q(cases__in=cases.runnable_cases(actor(request)).values("pk"))
        unseen = own & ~Q(cases__in=cases.visible_cases(actor(request)).values("pk"))
        counts = {"size": Count("cases", filter=own), "withheld": Count("cases", filter=unseen)}
        return super().get_queryset(request).annotate(**counts).order_by("name")

    def save_model(self, request: HttpRequest, obj: Any, form: CuratedForm, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if file := form.cleaned_data["file"]:
            try:
                count = cases.import_cases(actor(request), obj, read_text(file))
            except Invalid as error:
                raise ValidationError({"file": error.message}) from error
            message = ngettext("%(count)d case was imported.", "%(count)d cases were imported.", count)
            messages.success(request, message % {"count": count})

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        cases.delete_set(actor(request), obj)

    def run(self, request: HttpRequest, chosen: EvaluationSet) -> HttpResponse:
        form = RunForm(actor(request), request.POST if "user" in request.POST else None)
        if not form.is_valid():
            title = gettext("Run the set")
            return self.page(request, "evaluation_start", title=title, opts=self.opts, original=chosen, form=form)
        run = runs.start_run(actor(request), chosen, **form.cleaned_data)
        return redirect(admin_url(EvaluationRun, "change", run.pk))

    @admin.display(description=_("cases"))
    def contents(self, chosen: Any) -> str:
        size = ngettext("%(count)d case", "%(count)d cases", chosen.size) % {"count": chosen.size}
        if chosen.withheld:
            size += " " + gettext("(%(count)d with values that your grants do not show)") % {"count": chosen.withheld}
        links = {
            admin_url(EvaluationCase, set=chosen.pk): size,
            admin_url(EvaluationCase, "add", set=chosen.pk): gettext("Add a case"),
            admin_url(EvaluationRun, set=chosen.pk): gettext("Runs"),
        }
        return format_html_join(" · ", '<a class="steward-link" href="{}">{}</a>', links.items())


class KeysField(LinesField):
    def prepare_value(self, value: Any) -> Any:
        return "\n-- or\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [sql.strip() for sql in re.split(r"(?im)^[ \t]*-- ?or[ \t]*$", super().clean(value)) if sql.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class CaseForm(CuratedForm):
    gold_sql = KeysField(
        label=_("Answer key"),
        required=False,
        widget=code_area("SELECT …"),
        help_text=_(
            "A query whose result is the right answer. Put a line “-- or” between alternatives. "
            "Leave it empty if the data cannot answer the question, and Steward should decline."
        ),
    )


class SetFilter(admin.SimpleListFilter):
    title = _("set")
    parameter_name = "set"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(each.pk), each.name) for each in curation.visible(actor(request), EvaluationSet)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        return queryset.filter(set=self.value()) if self.value() in dict(self.lookup_choices) else queryset.none()


@admin.register(EvaluationCase)
class CaseAdmin(CuratedAdmin):
    intro = _("A case is a question with its answer key. Results are compared, not SQL, and no model sees a key.")
    form = CaseForm
    fields = ["set", "source", "question", "gold_sql", "instructions", "category", "label"]
    names_follow = ("set", "source")
    source_lookup = "source"
    autocomplete_fields = ["source"]
    list_display = ["__str__", "set", "source", "category", "expected"]
    list_filter: Any = [SetFilter, SourceFilter]
    search_fields = ["question", "category", "label"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        newest = curation.visible(actor(request), EvaluationSet).order_by("pk").values_list("pk", flat=True).last()
        return {"set": newest, **super().get_changeform_initial_data(request)}

    @admin.display(description=_("right answer"))
    def expected(self, case: EvaluationCase) -> str:
        return badge(_("The key's result"), "info") if case.gold_sql else badge(_("To decline"))
