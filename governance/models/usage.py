from django.db import models

from governance.models.users import User


class QueryTime(models.Model):
    """How long one user's queries ran on one day. It outlives the account, so that past totals stay as they were."""

    day = models.DateField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    queries = models.PositiveBigIntegerField()
    microseconds = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "user"], name="one_query_time_a_day")]

    def __str__(self) -> str:
        return f"{self.user_id} {self.day}"
