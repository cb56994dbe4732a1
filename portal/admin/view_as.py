"""The "View as" page of a user."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextareaWidget

from catalog.errors import NotFound
from catalog.models import Source
from governance.actors import require_role
from governance.models import Role, User
from governance.view_as import rewrite_as, view_as
from portal.admin.base import actor, admin_url

TABLES_A_PAGE = 25


class QueryForm(forms.Form):
    source = forms.ModelChoiceField(
        Source.objects.all(), empty_label=None, widget=UnfoldAdminSelectWidget({"aria-label": gettext_lazy("source")})
    )
    sql = forms.CharField(
        widget=UnfoldAdminTextareaWidget(
            {"rows": 3, "aria-label": "SQL", "placeholder": "SELECT …", "class": "steward-code"}
        )
    )


class ViewAs(admin.ModelAdmin[Any]):
    """List it after `StewardAdmin`, which then reports this page's refusals too."""

    page: Any

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.access_view)
        return [path("<int:pk>/access/", view, name="governance_user_access"), *super().get_urls()]

    def view_as(self, request: HttpRequest, user: User) -> HttpResponse:
        return redirect(admin_url(User, "access", user.pk))

    def access_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        reader = actor(request)
        require_role(reader, Role.ADMIN)
        if (user := User.objects.filter(pk=pk).first()) is None:
            raise NotFound(_("There is no such user."))
        view = view_as(reader, user, request.GET.get("q", ""))
        first = Source.objects.filter(name=view.tables[0].source).first() if view.tables else None
        form = QueryForm(request.POST or None, initial={"source": first})
        rewrite = None
        if form.is_valid():
            rewrite = rewrite_as(reader, user, form.cleaned_data["source"].name, form.cleaned_data["sql"])
        return self.page(
            request,
            "view_as",
            title=_("View as %(user)s") % {"user": user.username},
            viewed=user,
            listed=Paginator(view.tables, TABLES_A_PAGE).get_page(request.GET.get("page")),
            idle_grants=view.idle_grants,
            marts=view.marts,
            form=form,
            rewrite=rewrite,
        )
