"""Traces and feedback, which help to find why an answer was wrong. They are deleted with their turn."""

from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agent.models.chat import ExactJSONField, Turn

COMMENT_CHARS = 1000


class Trace(models.Model):
    """What only the model's route knows. The rest of a trace is read from the turn's own rows."""

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True, related_name="trace")
    model = models.CharField(max_length=200)
    plan = ExactJSONField(default=dict)
    retrieved = ExactJSONField(default=list)
    system = ExactJSONField(default=list)  # the instructions and the grounding, as `Part`s
    history = ExactJSONField(default=list)  # the earlier turns that the first request held, as [role, text]
    question = ExactJSONField(default=str)  # as it was sent: with placeholders, and the page's context
    steps = ExactJSONField(default=list)  # each request to the model and each tool call, with what it cost
    fingerprint = ExactJSONField(default=dict)  # of the asker's whole catalog, which a prompt can name any part of

    def __str__(self) -> str:
        return str(self.pk)

    def prompts_of(self, call: str) -> list[Any]:
        """Those that the tool sent to the model by itself."""
        return [sent for step in self.steps if step.get("call") == call for sent in step.get("prompts", ())]


class Rating(models.Model):
    """Why the asker gave the verdict that the turn holds."""

    class Reason(models.TextChoices):
        WRONG_FIGURES = "wrong_figures", _("Wrong figures")
        MISUNDERSTOOD = "misunderstood", _("Misread my question")
        WRONG_DATA = "wrong_data", _("Wrong table or filter")
        INCOMPLETE = "incomplete", _("Incomplete")
        SLOW = "slow", _("Too slow")
        CORRECT = "correct", _("Correct")
        CLEAR = "clear", _("Easy to follow")

    PRAISE = (Reason.CORRECT, Reason.CLEAR)

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True, related_name="rating")
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    comment = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.pk)


class InboxItem(models.Model):
    """A turn in the inbox. Without this row, nobody but its asker can see anything of a turn."""

    class Kind(models.TextChoices):
        THUMBS_DOWN = "thumbs_down", _("Thumbs-down")
        FAILED = "failed", _("Failed")
        DECLINED = "declined", _("Declined")

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True, related_name="inbox_item")
    kind = models.CharField(max_length=16, choices=Kind)
    at = models.DateTimeField(default=timezone.now)
    # Ids in order, as "1,4". Not a relation: deleting one source must not hand the turn to the other's stewards.
    sources = models.CharField(max_length=2000)
    tables = ExactJSONField(default=list)  # the ids of those that it read or may be about
    level = models.SmallIntegerField()
    closed_at = models.DateTimeField(null=True)
    closed_by = models.CharField(max_length=150, blank=True)

    class Meta:
        db_table = "agent_concern"
        indexes = [
            models.Index(fields=["-at"], condition=Q(closed_at=None), name="open_concerns"),
            models.Index(fields=["-at"], condition=Q(closed_at__isnull=False), name="closed_concerns"),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def source_ids(self) -> list[int]:
        return [int(pk) for pk in self.sources.split(",") if pk]
