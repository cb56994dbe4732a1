from typing import Any, NoReturn

from django.db import IntegrityError, models
from django.utils.translation import gettext_lazy as _


def _refuse(*args: Any, **options: Any) -> NoReturn:
    raise IntegrityError("The audit trail is append-only.")


class AppendOnly(models.QuerySet["AuditRecord"]):
    update = bulk_update = bulk_create = delete = _refuse


class AuditRecord(models.Model):
    """One link of the trail. It names people and things as text, so it outlives them."""

    number = models.BigIntegerField(_("number"), primary_key=True)
    at = models.DateTimeField(_("time"), db_index=True)
    event = models.CharField(_("event"), max_length=64)
    actor = models.CharField(_("actor"), max_length=150)
    door = models.CharField(_("entry point"), max_length=16)
    request_id = models.CharField(_("request id"), max_length=64, db_index=True)
    source_id = models.BigIntegerField(null=True)  # decides which stewards may read the record
    object_type = models.CharField(_("object type"), max_length=64, blank=True)
    object_id = models.CharField(_("object id"), max_length=64, blank=True)
    object_name = models.TextField(_("object"), blank=True)
    details = models.TextField(_("details"))  # JSON, kept as the exact text that was hashed
    digest = models.CharField(_("hash"), max_length=64)

    objects = AppendOnly.as_manager()
    withheld = False  # true of a reader's copy that lacks some of the stored text

    class Meta:
        ordering = ["-number"]
        verbose_name = _("audit record")
        verbose_name_plural = _("audit trail")
        indexes = [
            models.Index(fields=["actor", "-number"]),
            models.Index(fields=["event", "-number"]),
            models.Index(fields=["door", "-number"]),
            models.Index(fields=["source_id", "-number"]),
            models.Index(fields=["object_type", "object_id"]),
        ]

    def __str__(self) -> str:
        return f"#{self.number} {self.event}"

    def save(self, **options: Any) -> None:
        if not options.get("force_insert"):
            _refuse()
        super().save(**options)

    delete = _refuse


class AuditHead(models.Model):
    """The trail's last link. Writers lock this one row, which puts their records in order."""

    number = models.BigIntegerField(default=0)
    digest = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"
