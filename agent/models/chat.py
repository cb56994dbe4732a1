"""Threads and turns, with enough stored to replay a turn or to continue it in another process."""

import uuid
from typing import TypedDict

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.fields import ExactJSONField, Level
from governance.models import User


class Thread(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(User, models.CASCADE, related_name="threads", db_index=False)
    title = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-updated_at"]
        verbose_name = _("thread")
        verbose_name_plural = _("threads")
        indexes = [models.Index(fields=["user", "-updated_at"])]

    def __str__(self) -> str:
        return self.title


class Turn(models.Model):
    """One message and its answer."""

    class Status(models.TextChoices):
        RUNNING = "running"
        WAITING = "waiting"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Route(models.TextChoices):
        CERTIFIED = "certified"
        METRICS = "metrics"
        CACHE = "cache"
        MODEL = "model"
        NONE = "none"

    class Confidence(models.TextChoices):
        HIGH = "high"
        MEDIUM = "medium"
        LOW = "low"

    class Decline(models.TextChoices):
        UNANSWERABLE = "unanswerable"
        AMBIGUOUS = "ambiguous"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="turns")
    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    message = models.TextField()
    source = models.CharField(max_length=64, blank=True)
    context = ExactJSONField(default=dict)
    language = models.CharField(max_length=8)
    door = models.CharField(max_length=16)
    request_id = models.CharField(max_length=64)
    command = ExactJSONField(default=dict)  # `{tool, arguments}`, if the user ran a tool instead of asking
    idempotency_key = models.CharField(max_length=200, blank=True)
    follows = models.BooleanField(default=False)  # whether the thread was there before it

    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    attempt = models.PositiveSmallIntegerField(default=0)  # a write from an earlier attempt is refused
    lease_until = models.DateTimeField(null=True)
    starts = models.PositiveSmallIntegerField(default=0)  # how often a worker has begun on it
    sweeps = models.PositiveIntegerField(default=0)  # how often it has been queued again since the last start
    last_seq = models.PositiveIntegerField(default=1)  # event 1, `accepted`, is this row itself

    route = models.CharField(max_length=16, choices=Route, default=Route.NONE)
    text = models.TextField(blank=True)
    kept_text = models.PositiveIntegerField(default=0)  # the text's length at the last checkpoint
    recap = models.TextField(blank=True)  # the text as a model may read it again, with its placeholders
    level = models.SmallIntegerField(default=Level.PUBLIC)  # the highest security level that the recap may quote
    confidence = models.CharField(max_length=16, choices=Confidence, default=Confidence.LOW)
    caveats = ExactJSONField(default=list)
    doubtful = models.BooleanField(default=False)  # something happened that lowers its confidence
    withheld_sentences = models.PositiveSmallIntegerField(default=0)
    declined = models.CharField(max_length=16, choices=Decline, blank=True)  # why the model did
    helpful = models.BooleanField(null=True)  # the user's verdict
    tools = ExactJSONField(default=list)  # those that the model was offered
    citations = ExactJSONField(default=list)
    suggestions = ExactJSONField(default=list)
    error_code = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)
    tokens = models.PositiveIntegerField(default=0)
    reading = ExactJSONField(default=dict)  # a certified answer's query, which the next message may refine
    # Table id -> policy hash, for all that the text may quote: this turn's results and the earlier ones it saw.
    fingerprint = ExactJSONField(default=dict)
    results_removed = models.BooleanField(default=False)  # by retention, with all that could quote them

    class Meta:
        ordering = ["created_at"]
        indexes = [
            models.Index(fields=["lease_until"], condition=Q(status="running"), name="running_turns"),
            models.Index(fields=["finished_at"], condition=Q(results_removed=False), name="turns_with_results"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["thread"], condition=Q(status="running"), name="one_running_turn"),
            models.UniqueConstraint(
                fields=["user", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_turn_per_key"
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)


class Reply(models.Model):
    """What the model said at one step, stored before its tools run, with the provider's extras."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="replies", db_index=False)
    step = models.PositiveSmallIntegerField()
    message = models.TextField()  # a pydantic-ai ModelResponse, as JSON

    class Meta:
        ordering = ["step"]
        constraints = [models.UniqueConstraint(fields=["turn", "step"], name="one_reply_per_step")]

    def __str__(self) -> str:
        return f"{self.turn_id}/{self.step}"


class ToolCall(models.Model):
    """A finished call. A later attempt at the turn reads it instead of calling again."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="tool_calls", db_index=False)
    call = models.CharField(max_length=16)  # step and position, as "0.1": some servers repeat or omit call ids
    tool = models.CharField(max_length=100)
    output = ExactJSONField()  # as the model was told
    quotable = ExactJSONField(default=str)  # the part of that which is not a query's result or an error
    error_code = models.CharField(max_length=64, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["turn", "call"], name="one_row_per_call")]

    def __str__(self) -> str:
        return f"{self.turn_id}/{self.call}"

    @property
    def step(self) -> int:
        return int(self.call.partition(".")[0])


class Action(models.Model):
    """A tier 2 call that waits for its asker. It runs with exactly these arguments, or not at all."""

    class Status(models.TextChoices):
        PENDING = "pending"
        CONFIRMED = "confirmed"
        DECLINED = "declined"
        CANCELLED = "cancelled"
        EXPIRED = "expired"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="actions", db_index=False)
    call = models.CharField(max_length=16)
    tool = models.CharField(max_length=100)
    arguments = ExactJSONField()
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    expires_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["expires_at"], condition=Q(status="pending"), name="pending_actions")]
        constraints = [models.UniqueConstraint(fields=["turn", "call"], name="one_action_per_call")]

    def __str__(self) -> str:
        return self.tool


class Result(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="results")
    created_at = models.DateTimeField(default=timezone.now)
    source = models.CharField(max_length=64)
    sql = models.TextField(blank=True)  # a tool's listing has none
    template = models.TextField(blank=True)  # the SQL with its placeholders still in it
    columns = ExactJSONField()
    rows = ExactJSONField()
    query = ExactJSONField(null=True)  # the metric query that it was compiled from
    chart = ExactJSONField(null=True)  # the one that was asked for or edited, as `governance.charts.spec.Chart`
    title = models.TextField(blank=True)  # the question that it answers, if that is not its turn's message
    truncated = models.BooleanField()
    level = models.SmallIntegerField()
    personal = ExactJSONField()  # the places of the columns that a model gets only as placeholders
    fingerprint = ExactJSONField()  # table id -> hash of the asker's policy on it

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return str(self.pk)


class Event(models.Model):
    """One numbered thing that happened in a turn. Clients follow these, live or later."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    type = models.CharField(max_length=16)
    data = ExactJSONField(default=dict)

    class Meta:
        ordering = ["seq"]
        constraints = [models.UniqueConstraint(fields=["turn", "seq"], name="one_event_per_seq")]

    def __str__(self) -> str:
        return f"{self.turn_id}/{self.seq}"


class Citation(TypedDict):
    kind: str  # term, example or document
    title: str
    link: str  # a path, or empty
