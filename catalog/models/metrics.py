"""Metrics, dimensions and value names: the words that certified answers are made of."""

from collections.abc import Mapping, Sequence

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.fields import NamesField
from catalog.models.schema import Column, Source, Table
from catalog.text.normalize import squeeze


def require_own_names(names: Mapping[str, Sequence[str]], others: Mapping[models.Model, Sequence[str]]) -> None:
    """Refuse a name that a question could not tell from another's. `names` are by field."""
    taken = {squeeze(name): other for other, theirs in others.items() for name in theirs}
    for field, own in names.items():
        for name in own or ():
            if other := taken.get(squeeze(name)):
                raise ValidationError({field: _("%(name)s already names %(other)s.") % {"name": name, "other": other}})


class Figure(models.Model):
    """What metrics on a table and metrics on a role have in common."""

    class DateFormat(models.TextChoices):
        YYYYMMDD = "yyyymmdd", "YYYYMMDD"

    class State(models.TextChoices):
        IN_USE = "in_use", _("In use")
        SUSPENDED = "suspended", _("Suspended")  # by a schema change, until a steward reviews it
        RETIRED = "retired", _("Retired")

    name = models.CharField(_("name"), max_length=100)
    synonyms = NamesField(_("synonyms"))
    description = models.TextField(_("description"), blank=True)
    aggregate = models.TextField(_("aggregate"), help_text=_("SQL over the table's columns, such as SUM(amount)."))
    filter = models.TextField(
        _("fixed filter"), blank=True, help_text=_("A SQL condition that always applies, such as status <> 'void'.")
    )
    date_format = models.CharField(
        _("date format"),
        max_length=10,
        choices=DateFormat,
        blank=True,
        default="",
        help_text=_("Choose YYYYMMDD if the date column holds days such as 20240131, as text or as numbers."),
    )
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.IN_USE, editable=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Metric(Figure):
    table = models.ForeignKey(Table, models.CASCADE, related_name="metrics", verbose_name=_("table"))
    date_column = models.ForeignKey(
        Column,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("date column"),
        help_text=_("Date phrases and grouping by day, week or month use it. It may be in a joined table."),
    )

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("metric")
        verbose_name_plural = _("metrics")

    def clean(self) -> None:
        if not self.table_id:
            return
        if not self.table.present:
            raise ValidationError({"table": _("This table is no longer in the source.")})
        column = self.date_column
        if column and not (column.present and column.table.source_id == self.table.source_id):
            raise ValidationError({"date_column": _("Choose a column that is in the metric's source.")})

    @property
    def source(self) -> Source:
        return self.table.source


class Dimension(models.Model):
    name = models.CharField(_("name"), max_length=100)
    synonyms = NamesField(_("synonyms"))
    description = models.TextField(_("description"), blank=True)
    column = models.ForeignKey(
        Column,
        models.CASCADE,
        related_name="dimensions",
        verbose_name=_("column"),
        help_text=_("Its values are shown."),
    )
    key_column = models.ForeignKey(
        Column,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("key column"),
        help_text=_("Groups by this column instead, so that two things with the same name stay apart."),
    )

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("dimension")
        verbose_name_plural = _("dimensions")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not self.column_id:
            return
        if not self.column.present:
            raise ValidationError({"column": _("This column is no longer in the source.")})
        key, table = self.key_column, self.column.table
        if key and not (key.present and key.table_id == table.pk):
            raise ValidationError({"key_column": _("Choose a column of %(table)s.") % {"table": table.name}})

    @property
    def source(self) -> Source:
        return self.column.table.source


class ValueName(models.Model):
    """A value of a dimension's column, and what people call it."""

    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="values", verbose_name=_("dimension"))
    value = models.CharField(_("stored value"), max_length=255)
    names = NamesField(_("names"))

    class Meta:
        ordering = ["dimension_id", "value"]
        verbose_name = _("value name")
        verbose_name_plural = _("value names")
        constraints = [models.UniqueConstraint(fields=["dimension", "value"], name="one_row_per_value")]

    def __str__(self) -> str:
        return self.value

    @property
    def source(self) -> Source:
        return self.dimension.source
