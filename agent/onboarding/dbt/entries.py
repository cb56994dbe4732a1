"""One line of an import's report."""

from dataclasses import dataclass, field

from django.db import models
from django.utils.translation import gettext_lazy


class Action(models.TextChoices):
    ADD = "add", gettext_lazy("New")
    UPDATE = "update", gettext_lazy("Changed in dbt")
    REPLACE = "replace", gettext_lazy("Differs from the curated text")
    SKIP = "skip", gettext_lazy("Not imported")
    SAME = "same", gettext_lazy("Already there")


@dataclass(frozen=True)
class Entry:
    action: Action
    subject: str
    kind: str = ""  # description, join, rule, dimension or metric; empty for what is not imported
    text: str = ""  # the description, the definition, the rule's settings, or why it is not imported
    before: str = ""
    obj: models.Model | None = field(default=None, compare=False)  # as it would be saved
