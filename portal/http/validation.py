"""Refuses text that a database cannot hold or look up: NUL, and half of a surrogate pair."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from catalog.errors import Invalid
from portal.http.errors import Handler


def require_storable(document: Any) -> None:
    """Check every key and text in parsed JSON. The error names the outermost field."""
    check = serializers.CharField().run_validators
    waiting = [("", document)]
    while waiting:
        field, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(field or key, inner) for key, inner in value.items()]
            waiting += [(field, key) for key in value]  # taken first, as a key may be quoted in an error
        elif isinstance(value, list):
            waiting += [(field, inner) for inner in value]
        elif isinstance(value, str) and not value.isprintable():
            try:
                check(value)
            except serializers.ValidationError as error:
                faults = " ".join(map(str, error.detail))
                raise Invalid(f"{field}: {faults}" if field else faults) from None


class StorableJsonParser(JSONParser):
    def parse(self, *args: Any, **options: Any) -> Any:
        try:
            document = super().parse(*args, **options)
        except RecursionError:
            raise ParseError(_("The JSON is nested too deeply.")) from None
        require_storable(document)
        return document


def refuse_null_in_address(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if "%00" not in request.get_full_path():
            return get_response(request)
        return JsonResponse({"code": "invalid", "message": _("A value cannot hold a null character.")}, status=400)

    return middleware
