from django.db import models


class CachedSql(models.Model):
    """SQL that a model wrote for a question, and that ran. It holds no rows, and of the question only a hash."""

    key = models.CharField(max_length=64, db_index=True)
    spelling = models.CharField(max_length=64, default="")  # a hash of how the question spelt the SQL's constants
    revision = models.UUIDField(null=True)  # of the catalog; any change to it ends the entry
    source = models.CharField(max_length=64)
    sql = models.TextField()
    fingerprint = models.JSONField()  # only a user for whom it matches gets the entry
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.key
