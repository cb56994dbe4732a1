"""Results that a job has read for one person. They are kept in the database, as processes share no disk."""

import uuid

from django.db import models
from django.utils import timezone

from catalog.models import Source
from governance.models import User
from governance.workbench.models.jobs import Job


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
