"""What the processes of one installation know of each other."""

from django.db import models


class Heartbeat(models.Model):
    """One process, which writes this every few seconds for as long as it lives."""

    id = models.UUIDField(primary_key=True)
    name = models.CharField(max_length=300)  # host and process id
    roles = models.JSONField(default=list)
    embeddings = models.CharField(max_length=16, blank=True)
    lacks = models.JSONField(default=list)  # the ids of the sources whose files its machine does not have
    seen_at = models.DateTimeField()  # by the database's clock

    def __str__(self) -> str:
        return self.name


class KeyMark(models.Model):
    """One row, by which a process can tell whether its secret key is the installation's."""

    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.digest
