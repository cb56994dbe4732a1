"""What a search finds, and what all searches read text with."""

import re
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _


class PersonalKind(models.TextChoices):
    EMAIL = "email", _("E-mail address")
    PHONE = "phone", _("Phone number")
    CARD = "card", _("Card number")
    RESIDENT_NUMBER = "resident_number", _("Resident number")
    FOREIGNER_NUMBER = "foreigner_number", _("Foreigner number")
    PASSPORT = "passport", _("Passport number")
    BUSINESS_NUMBER = "business_number", _("Business number")
    CREDENTIAL = "credential", _("Credential")


class Finding(NamedTuple):
    start: int
    end: int
    kind: PersonalKind


def compiled(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.DOTALL)


def unescaped(text: str) -> str:
    """In JSON and in a `repr`, a line ends in a letter, which would join what follows. Positions hold."""
    return text.replace("\\n", " \n").replace("\\r", "  ").replace("\\t", "  ")
