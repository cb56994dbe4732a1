"""What Steward keeps in order to run: its processes, rate counts, query time and retention rules."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from governance.models.users import User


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


class Pace(models.Model):
    """When a user made their latest tool calls and queries. All processes count in this one row."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    times = models.TextField()  # a JSON list of seconds since the epoch, oldest first

    def __str__(self) -> str:
        return str(self.user_id)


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


class RetentionRule(models.Model):
    """Without one, a kind of thing is kept for ever."""

    kind = models.CharField(_("kind"), max_length=32, unique=True)
    days = models.PositiveIntegerField(_("days"))

    class Meta:
        verbose_name = _("retention rule")
        verbose_name_plural = _("retention rules")

    def __str__(self) -> str:
        return self.kind
