"""What lets processes keep copies: the catalog's revision, and stored embeddings."""

import uuid

from django.db import models
from django.utils import timezone


class Revision(models.Model):
    """One row whose token changes with every change to the catalog, so each process knows when its copy is old."""

    token = models.UUIDField()

    def __str__(self) -> str:
        return str(self.token)

    @classmethod
    def current(cls) -> uuid.UUID | None:
        return cls.objects.values_list("token", flat=True).first()

    @classmethod
    def bump(cls) -> None:
        """`save` and `delete` do this by signal. Call it after a bulk write, in the same transaction."""
        # Random rather than counted: after a rollback, a count would come round again with other contents.
        token = uuid.uuid4()
        if not cls.objects.update(token=token):
            cls.objects.update_or_create(pk=1, defaults={"token": token})


class Vector(models.Model):
    """An embedding, found by a hash of the model's name and the text. The text itself is not kept."""

    digest = models.CharField(max_length=64, primary_key=True)
    numbers = models.BinaryField()  # little-endian float32, of length 1
    used_on = models.DateField(default=timezone.localdate, db_index=True)

    def __str__(self) -> str:
        return self.digest
