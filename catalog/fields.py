"""Field types and choices that the apps share."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("steward.at-rest", "", algorithm="sha256").digest()))


class Undecryptable(str):
    """A stored secret that this secret key cannot open. It reads as empty, and saving writes it back unharmed."""

    token: str


class EncryptedField(models.TextField[str, str]):
    """Text that is encrypted in the database, with a key derived from the secret key."""

    def get_prep_value(self, value: str) -> str:
        if isinstance(value, Undecryptable):
            return value.token
        return _cipher().encrypt(value.encode()).decode() if value else ""

    def from_db_value(self, value: str, *args: Any) -> str:
        try:
            return _cipher().decrypt(value).decode() if value else ""
        except InvalidToken:
            unreadable = Undecryptable()
            unreadable.token = value
            return unreadable


class NamesField(models.JSONField):
    """A list of short texts, such as synonyms or column names."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"default": list, "blank": True, **options})

    def clean(self, value: Any, model_instance: models.Model | None) -> list[str]:
        if not isinstance(value, list) or not all(isinstance(name, str) and name.strip() for name in value):
            raise ValidationError(_("Give a list of names, none of them empty."))
        return list(dict.fromkeys(value))


class ExactJSONField(models.Field[Any, Any]):
    """JSON kept as text. PostgreSQL's jsonb would rewrite 1.23e20, reorder keys and reject a NUL character."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))

    def from_db_value(self, value: str, *args: Any) -> Any:
        return json.loads(value)


class Level(models.IntegerChoices):
    """How sensitive data is, and how sensitive the data may be that a user or a model sees."""

    PUBLIC = 0, _("Public")
    INTERNAL = 1, _("Internal")
    CONFIDENTIAL = 2, _("Confidential")
    RESTRICTED = 3, _("Restricted")
