"""The glossary, documents and standing instructions."""

from pathlib import PurePath
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminSelectWidget, UnfoldAdminTextareaWidget

from catalog import snapshot
from catalog.errors import Invalid
from catalog.fields import Level
from catalog.models import Document, Instructions, Term
from catalog.models.knowledge import DOCUMENT_CHARS
from governance.curation import resources
from portal.admin.base import actor, badge
from portal.admin.curated import CuratedAdmin, CuratedForm, SourceFilter
from portal.admin.metrics import SYNONYMS_HELP, WordAdmin
from portal.admin.sheets import SheetAdmin
from portal.http.fields import code_area
from portal.http.uploads import ENCODINGS, decode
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
    list_display = ["name", "also_called", "meaning", "source", "level", "status_badge"]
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
    def status_badge(self, term: Any) -> str:
        if term.broken:
            return badge(_("Closed by a sync"), "danger")
        return badge(term.get_state_display(), TONES[term.state])


UPLOAD_BYTES = 4 * DOCUMENT_CHARS


class DocumentForm(CuratedForm):
    file = forms.FileField(
        label=_("File"),
        required=False,
        widget=UnfoldAdminFileFieldWidget({"accept": ".md,.markdown,.txt,text/plain,text/markdown"}),
        help_text=_("Markdown or plain text. It takes the place of the text above."),
    )
    encoding = forms.ChoiceField(
        label=_("Encoding"), choices=ENCODINGS.items(), required=False, widget=UnfoldAdminSelectWidget
    )

    class Meta:
        widgets = {"text": UnfoldAdminTextareaWidget({"style": "min-height: 20rem", "class": "steward-code"})}
        help_texts = {
            "title": _("Leave it empty to use the file's name."),
            "description": _("One sentence, shown in search results."),
            "text": _(
                "Markdown or plain text. Headings divide it into sections, which are found and cited one by one."
            ),
            "source": _("Only people with a grant on it see the document. Leave it empty for everyone."),
            "level": _("People with a lower clearance do not see it, stewards included."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["title"].required = self.fields["text"].required = False

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if file := given.get("file"):
            given["title"] = given.get("title") or PurePath(file.name).stem[:200]
            try:
                given["text"] = self._read(file, given.get("encoding") or "utf-8")
            except ValidationError as error:
                self.add_error("file", error)
            except Invalid as error:
                self.add_error("file", error.message)
        return super().clean()

    def _read(self, file: Any, encoding: str) -> str:
        if "text" in self.changed_data and self.cleaned_data.get("text"):
            raise ValidationError(_("The file would replace the text that you typed. Give one or the other."))
        file.seek(0)  # a rejected form is bound a second time
        if file.size > UPLOAD_BYTES or len(text := decode(file.read(), encoding)) > DOCUMENT_CHARS:
            message = _("A document has at most %(limit)d characters. Divide the file into several.")
            raise ValidationError(message % {"limit": DOCUMENT_CHARS})
        return text


@admin.register(Document)
class DocumentAdmin(CuratedAdmin):
    intro = _("Policies, guides and notes that Steward searches and cites, along with its own manual.")
    form = DocumentForm
    resource = resources.DOCUMENT
    fieldsets = [
        (None, {"fields": ["title", "description", "text", "file", "encoding"]}),
        (_("Governance"), {"fields": ["source", "level"]}),
    ]
    autocomplete_fields = ["source"]
    list_display = ["title", "description", "source", "level"]
    list_filter: Any = [SourceFilter, "level"]
    search_fields = ["title", "description", "text"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        level = min(Level.INTERNAL, actor(request).user.clearance)
        return {"level": level} | super().get_changeform_initial_data(request)


@admin.register(Instructions)
class InstructionsAdmin(CuratedAdmin):
    intro = _("Rules that the model follows in every question on a source, such as “Leave out test accounts”.")
    resource = resources.INSTRUCTIONS
    autocomplete_fields = ["source"]
    list_display = ["source", "text"]
    search_fields = ["source__name", "text"]
