"""Form fields that let people type plain text where the models keep JSON or secrets."""

import json
import re
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelectMultiple
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from unfold.widgets import UnfoldAdminTextareaWidget, UnfoldAdminTextInputWidget

from governance.models import Grant

# One item of a list: a JSON string that stands alone, or else whatever comes before the next comma or line end.
_ITEM = re.compile(r'("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")(?=[ \t]*(?:[,\n]|$))|([^,\s][^,\n]*)')
_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?(e[+-][0-9]+)?")


def _items(text: str, bare: Callable[[str], Any]) -> list[Any]:
    return [json.loads(quoted) if quoted else bare(plain.strip()) for quoted, plain in _ITEM.findall(text)]


def _written(item: Any, bare: Callable[[str], Any]) -> str:
    """Quote it only if it would not read back as it is."""
    plain = isinstance(item, str) and not item.startswith(("[", '"')) and _items(item, bare) == [item]
    return item if plain else json.dumps(item, ensure_ascii=False)


def _scalar(text: str) -> Any:
    """Read 42 as a number, but 007 and 1.10 as text: as numbers they would lose digits."""
    return json.loads(text) if _LITERAL.fullmatch(text) and json.dumps(json.loads(text)) == text else text


class LinesField(forms.CharField):
    """Browsers send CRLF, which would make every text of several lines count as changed."""

    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class NamesField(LinesField):
    """A list of names, separated by commas or lines. A name with a comma in it goes in double quotes."""

    def __init__(self, *, encoder: Any = None, decoder: Any = None, **options: Any) -> None:
        # A JSON model field passes its encoder and decoder to whichever form field stands for it.
        super().__init__(**{**options, "show_hidden_initial": False})

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(_written(name, str) for name in value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return _items(super().clean(value), str)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class AttributesField(LinesField):
    """A flat object, as `name = value` lines. Several values, or any in brackets, make a list."""

    widget = UnfoldAdminTextareaWidget({"rows": 3, "class": "steward-code", "placeholder": "region = north"})

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(f"{name} = {self._text(held)}" for name, held in value.items())

    def _text(self, value: Any) -> str:
        return f"[{', '.join(map(self._text, value))}]" if isinstance(value, list) else _written(value, _scalar)

    def clean(self, value: Any) -> dict[str, Any]:
        attributes = {}
        for line in filter(str.strip, super().clean(value).split("\n")):
            name, _equals, text = (part.strip() for part in line.partition("="))
            bracketed = text.startswith("[") and text.endswith("]")
            items = _items(text[1:-1] if bracketed else text, _scalar)
            if not (items or bracketed):
                raise ValidationError(_("Write this line as name = value: %(line)s") % {"line": line})
            if name in attributes:
                raise ValidationError(_("%(name)s is given twice. Put its values on one line.") % {"name": name})
            attributes[name] = items if bracketed or len(items) > 1 else items[0]
        return attributes


class SecretInput(UnfoldAdminTextInputWidget):
    """Never sends a value back to the browser: neither the stored one nor the one just typed."""

    def __init__(self, **attrs: str) -> None:
        super().__init__({"autocomplete": "off", "spellcheck": "false", "class": "steward-code", **attrs})

    def format_value(self, value: Any) -> None:
        return None


def code_area(placeholder: str) -> forms.Widget:
    return UnfoldAdminTextareaWidget(
        {"rows": 2, "class": "steward-code", "spellcheck": "false", "placeholder": placeholder}
    )


def several(kind: str, **options: Any) -> forms.ModelMultipleChoiceField[Any]:
    """Pick any number of users, groups or sources by typing."""
    # Django's autocomplete finds its model through a foreign key, and a grant has one to each of the three.
    key: Any = Grant._meta.get_field(kind)
    widget = AutocompleteSelectMultiple(key, admin.site)
    return forms.ModelMultipleChoiceField(key.related_model.objects.all(), required=False, widget=widget, **options)
