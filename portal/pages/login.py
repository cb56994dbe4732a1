"""The pages for login, logout, invitations and the first-run set-up."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm, BaseUserCreationForm, UsernameField
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import translation
from django.views import i18n
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from catalog.errors import StewardError, TooMany
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.identity import accounts, login_throttle
from governance.models import User
from governance.workbench.delivery import recipients
from portal.http.context import actor_of

REFUSAL = "sso_refusal"  # in the session: why single sign-on has just failed


def log_in(request: HttpRequest, user: User, **details: Any) -> None:
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    login_throttle.forgive(user)
    recipients.remember_language(user, translation.get_language())
    audit.record(actor_of(request, EntryPoint.PAGE), audit.Event.USER_LOGGED_IN, **details)


def set_language(request: HttpRequest) -> HttpResponse:
    """Django's view, and the user's notifications follow their choice."""
    chosen = request.POST.get("language", "")
    if isinstance(request.user, User) and chosen in dict(settings.LANGUAGES):
        recipients.remember_language(request.user, chosen)
    return i18n.set_language(request)


class Login(views.LoginView):
    template_name = "pages/login.html"
    redirect_authenticated_user = True

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        context |= {"sso": settings.STEWARD_OIDC, "refusal": self.request.session.pop(REFUSAL, "")}
        return super().get_context_data(needs_setup=accounts.needs_setup(), **context)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = request.POST.get("username", "")
        try:
            login_throttle.count_attempt(EntryPoint.PAGE, name, request.META.get("REMOTE_ADDR", ""))
        except TooMany as error:
            unchecked = AuthenticationForm(request, initial={"username": name})
            context = self.get_context_data(form=unchecked, throttled=error.message)
            return self.render_to_response(context, status=429, headers={"Retry-After": str(error.retry_after)})
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        log_in(self.request, form.get_user())
        return redirect(self.get_success_url())

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        accounts.record_failed_login(EntryPoint.PAGE, form.cleaned_data.get("username", ""))
        return super().form_invalid(form)


def admin_login(request: HttpRequest) -> HttpResponse:
    """Takes the place of the admin's own login page, so that every login is audited."""
    if request.user.is_authenticated and not request.user.is_staff:
        raise PermissionDenied
    return views.redirect_to_login(request.GET.get("next", "/admin/"))


class Logout(views.LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if user_id := request.user.pk:
            audit.record(actor_of(request, EntryPoint.PAGE), audit.Event.USER_LOGGED_OUT)
        response = super().post(request, *args, **kwargs)
        if user_id:  # shell.js then clears their drafts from the browser; Clear-Site-Data would need HTTPS
            response.set_cookie("steward_left", str(user_id), max_age=60, samesite="Strict")
        return response


class Invitation(views.PasswordResetConfirmView):
    template_name = "pages/invitation.html"

    def get_user(self, uidb64: str) -> Any:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def form_valid(self, form: Any) -> HttpResponse:
        accounts.set_own_password(Actor(form.user, EntryPoint.PAGE), form.cleaned_data["new_password1"])
        log_in(self.request, form.user)
        return redirect("chat")


class SetupForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]
        field_classes = {"username": UsernameField}
        help_texts = {"username": ""}

    def validate_unique(self) -> None:
        """The name may be that of an admin who has no password yet; the service decides."""


@never_cache
@sensitive_post_parameters()
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not accounts.setup_is_open(token):
        return render(request, "pages/setup.html", status=410)
    form = SetupForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            user = accounts.set_up_admin(
                EntryPoint.PAGE, token, form.cleaned_data["username"], form.cleaned_data["password1"]
            )
        except StewardError as error:
            form.add_error(None, forms.ValidationError(error.message))
        else:
            log_in(request, user)
            return redirect("admin:index")
    return render(request, "pages/setup.html", {"form": form})
