from django.db import models


class LoginAttempt(models.Model):
    """A recent login that failed, or is being checked. Names are keyed hashes: people type passwords into them."""

    account = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(db_index=True)
    reported = models.BooleanField(default=False)  # the lockout that it brought about is on record

    def __str__(self) -> str:
        return f"{self.address} {self.at}"
