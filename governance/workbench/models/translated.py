"""Text that one person's work writes and other people read, each in their own language."""

import json
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import translation
from django.utils.functional import lazy


def in_any_language(say: Callable[[], str]) -> str:
    """Return a lazy text, for which `say` is called again whenever it is shown."""
    return lazy(say, str)()


class TranslatedField(models.TextField):
    """Stores a lazy text in every language, and reads it back in the active one."""

    def get_prep_value(self, value: Any) -> str:
        texts = {code: translation.override(code)(str)(value) for code, _name in settings.LANGUAGES}
        return json.dumps(texts, ensure_ascii=False) if value else ""

    def from_db_value(self, value: str | None, *_origin: object) -> str | None:
        language = translation.get_supported_language_variant(translation.get_language() or settings.LANGUAGE_CODE)
        return value and json.loads(value)[language]
