"""Admin pages whose reads are narrowed, and whose writes are made, by the curation service."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import flatten_fieldsets
from django.core.exceptions import ValidationError
from django.db import connection, models, transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.forms import PaginationInlineFormSet
from unfold.widgets import UnfoldAdminTextareaWidget

from catalog import fields
from governance import curation
from governance.curation.fields import Resource
from governance.metrics import retries
from portal.admin.base import StewardAdmin, actor, admin_url
from portal.admin.stale_forms import bring_up_to_date, stored_inputs
from portal.http import stale_forms
from portal.http.fields import LinesField, NamesField, SecretInput


class CuratedForm(forms.ModelForm):
    rejection: ValidationError | None = None  # what the service said of this very submission
    shown_on: Mapping[str, str] = {}  # a model field that the form lacks -> the form field that stands for it

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial.update({name: curation.related(self.instance, name) for name in self.relation_names()})
        for name, field in self.fields.items():
            if isinstance(field.widget, SecretInput):
                if self.instance.pk and getattr(self.instance, name):
                    field.required = False
                    field.widget.attrs["placeholder"] = _("Stored. Leave it empty to keep it.")
                if self.data.get(name):
                    field.widget.attrs["placeholder"] = _("Not saved. Enter it again.")

    def relation_names(self) -> list[str]:
        return [name for name in curation.rule_for(self.instance._meta.model).relations if name in self.fields]

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.rejection:
            for name, errors in self.rejection.update_error_dict({}).items():
                field = self.shown_on.get(name, name)
                self.add_error(field if field in self.fields else None, ValidationError(errors))
        return self.cleaned_data


class CuratedReads:
    """Permissions and choices by the model's curation rule, for pages and inlines alike."""

    model: Any
    names_follow: tuple[str, ...] = ()  # the relations that an object's name is made of
    formfield_overrides: Any = {
        models.TextField: {"form_class": LinesField, "widget": UnfoldAdminTextareaWidget({"rows": 2})},
        fields.NamesField: {"form_class": NamesField, "widget": UnfoldAdminTextareaWidget({"rows": 1})},
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        found = curation.visible(actor(request), self.model)
        return found.select_related(*self.names_follow) if self.names_follow else found

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_authenticated and self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return actor(request).has_role(curation.reading_role(self.model))

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return actor(request).has_role(curation.rule_for(self.model).role)

    def has_add_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.has_change_permission(request) and not curation.rule_for(self.model).synced

    has_delete_permission = has_add_permission


class InlineRows(PaginationInlineFormSet):
    def get_queryset(self) -> Any:
        """A row that was sent may have moved to another page since it was shown."""
        return self.queryset if self.is_bound else super().get_queryset()


class CuratedInline(CuratedReads, TabularInline):
    formset = InlineRows
    extra = 0
    hide_title = True
    per_page = 100  # Django takes 1,000 fields in one request


class CuratedAdmin(CuratedReads, StewardAdmin):
    form: type[CuratedForm] = CuratedForm
    narrowed_by: Mapping[str, str] = {}  # an autocomplete field -> the field whose value narrows its choices
    narrowing_lookups: Mapping[str, str] = {}  # the other end: such a field's name -> its lookup from this model
    resource: Resource | None = None  # its declaration: the form shows its fields, and then any in `fields`

    def __init__(self, model: type[Model], admin_site: admin.AdminSite) -> None:
        super().__init__(model, admin_site)
        if self.resource:
            self.source_lookup = self.resource.fields["source"].path
            self.names_follow = (self.source_lookup, *self.names_follow)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if self.resource is None:
            return super().get_fields(request, obj)
        return [*self.resource.editable, *(self.fields or ())]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        """A declared field that no fieldset lists goes at the end of the first."""
        fieldsets: Any = super().get_fieldsets(request, obj)
        if self.resource is None:
            return fieldsets
        (title, first), *rest = fieldsets
        others = [name for name in self.resource.editable if name not in flatten_fieldsets(fieldsets)]
        return [(title, {**first, "fields": [*first["fields"], *others]}), *rest]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        choices = curation.visible(actor(request), db_field.related_model)
        field = super().formfield_for_foreignkey(db_field, request, queryset=choices, **kwargs)
        if db_field.name in self.narrowed_by:
            field.widget.attrs["data-narrowed-by"] = self.narrowed_by[db_field.name]
        return field

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        if self.narrowing_lookups and "field_name" in request.GET:  # an autocomplete request
            queryset = queryset.filter(present=True)
            for name, lookup in self.narrowing_lookups.items():
                if (value := request.GET.get(name, "")).isdecimal():
                    queryset = queryset.filter(**{lookup: value[:18]})
        return super().get_search_results(request, queryset, search_term)

    def get_form(self, request: HttpRequest, obj: Model | None = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)  # a new class for each call
        form.rejection = getattr(request, "rejection", None)
        for field in form.base_fields.values():
            field.widget.can_change_related = field.widget.can_delete_related = field.widget.can_view_related = False
        return form

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return retries.without_long_locks(super().changeform_view, request, *args, **kwargs)
        except ValidationError as error:
            # Django expects saving to succeed. All is rolled back by now, so bind the form again, with the errors.
            request.rejection = error  # type: ignore[attr-defined]
            return super().changeform_view(request, *args, **kwargs)

    def _changeform_view(self, request: HttpRequest, object_id: str | None, form_url: str, extra_context: Any) -> Any:
        """This runs inside Django's transaction, so nothing is saved between the comparison and the write."""
        seen = request.POST.get(stale_forms.SEEN)
        obj = self.get_object(request, object_id) if object_id else None
        if obj and self.has_change_permission(request, obj):
            if seen:
                if connection.in_atomic_block:
                    obj = curation.lock(actor(request), obj)
                if changes := bring_up_to_date(self, request, obj):
                    request.rejection = ValidationError(stale_forms.explained(changes))  # type: ignore[attr-defined]
                seen = request.POST[stale_forms.SEEN]
            elif request.method != "POST":
                seen = stale_forms.digests(stored_inputs(self, request, obj))
        context = {**(extra_context or {}), "seen": seen}
        return super()._changeform_view(request, object_id, form_url, context)

    def save_model(self, request: HttpRequest, obj: Model, form: CuratedForm, change: bool) -> None:
        def compare_again(stored: Model) -> None:
            if changes := bring_up_to_date(self, request, stored):
                raise ValidationError(stale_forms.explained(changes))

        # A source's form holds no lock while it connects, which can take a while.
        unlocked = stale_forms.SEEN in request.POST and not connection.in_atomic_block
        relations = {name: form.cleaned_data[name] for name in form.relation_names()}
        curation.save(actor(request), obj, relations=relations, precondition=compare_again if unlocked else None)

    def save_related(self, request: HttpRequest, form: CuratedForm, formsets: Any, change: bool) -> None:
        for formset in formsets:
            changed = formset.save(commit=False)
            for obj in formset.deleted_objects:
                curation.delete(actor(request), obj)
            for obj in changed:
                curation.save(actor(request), obj)

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        curation.delete(actor(request), obj)

    @transaction.atomic
    @curation.batch()
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)


class SingletonAdmin(CuratedAdmin):
    """For a model with one row, which its `current()` returns. The list page redirects to that row's form."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            return super().changelist_view(request, extra_context)
        row = self.model.objects.first() or curation.save(actor(request), self.model.current())
        return redirect(admin_url(self.model, "change", row.pk))

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_delete_permission = has_add_permission


class SourceFilter(admin.SimpleListFilter):
    """Unlike Django's filter for a relation, it lists only the sources that the reader stewards."""

    title = _("source")
    parameter_name = "source"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.lookup = model_admin.source_lookup
        self.sources = {str(pk): name for pk, name in actor(request).stewarded_sources().values_list("pk", "name")}
        return list(self.sources.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        return queryset.filter(**{self.lookup: self.value()}) if self.value() in self.sources else queryset.none()
