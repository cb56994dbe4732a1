"""Shows a service's error on a page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache

from catalog.errors import NotFound, Refused, StewardError
from governance import audit
from governance.actors import EntryPoint
from portal.http.context import actor_of, record_if_refusal


def page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For `view(request, actor, ...)`: it needs a login, is never cached, and gives 403 or 404 for a refusal."""

    @login_required
    @never_cache
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        actor = actor_of(request, EntryPoint.PAGE)
        try:
            return view(request, actor, **arguments)
        except (NotFound, Refused) as error:
            audit.record_refusal(actor, error, path=request.path)
            raise (Http404 if isinstance(error, NotFound) else PermissionDenied) from error

    return guarded


@contextmanager
def reporting(request: HttpRequest) -> Iterator[None]:
    """Around what a button does: an error becomes a message on the next page."""
    try:
        yield
    except StewardError as error:
        record_if_refusal(actor_of(request, EntryPoint.PAGE), error, path=request.path)
        messages.warning(request, error.message)


@contextmanager
def reporting_on(form: forms.Form, request: HttpRequest) -> Iterator[None]:
    """Around what a form does: an error is shown on the form, with all that was typed."""
    try:
        yield
    except StewardError as error:
        record_if_refusal(actor_of(request, EntryPoint.PAGE), error, path=request.path)
        form.add_error(None, error.message)
