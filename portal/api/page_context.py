"""The `context` of a question: a flat object about the user's page."""

import json
import math
from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

CONTEXT_CHARS = 8000
SQL_CHARS = 100_000


class ContextField(serializers.DictField):
    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True, help_text="A flat object about the user's page.")

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        context = super().to_internal_value(data)
        for value in context.values():
            if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
                raise serializers.ValidationError(_("Give only text, numbers and true or false."))
        if len(str(context.get("sql"))) > SQL_CHARS:
            message = _("Its SQL can have at most %(limit)d characters.")
            raise serializers.ValidationError(message % {"limit": SQL_CHARS})
        rest = {key: value for key, value in context.items() if key != "sql"}
        if len(json.dumps(rest, ensure_ascii=False)) > CONTEXT_CHARS:
            raise serializers.ValidationError(_("It can have at most %(limit)d characters.") % {"limit": CONTEXT_CHARS})
        return context
