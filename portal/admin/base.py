"""What all admin pages share: errors as messages, POST buttons, history, and pages that have no model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST
from django_stubs_ext import StrOrPromise
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminTextInputWidget

from catalog.errors import Invalid, NotFound, Refused, StewardError
from governance import audit
from governance.actors import Actor, EntryPoint, require_role
from governance.compliance.periods import Period
from governance.models import Role
from portal.admin import deleting, history
from portal.http.context import actor_of, record_if_refusal, requested_page

View = Callable[..., HttpResponse]


def actor(request: HttpRequest) -> Actor:
    return actor_of(request, EntryPoint.ADMIN)


def admin_url(model: type[Model], view: str = "changelist", *args: Any, **query: Any) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args, query=query)


def badge(text: StrOrPromise, tone: str = "") -> str:
    """`tone` is success, warning, danger, info or nothing."""
    return render_to_string("unfold/helpers/label.html", {"text": text, "type": tone})


@dataclass(frozen=True)
class Operation:
    """A button on an object's page. It posts to the admin's method of that name, which gets the object."""

    name: str
    label: StrOrPromise
    icon: str
    for_readers: bool = False  # shown also to those who may not change the object
    applies: Callable[[Any], bool] = lambda obj: True  # whether to show it; the service still decides


class StewardAdmin(ModelAdmin):
    intro: StrOrPromise = ""  # a sentence or two above the list, for someone who has not read the docs
    operations: Sequence[Operation] = ()
    has_history = True
    searched_by_place = False  # its rows read "shop: orders.id", and are found when typed so

    list_before_template = "admin/steward/intro.html"
    change_form_outer_before_template = "admin/steward/operations.html"
    list_per_page = 50
    warn_unsaved_form = True

    def get_urls(self) -> list[URLPattern]:
        urls = super().get_urls()
        for url in urls:
            url.callback = self._reporting(url.callback)
        return [*(self.route(f"<int:pk>/{op.name}/", self._operate(op), op.name) for op in self.operations), *urls]

    def route(self, address: str, view: View, name: str) -> URLPattern:
        """A further address of this model's pages, which `admin_url(model, name)` finds."""
        view = self._reporting(self.admin_site.admin_view(view))
        return path(address, view, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        if self.searched_by_place and '"' not in search_term:
            search_term = search_term.replace(".", " ").replace(":", " ")
        return super().get_search_results(request, queryset, search_term)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        obj = context["original"]
        context["operations"] = [operation for operation in self.operations if obj and operation.applies(obj)]
        return super().render_change_form(request, context, *args, **kwargs)

    def get_deleted_objects(self, objs: Iterable[Model], request: HttpRequest) -> Any:
        return *deleting.summary(request, objs), set(), []

    def _operate(self, operation: Operation) -> View:
        @require_POST
        def view(request: HttpRequest, pk: int) -> HttpResponse:
            obj = self._object(request, str(pk))
            response = None
            try:
                response = getattr(self, operation.name)(request, obj)
            except Refused:
                raise
            except StewardError as error:  # such as a source that is down
                audit.record_refusal(actor(request), error, path=request.path)
                messages.error(request, error.message)
            return response or redirect(admin_url(self.model, "change", pk))

        return view

    def _reporting(self, view: View) -> View:
        """Wraps the view's transaction too, so a refusal is recorded after the rollback."""

        @wraps(view)
        def reporting(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                return view(request, *args, **kwargs)
            except PermissionDenied:
                return self._refusal(request, Refused(_("Your role does not allow this. Ask an admin.")))
            except Refused as error:
                return self._refusal(request, error)
            except StewardError as error:
                audit.record_refusal(actor(request), error, path=request.path)
                messages.error(request, error.message)
                return redirect(admin_url(self.model))

        return reporting

    def _refusal(self, request: HttpRequest, error: Refused) -> HttpResponse:
        audit.record_refusal(actor(request), error, path=request.path)
        return self.page(request, "refused", status=403, title=_("Not allowed"), reason=error.message)

    def page(self, request: HttpRequest, name: str, *, status: int = 200, **context: Any) -> TemplateResponse:
        return show(request, name, status=status, **context)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        obj = self._object(request, object_id)
        records = history.records_about(obj, [inline.model for inline in self.inlines])
        listed = requested_page(request, records, 20)
        entries = history.entries(actor(request), listed)
        return self.page(request, "history", title=obj, opts=self.opts, original=obj, listed=listed, entries=entries)

    def _object(self, request: HttpRequest, object_id: str) -> Model:
        if not self.has_view_permission(request):
            raise PermissionDenied
        obj = self.get_object(request, object_id)
        if obj is None:
            raise NotFound(_("It no longer exists, or it is not yours to change."))
        return obj

    def _log_nothing(self, *args: Any, **kwargs: Any) -> Any:
        """The services write the audit trail, which stands in for Django's own log."""

    log_addition = log_change = log_deletions = _log_nothing


class ReadOnlyAdmin(StewardAdmin):
    reading_role = Role.ADMIN
    actions = None

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_authenticated and actor(request).has_role(self.reading_role)

    def _never(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    has_add_permission = has_change_permission = has_delete_permission = _never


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
                record_if_refusal(reader, error, path=request.path)
                if not reader.has_role(role):
                    return show(request, "refused", status=403, title=gettext_lazy("Not allowed"), reason=error.message)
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
    since = forms.DateField(label=gettext_lazy("From"), required=False, widget=DayInput)
    until = forms.DateField(label=gettext_lazy("To"), required=False, widget=DayInput)

    def read(self) -> tuple[Period, dict[str, Any]]:
        """Return the period and the other fields. From here on the form shows the days that are in effect."""
        given = cleaned(self)
        period = Period.of(given.pop("since"), given.pop("until"))
        self.data = given | {"since": str(period.since), "until": str(period.until)}
        return period, given
