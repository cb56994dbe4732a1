"""Protection that one table or column has taken over from another."""

from django.db import models
from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models.schema import Column, Table


class HoldQuerySet(models.QuerySet["Hold"]):
    def in_force(self) -> "HoldQuerySet":
        """Those that keep something from someone. Setting a level or ruling on a flag by hand ends that part."""
        raised = Q(column=None, table__level__gte=F("level")) | Q(column__level__gte=F("level"))
        return self.filter(
            Q(raised, level_before__isnull=False)
            | Q(flagged=True, column__personal=Column.Personal.FLAGGED)
            | Q(binds_grants=True)
            | Q(closes_grants=True),
            Q(column=None) | Q(column__present=True),
            table__present=True,
        )

    def waiting(self) -> "HoldQuerySet":
        return self.in_force().filter(ruled=False)


class Hold(models.Model):
    """A table or column may hold the data of another, its origin. With no column, it is about the whole table.

    A view's and a child's are stored before there is anything to protect, so that they follow their origins at once.
    """

    class Reason(models.TextChoices):
        RENAMED = "renamed", _("Renamed from")
        SUCCESSOR = "successor", _("May be the successor of")
        COPY = "copy", _("May be a copy of")
        CHILD = "child", _("Inherits from")
        PARENT = "parent", _("Shows the rows of")
        VIEW = "view", _("Is a view on")
        COMPUTED = "computed", _("Is computed from")

    # The others take over what their origin had, once.
    LASTING = (Reason.CHILD, Reason.PARENT, Reason.VIEW, Reason.COMPUTED)

    table = models.ForeignKey(Table, models.CASCADE, related_name="+")
    column = models.ForeignKey(Column, models.CASCADE, null=True, related_name="+")
    origin_table = models.ForeignKey(Table, models.CASCADE, related_name="+")
    origin_column = models.ForeignKey(Column, models.CASCADE, null=True, related_name="+")
    reason = models.CharField(max_length=16, choices=Reason)
    at = models.DateTimeField(default=timezone.now)

    # What the origin has passed on so far. Nothing is passed on twice, so a steward's ruling stands.
    level = models.SmallIntegerField(choices=Level, default=Level.PUBLIC)
    personal = models.BooleanField(default=False)
    # What that changed.
    level_before = models.SmallIntegerField(choices=Level, null=True)
    flagged = models.BooleanField(default=False)
    binds_grants = models.BooleanField(default=False)  # grants that hide or mask the origin do so here too
    closes_grants = models.BooleanField(default=False)  # they were written when this name meant other data
    ruled = models.BooleanField(default=False)

    objects = HoldQuerySet.as_manager()

    class Meta:
        ordering = ["table_id", F("column_id").asc(nulls_first=True), "pk"]

    def __str__(self) -> str:
        return str(self.held)

    @property
    def held(self) -> Table | Column:
        return self.column or self.table

    @property
    def origin(self) -> Table | Column:
        return self.origin_column or self.origin_table

    @property
    def ends(self) -> tuple[int, int | None, int, int | None]:
        return self.table_id, self.column_id, self.origin_table_id, self.origin_column_id
