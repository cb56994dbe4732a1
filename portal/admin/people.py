"""Users, their single sign-on identities, groups and API tokens."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.admin import GroupAdmin as DjangoGroupAdmin  # noqa: F401  (importing it registers it)
from django.contrib.auth.models import Group
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextareaWidget

from catalog.errors import NotFound
from catalog.models import Source
from governance.actors import require_role
from governance.compliance.view_as import rewrite_as, view_as
from governance.identity.accounts import uses_provider
from governance.identity.api_tokens import revoke_token
from governance.models import ApiToken, Identity, Role, User
from governance.workbench.delivery.channels import mail
from portal.admin.base import Operation, ReadOnlyAdmin, actor, admin_url, badge
from portal.admin.curated import CuratedAdmin, CuratedForm, CuratedInline
from portal.http.context import absolute_url, requested_page
from portal.http.fields import AttributesField, several
from portal.http.login_links import invitation_path

TABLES_A_PAGE = 25


class QueryForm(forms.Form):
    """A query to try on the "View as" page."""

    source = forms.ModelChoiceField(
        Source.objects.all(), empty_label=None, widget=UnfoldAdminSelectWidget({"aria-label": _("source")})
    )
    sql = forms.CharField(
        widget=UnfoldAdminTextareaWidget(
            {"rows": 3, "aria-label": "SQL", "placeholder": "SELECT …", "class": "steward-code"}
        )
    )


class IdentityInline(CuratedInline):
    model = Identity
    fields = ["issuer", "subject"]
    per_page = 0

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "issuer" and settings.STEWARD_OIDC:
            kwargs["initial"] = settings.STEWARD_OIDC.issuer
        return super().formfield_for_dbfield(db_field, request, **kwargs)


admin.site.unregister(Group)


class UserForm(CuratedForm):
    groups = several("group", label=_("Groups"), help_text=_("They read what their groups are granted."))
    stewarded_sources = several(
        "source",
        label=_("Stewarded sources"),
        help_text=_("The sources that a steward may curate."),
    )
    attributes = AttributesField(
        label=_("Attributes"),
        required=False,
        help_text=_(
            "One name = value a line; a row filter uses it as :name. "
            "Write a list as [north, south], and put a number in double quotes to keep it as text."
        ),
    )

    class Meta:
        help_texts = {
            "username": _("Letters, digits and @ . + - _"),
            "role": _("Users ask. Stewards also curate their sources. Admins manage everything. No role grants rows."),
            "clearance": _("Tables and columns above this level stay hidden, whatever is granted."),
            "slack_id": _(
                "Whoever has this id in Slack gets this user's notifications, and accepts and rejects fixes as them."
            ),
            "is_active": _("Turn it off to stop their logins and tokens but keep their threads."),
        }


@admin.register(User)
class UserAdmin(CuratedAdmin):
    intro = _("Add a user and you get a link to send them, at which they choose their own password.")
    form = UserForm
    operations = [
        Operation("view_as", _("View as"), "visibility"),
        Operation("invite", _("New set-password link"), "link", applies=lambda user: not uses_provider(user)),
    ]
    fieldsets = [
        (None, {"fields": ["username", "email", "role", "stewarded_sources", "is_active"]}),
        (_("Access to data"), {"fields": ["groups", "attributes", "clearance"]}),
        (_("Limits"), {"fields": ["daily_tokens"]}),
        ("Slack", {"fields": ["slack_id"]}),
    ]
    list_display = ["username", "role", "group_names", "clearance", "state", "last_login"]
    list_filter = ["role", "is_active", "groups"]
    search_fields = ["username", "email"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).select_related("identity").prefetch_related("groups")

    def get_inlines(self, request: HttpRequest, obj: User | None) -> list[Any]:
        return [IdentityInline] if settings.STEWARD_OIDC or (obj and uses_provider(obj)) else []

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Filtering by prefix would spell out a password's hash.
        return not lookup.startswith("password") and super().lookup_allowed(lookup, value, request)

    @admin.display(description=_("groups"))
    def group_names(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    @admin.display(description=_("state"))
    def state(self, user: User) -> str:
        if not user.is_active:
            return badge(_("Deactivated"))
        if uses_provider(user):
            return badge(_("Single sign-on"), "success")
        return badge(_("Active"), "success") if user.has_usable_password() else badge(_("No password yet"), "warning")

    def response_add(self, request: HttpRequest, obj: User, post_url_continue: str | None = None) -> HttpResponse:
        if "_popup" in request.POST or not obj.is_active or uses_provider(obj):
            return super().response_add(request, obj, post_url_continue)
        return self.invite(request, obj)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<int:pk>/access/", self.access_view, "access"), *super().get_urls()]

    def view_as(self, request: HttpRequest, user: User) -> HttpResponse:
        return redirect(admin_url(User, "access", user.pk))

    def access_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        reader = actor(request)
        require_role(reader, Role.ADMIN)
        if (user := User.objects.filter(pk=pk).first()) is None:
            raise NotFound(gettext("There is no such user."))
        view = view_as(reader, user, request.GET.get("q", ""))
        first = Source.objects.filter(name=view.tables[0].source).first() if view.tables else None
        form = QueryForm(request.POST or None, initial={"source": first})
        rewrite = None
        if form.is_valid():
            rewrite = rewrite_as(reader, user, form.cleaned_data["source"].name, form.cleaned_data["sql"])
        return self.page(
            request,
            "view_as",
            title=gettext("View as %(user)s") % {"user": user.username},
            viewed=user,
            listed=requested_page(request, view.tables, TABLES_A_PAGE),
            idle_grants=view.idle_grants,
            marts=view.marts,
            form=form,
            rewrite=rewrite,
        )

    def invite(self, request: HttpRequest, user: User) -> HttpResponse:
        # A page of its own: as a message, the link would be kept in a cookie.
        link = absolute_url(request, invitation_path(actor(request), user))
        days = settings.PASSWORD_RESET_TIMEOUT // (24 * 3600)
        context: dict[str, Any] = {"invited": user, "link": link, "days": days, "mailed": mail.reaches(user)}
        return self.page(request, "invitation", title=_("Set-password link"), **context)


class GroupForm(CuratedForm):
    members = several("user", label=_("Members"))


@admin.register(Group)
class GroupAdmin(CuratedAdmin):
    intro = _("Grant tables to a group, and each of its members can read them.")
    form = GroupForm
    fields = ["name", "members"]
    list_display = ["name", "member_count", "grant_count"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        counts = {"n_members": Count("user", distinct=True), "n_grants": Count("grants", distinct=True)}
        return super().get_queryset(request).annotate(**counts).order_by("name")

    @admin.display(description=_("members"), ordering="n_members")
    def member_count(self, group: Any) -> int:
        return group.n_members

    @admin.display(description=_("grants"), ordering="n_grants")
    def grant_count(self, group: Any) -> int:
        return group.n_grants


@admin.register(ApiToken)
class ApiTokenAdmin(ReadOnlyAdmin):
    intro = _("People make their own tokens, on their account page. A revoked token stops working at once.")
    operations = [Operation("revoke", _("Revoke"), "block")]
    fields = ["name", "user", "hint", "created_at", "last_used_at"]
    list_display = [*fields, "revoke_button", "mcp_only"]
    list_display_links = None
    list_select_related = ["user"]
    search_fields = ["name", "hint", "user__username"]

    @admin.display(description="")
    def revoke_button(self, token: ApiToken) -> str:
        context = {"token": token, "action": admin_url(ApiToken, "revoke", token.pk)}
        return render_to_string("admin/steward/revoke.html", context)

    def revoke(self, request: HttpRequest, token: ApiToken) -> HttpResponse:
        revoke_token(actor(request), token.pk)
        messages.success(request, _("Revoked %(token)s.") % {"token": token})
        return redirect(admin_url(ApiToken))
