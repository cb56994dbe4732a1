"""The account page: a user's own password and tokens, and how to connect an MCP client."""

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from catalog.errors import NotFound, TooMany
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.identity import accounts, api_tokens, login_throttle
from portal.http.context import absolute_url, actor_of
from portal.mcp.snippets import snippets


class TokenForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("Token name"), max_length=100)


class McpTokenForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("Client name"), max_length=100)


class PasswordForm(PasswordChangeForm):
    throttled: TooMany | None = None

    def __init__(self, actor: Actor, address: str, data: QueryDict | None) -> None:
        super().__init__(actor.user, data)
        self.actor, self.address = actor, address
        del self.fields["old_password"].widget.attrs["autofocus"]  # the form is not the page's first job

    def clean_old_password(self) -> str:
        """It counts as a login, or whoever finds a browser left open could guess at it for ever."""
        try:
            login_throttle.count_attempt(self.actor.entry_point, self.actor.user.username, self.address)
            password = super().clean_old_password()
        except TooMany as error:
            self.throttled = error
            raise forms.ValidationError(error.message) from None
        except forms.ValidationError:
            audit.record(self.actor, audit.Event.LOGIN_FAILED, self.actor.user)
            raise
        login_throttle.forgive(self.actor.user)
        return password


@login_required
@never_cache
@sensitive_post_parameters()
def account(request: HttpRequest) -> HttpResponse:
    """All forms post here, so that the address stays one that can be reloaded or translated."""
    actor = actor_of(request, EntryPoint.PAGE)
    sent = request.POST.get("form")
    password_form = PasswordForm(
        actor, request.META.get("REMOTE_ADDR", ""), request.POST if sent == "password" else None
    )
    token_form = TokenForm(request.POST if sent == "token" else None)
    mcp_form = McpTokenForm(request.POST if sent == "mcp" else None, auto_id="mcp_%s")
    if password_form.is_valid():
        return _change_password(request, actor, password_form.cleaned_data["new_password1"])
    secret = mcp_secret = None
    if token_form.is_valid():
        # Shown in this response and not after a redirect, which would have to store it.
        _token, secret = api_tokens.create_token(actor, actor.user, token_form.cleaned_data["name"])
        token_form = TokenForm()
    if mcp_form.is_valid():
        _token, mcp_secret = api_tokens.create_token(actor, actor.user, mcp_form.cleaned_data["name"], mcp_only=True)
        mcp_form = McpTokenForm(auto_id="mcp_%s")
    context = {
        "mcp_form": mcp_form,
        "mcp_secret": mcp_secret,
        "snippets": snippets(request, mcp_secret),
        "password_form": password_form,
        "token_form": token_form,
        "tokens": actor.user.tokens.all(),
        "secret": secret,
        "chat_url": absolute_url(request, "/api/v1/ai/agent/chat"),
    }
    response = render(request, "pages/account.html", context)
    if password_form.throttled:
        response.status_code, response["Retry-After"] = 429, password_form.throttled.retry_after
    return response


def _change_password(request: HttpRequest, actor: Actor, password: str) -> HttpResponse:
    accounts.set_own_password(actor, password)
    update_session_auth_hash(request, actor.user)
    messages.success(request, _("Your password was changed. Other devices have been logged out."))
    return redirect("account")


@login_required
@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    try:
        api_tokens.revoke_token(actor_of(request, EntryPoint.PAGE), token_id)
    except NotFound as error:
        raise Http404 from error
    messages.success(request, _("The token was revoked."))
    return redirect("account")
