"""Jobs, the schedules that start them, and their exports, which are stored here because processes share no disk."""

import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.models import Source
from governance.models import User
from governance.workbench.models.translated import TranslatedField

UNFINISHED = ("queued", "running")


class Job(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        DONE = "done", _("Succeeded")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    kind = models.CharField(max_length=32)
    key = models.CharField(max_length=64, blank=True)  # what it works on; two jobs never do so at once
    arguments = models.JSONField(default=dict)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # none: the operator
    door = models.CharField(max_length=16)
    request_id = models.CharField(max_length=64)
    language = models.CharField(max_length=8)

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    attempt = models.PositiveSmallIntegerField(default=0)  # a write from an earlier attempt is refused
    lease_until = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(null=True)
    summary = TranslatedField(blank=True)  # for all who see its pipeline, so it quotes no data
    error_code = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)  # read it through `jobs.error_for`
    error_fingerprint = models.JSONField(default=dict)  # of the tables whose data the error may quote

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["kind", "key", "-created_at"]),
            models.Index(fields=["lease_until"], condition=Q(status__in=UNFINISHED), name="unfinished_jobs"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"], condition=Q(status__in=UNFINISHED) & ~Q(key=""), name="one_job_per_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}".strip()

    @property
    def unfinished(self) -> bool:
        return self.status in UNFINISHED

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.started_at).total_seconds() if self.started_at and self.finished_at else None


class Schedule(models.Model):
    """When a pipeline runs. It runs as the person who set this."""

    kind = models.CharField(max_length=32)
    key = models.CharField(max_length=64)
    when = models.CharField(max_length=100)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # none: the operator
    language = models.CharField(max_length=8)
    next_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_schedule_per_pipeline")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class Export(models.Model):
    class Format(models.TextChoices):
        CSV = "csv"
        XLSX = "xlsx"
        RESULT = "result"  # of a long query: its first rows, as JSON

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    sql = models.TextField()
    format = models.CharField(max_length=8, choices=Format)
    name = models.CharField(max_length=70, blank=True, db_default="")  # of its file, without the extension
    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    # Set when the job succeeds.
    fingerprint = models.JSONField(default=dict)
    caveats = models.JSONField(default=list)
    size = models.BigIntegerField(null=True)  # in bytes, uncompressed

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"steward-{self.pk.hex[:8]}.{self.format}"

    @property
    def filename(self) -> str:
        """For its owner. The audit trail has the plain name, as a question can quote a personal value."""
        return f"{self.name}.{self.format}" if self.name else str(self)

    @property
    def ready(self) -> bool:
        return self.size is not None


class ExportChunk(models.Model):
    export = models.ForeignKey(Export, models.CASCADE, related_name="chunks", db_index=False)
    attempt = models.PositiveSmallIntegerField()  # of the job; a worker that lost it clears away only its own
    start = models.BigIntegerField()  # where in the file
    data = models.BinaryField()  # zlib

    class Meta:
        constraints = [models.UniqueConstraint(fields=["export", "start"], name="one_chunk_per_place")]

    def __str__(self) -> str:
        return f"{self.export_id} from {self.start}"
