"""The services that report their errors."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from agent.incidents.intake import services
from agent.incidents.models import Service
from portal.admin.base import Operation, actor
from portal.admin.curated import CuratedAdmin, CuratedForm
from portal.http.context import absolute_url
from portal.http.fields import SecretInput, several

ENTERED = [name for name in services.SECRETS if name != "webhook_secret"]
REMOVABLE = [name for name in ENTERED if name != "repository"]


def _label(name: str) -> StrOrPromise:
    return Service._meta.get_field(name).verbose_name  # type: ignore[union-attr]


def _secret(name: str, help_text: StrOrPromise) -> forms.CharField:
    widget = SecretInput(type="password", autocomplete="new-password")
    return forms.CharField(label=_label(name), required=False, widget=widget, help_text=help_text)


class ServiceForm(CuratedForm):
    repository = forms.CharField(
        label=_("Repository"),
        widget=SecretInput(),
        help_text=_("A git URL, or an absolute path on the server. Credentials in it are never shown again."),
    )
    sentry_secret = _secret("sentry_secret", _("Of the internal integration that sends this service's webhooks."))
    slack_token = _secret(
        "slack_token",
        _("It needs the scopes chat:write and channels:history. If you change the address, enter it anew."),
    )
    slack_signing_secret = _secret("slack_signing_secret", _("With it, Steward checks that a click came from Slack."))
    github_token = _secret(
        "github_token", _("It needs to write contents and pull requests. If you change the address, enter it anew.")
    )
    viewers = several("user", label=_("Users who may see"))
    viewer_groups = several("group", label=_("Groups who may see"))
    approvers = several("user", label=_("Users who may approve"))
    approver_groups = several("group", label=_("Groups who may approve"))
    remove = forms.MultipleChoiceField(
        label=_("Remove on saving"), required=False, widget=UnfoldAdminCheckboxSelectMultipleWidget
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = [(name, _label(name)) for name in REMOVABLE if getattr(self.instance, name)]
        self.fields["remove"].choices = stored  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        cleaned = super().clean()
        self.dropped = services.dropped_tokens(self.instance, cleaned)
        for name in ENTERED:
            if cleaned.get(name) == "" and name not in (*self.dropped, *cleaned.get("remove", ())):
                cleaned[name] = getattr(self.instance, name)
        return cleaned


@admin.register(Service)
class ServiceAdmin(CuratedAdmin):
    intro = _("A service sends its errors to Steward, which groups them, searches its repository and proposes fixes.")
    form = ServiceForm
    operations = [
        Operation("test", _("Test repository"), "cable"),
        Operation("renew", _("Replace the webhook secret"), "key"),
    ]
    list_display = ["name", "location", "branch", "level", "slack_channel", "incident_list"]
    search_fields = ["name"]
    readonly_fields = ["location"]

    def get_fieldsets(self, request: HttpRequest, obj: Service | None = None) -> Any:
        about_people = _("Those who may see its incidents read parts of its code. Admins may see and approve all.")
        has_secrets = obj and any(getattr(obj, name) for name in REMOVABLE)
        basics = ["name", *(["location"] if obj else []), "repository", "branch", "level", "hourly_analyses"]
        people = [("viewers", "viewer_groups"), ("approvers", "approver_groups")]
        return [
            (None, {"fields": basics}),
            (_("People"), {"fields": people, "description": about_people}),
            ("Slack", {"fields": ["slack_channel", "slack_token", "slack_signing_secret", "slack_url"]}),
            ("GitHub", {"fields": ["github_repository", "github_token", "github_url"]}),
            ("Sentry", {"fields": ["sentry_secret"]}),
            *([(_("Stored secrets"), {"fields": ["remove"]})] if has_secrets else []),
        ]

    @admin.display(description=_("stored repository"))
    def location(self, service: Service) -> str:
        return services.shown_repository(service)

    @admin.display(description=_("incidents"))
    def incident_list(self, service: Service) -> str:
        link = reverse("incidents", query={"service": service.name})
        return format_html('<a class="steward-link" href="{}">{}</a>', link, _("Show"))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if form.dropped:
            messages.warning(request, _("An API address changed, so its old token was removed. Enter a new one."))

    def response_add(self, request: HttpRequest, obj: Service, post_url_continue: str | None = None) -> HttpResponse:
        return self._secret_page(request, obj)

    def test(self, request: HttpRequest, service: Service) -> None:
        messages.success(request, services.check_repository(actor(request), service))

    def renew(self, request: HttpRequest, service: Service) -> HttpResponse:
        if "confirmed" not in request.POST:
            return self.page(request, "webhook_renewal", title=_("Replace the webhook secret"), service=service)
        services.renew_secret(actor(request), service)
        return self._secret_page(request, service)

    def _secret_page(self, request: HttpRequest, service: Service) -> HttpResponse:
        """A page of its own: as a message, the secret would be kept in a cookie."""
        address = absolute_url(request, reverse("error-webhook"))
        return self.page(request, "webhook_secret", title=_("Webhook"), service=service, address=address)
