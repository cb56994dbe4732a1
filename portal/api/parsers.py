from typing import Any

from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from portal.http.validation import require_storable


class Json(JSONParser):
    def parse(self, *args: Any, **options: Any) -> Any:
        try:
            document = super().parse(*args, **options)
        except RecursionError:
            raise ParseError(_("The JSON is nested too deeply.")) from None
        require_storable(document)
        return document
