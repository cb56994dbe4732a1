from django.db import models
from django.utils import timezone


class Vector(models.Model):
    """An embedding, found by a hash of the model's name and the text. The text itself is not kept."""

    digest = models.CharField(max_length=64, primary_key=True)
    numbers = models.BinaryField()  # little-endian float32, of length 1
    used_on = models.DateField(default=timezone.localdate, db_index=True)

    def __str__(self) -> str:
        return self.digest
