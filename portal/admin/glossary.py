"""The glossary."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from catalog import snapshot
from catalog.fields import Level
from catalog.models import Term
from governance.curation import resources
from portal.admin.base import actor, badge
from portal.admin.curated import CuratedForm, SourceFilter
from portal.admin.metrics import SYNONYMS_HELP, WordAdmin
from portal.admin.sheets import SheetAdmin
from portal.http.fields import code_area
from portal.transfer.sheets import layouts

TONES = {Term.State.DRAFT: "info", Term.State.APPROVED: "success", Term.State.RETIRED: ""}


class TermForm(CuratedForm):
    class Meta:
        widgets = {"condition": code_area("")}
        help_texts = {
            "synonyms": SYNONYMS_HELP,
            "source": _("Only people with a grant on it see the term. Leave it empty for a term that is for everyone."),
            "tables": _("Such as orders. Separate several with commas."),
            "columns": _("Such as orders.status. Only people who see every link see the term."),
            "condition": _("Over the linked tables, such as status <> 'void'."),
            "owner": _("The person or team to ask about it."),
            "state": _("Only approved terms are shown to users and models."),
            "level": _("People with a lower clearance do not see it, stewards included."),
        }


@admin.register(Term)
class TermAdmin(SheetAdmin, WordAdmin):
    sheet = layouts.GLOSSARY
    intro = _("A term says what a word means in your business. Its synonyms can be in any language.")
    form = TermForm
    resource = resources.TERM
    fieldsets = [
        (None, {"fields": ["name", "synonyms", "definition"]}),
        (_("In the data"), {"fields": ["source", "tables", "columns", "condition"]}),
        (_("Governance"), {"fields": ["owner", "state", "level"]}),
    ]
    autocomplete_fields = ["source"]
    list_display = ["name", "also_called", "meaning", "source", "level", "standing"]
    list_filter: Any = [SourceFilter, "state", "level"]
    search_fields = ["name", "synonyms", "definition", "owner"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        user = actor(request).user
        defaults = {"owner": user.username, "level": min(Level.INTERNAL, user.clearance)}
        return defaults | super().get_changeform_initial_data(request)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        in_use = {term.id for term in snapshot.current().terms}
        for term in page.result_list:
            term.broken = term.state == Term.State.APPROVED and term.pk not in in_use
        return page

    @admin.display(description=_("definition"))
    def meaning(self, term: Term) -> str:
        return Truncator(term.definition).chars(100)

    @admin.display(description=_("state"), ordering="state")
    def standing(self, term: Any) -> str:
        if term.broken:
            return badge(_("Closed by a sync"), "danger")
        return badge(term.get_state_display(), TONES[term.state])
