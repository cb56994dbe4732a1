"""The rules for the models that admins set up."""

import re
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agent.models import ChatModel
from governance import curation

# The base URL is shown and audited, so it has no room for a password or a key.
_PLAIN_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?")


def key_to_keep(stored: ChatModel, changes: Mapping[str, Any]) -> str:
    """Return the key for a change that brings none. A stored key never follows its model to another address."""
    moved = any(changes.get(name, getattr(stored, name)) != getattr(stored, name) for name in ("provider", "base_url"))
    return "" if moved else stored.api_key


def _validate(model: ChatModel, stored: ChatModel | None) -> None:
    if model.base_url and not _PLAIN_URL.fullmatch(model.base_url):
        message = _("Give an address such as http://localhost:11434/v1, with no password or key in it.")
        raise ValidationError({"base_url": message})


def register_rules() -> None:
    curation.register(ChatModel, curation.Rule(validate=_validate))
