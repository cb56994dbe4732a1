from django.db import models

from catalog.models import Source


class DbtDefinition(models.Model):
    """A metric, dimension or join as dbt last gave it. The next import tells dbt's changes from a steward's by it."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16)  # metric, dimension or join
    object_id = models.BigIntegerField()
    values = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "object_id"], name="one_dbt_definition")]

    def __str__(self) -> str:
        return str(self.values["name"])
