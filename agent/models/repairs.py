from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.models import Source


class Repair(models.Model):
    """How a model repaired a failed query. It holds no text that a user, a model or an engine was free to choose."""

    class Kind(models.TextChoices):
        TABLE = "table", _("Unknown table")
        COLUMN = "column", _("Unknown column")
        FUNCTION = "function", _("Unknown function or wrong arguments")
        AMBIGUOUS = "ambiguous", _("Ambiguous column")
        GROUPING = "grouping", _("Wrong grouping")
        TYPE = "type", _("Wrong type")
        VALUE = "value", _("Failed on a value")
        SYNTAX = "syntax", _("Syntax error")
        OTHER = "other", _("Other error")

    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    key = models.CharField(max_length=32)  # a digest of the next four
    kind = models.CharField(max_length=16, choices=Kind)
    culprits = models.JSONField()  # the words that the error pointed at
    edits = models.JSONField()  # [[words before, words after], ...]; see agent.memory.words
    needs = models.JSONField()  # table id -> the columns of it that the words name
    count = models.PositiveIntegerField(default=1)
    last_seen = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "key"], name="one_row_per_repair")]

    def __str__(self) -> str:
        return self.get_kind_display()
