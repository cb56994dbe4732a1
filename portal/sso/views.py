"""Redirects to the identity provider, and handles its callback."""

import logging
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from catalog.errors import Refused, StewardError
from governance.actors import EntryPoint
from governance.identity import login_throttle, sso
from portal.pages.login import REFUSAL, log_in
from portal.sso.protocol import Flow, person_of

logger = logging.getLogger(__name__)
LOGIN_LASTS = timedelta(hours=12)  # what changes at the provider arrives only with the next login


@require_GET
@never_cache
def begin(request: HttpRequest) -> HttpResponse:
    """A link leads here. After a form, the content security policy's form-action would stop the redirect."""
    next_url = request.GET.get("next", "")
    try:
        return Flow(request).begin(next_url if url_has_allowed_host_and_scheme(next_url, request.get_host()) else "")
    except StewardError as error:
        return _failed(request, error)


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    flow = Flow(request)
    try:
        claims, next_url = flow.finish()
    except StewardError as error:
        return _failed(request, error)
    person = person_of(claims, flow.configuration)
    try:
        user = sso.admit(EntryPoint.PAGE, person)
    except Refused as error:
        return _back(request, error)
    log_in(request, user, issuer=person.issuer)
    request.session.set_expiry(LOGIN_LASTS)
    return HttpResponseRedirect(next_url or reverse(settings.LOGIN_REDIRECT_URL))


def _failed(request: HttpRequest, error: StewardError) -> HttpResponse:
    """Nobody has been vouched for, so it is recorded as sparingly as any stranger's attempt."""
    if error.__cause__:
        logger.warning("Single sign-on failed: %.300r", error.__cause__)
    login_throttle.record_refused_entry(EntryPoint.PAGE, error.code, request.META.get("REMOTE_ADDR", ""))
    return _back(request, error)


def _back(request: HttpRequest, error: StewardError) -> HttpResponse:
    request.session[REFUSAL] = error.message
    return redirect("login")


urlpatterns = [
    path("login", begin, name="sso_login"),
    path("callback", callback, name="sso_callback"),
]
