"""What syncs found to have changed in sources, and what each change broke."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from catalog.models import Column, Table
from governance.models import Grant
from governance.workbench.models.translated import TranslatedField


class SchemaChange(models.Model):
    class Kind(models.TextChoices):
        TABLE_ADDED = "table_added", _("Table added")
        TABLE_DROPPED = "table_dropped", _("Table dropped")
        COLUMN_ADDED = "column_added", _("Column added")
        COLUMN_DROPPED = "column_dropped", _("Column dropped")
        COLUMN_RETYPED = "column_retyped", _("Column retyped")
        CHECK_FAILED = "check_failed", _("Check failed")  # the data no longer fits a definition

    kind = models.CharField(max_length=16, choices=Kind)
    table = models.ForeignKey(Table, models.CASCADE, related_name="+")
    column = models.ForeignKey(Column, models.CASCADE, null=True, related_name="+")
    old_type = models.TextField(blank=True)
    new_type = models.TextField(blank=True)
    reason = TranslatedField(blank=True)  # of a failed check; it quotes no stored value
    at = models.DateTimeField(default=timezone.now)
    # Of a drop: those that showed it until then. Present grants say nothing of what has left the source.
    grants = models.ManyToManyField(Grant, related_name="+")

    class Meta:
        ordering = ["-at", "pk"]
        verbose_name = _("schema change")
        verbose_name_plural = _("schema changes")

    def __str__(self) -> str:
        if self.kind == self.Kind.CHECK_FAILED:
            return str(self.reason)
        sentences: dict[str, str] = {
            self.Kind.TABLE_ADDED: gettext("The table %(name)s was added."),
            self.Kind.TABLE_DROPPED: gettext("The table %(name)s was dropped."),
            self.Kind.COLUMN_ADDED: gettext("The column %(name)s was added."),
            self.Kind.COLUMN_DROPPED: gettext("The column %(name)s was dropped."),
            self.Kind.COLUMN_RETYPED: gettext("The column %(name)s changed from %(old)s to %(new)s."),
        }
        return sentences[self.kind] % {"name": self.name, "old": self.old_type or "?", "new": self.new_type or "?"}

    @property
    def name(self) -> str:
        return f"{self.table.short_name}.{self.column.name}" if self.column else self.table.short_name


class Breakage(models.Model):
    """A change broke a thing. It holds no name: that is looked up for each viewer."""

    class State(models.TextChoices):
        OPEN = "open", _("Needs review")
        RESTORED = "restored", _("Restored")
        RETIRED = "retired", _("Retired")
        REVIEWED = "reviewed", pgettext_lazy("schema change", "Reviewed")

    change = models.ForeignKey(SchemaChange, models.CASCADE, related_name="breakages")
    kind = models.CharField(max_length=32)  # a key of workbench.lineage.KINDS
    object_id = models.BigIntegerField()
    reads = models.JSONField()  # what the thing read at the time, as pairs of table id and column
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    reviewed_by = models.CharField(max_length=150, blank=True)  # as text, so that it outlives the account
    reviewed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["kind", "object_id"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.object_id}"
