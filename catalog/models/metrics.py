"""Metrics, dimensions and value names: the words that certified answers are made of."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.utils.dates import MONTHS, WEEKDAYS
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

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


class Definition(models.Model):
    """What metrics and dimensions have in common."""

    name = models.CharField(_("name"), max_length=100)
    synonyms = NamesField(_("synonyms"))
    description = models.TextField(_("description"), blank=True)

    class Meta:
        abstract = True

    def __init__(self, *args: Any, **values: Any) -> None:
        super().__init__(*args, **values)
        if values:  # a row from the database comes as `args`
            self.infer_owner()

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        self.infer_owner()
        super().save(**options)

    def infer_owner(self) -> None:
        """Set the reference that follows from another, as a metric's source does from its table."""
        raise NotImplementedError


class Metric(Definition):
    """An aggregate on a table, an aggregate on each entity's table in a role, or a formula over other metrics."""

    class DateFormat(models.TextChoices):
        YYYYMMDD = "yyyymmdd", "YYYYMMDD"
        YEAR_FIRST = "ymd", _("Year first, as in 24.01.31")
        DAY_FIRST = "dmy", _("Day first, as in 31/01/2024 or 31/01/24")
        MONTH_FIRST = "mdy", _("Month first, as in 01/31/2024 or 01/31/24")

    class Balance(models.TextChoices):
        FIRST = "first", _("The period's first value")
        LAST = "last", _("The period's last value")

    class Style(models.TextChoices):
        NUMBER = "number", pgettext_lazy("format", "Number")
        CURRENCY = "currency", pgettext_lazy("format", "Currency")
        PERCENT = "percent", pgettext_lazy("format", "Percent")

    class State(models.TextChoices):
        IN_USE = "in_use", _("In use")
        SUSPENDED = "suspended", _("Suspended")  # by a schema change or a failed check, until a steward reviews it
        RETIRED = "retired", _("Retired")

    source = models.ForeignKey(
        Source,
        models.CASCADE,
        blank=True,
        related_name="metrics",
        verbose_name=_("source"),
        help_text=_("Needed only for a formula. Other metrics take it from their table or entity kind."),
    )
    table = models.ForeignKey(
        Table, models.CASCADE, null=True, blank=True, related_name="metrics", verbose_name=_("table")
    )
    kind = models.ForeignKey(
        "EntityKind", models.CASCADE, null=True, blank=True, related_name="metrics", verbose_name=_("entity kind")
    )
    role = models.SlugField(
        _("logical role"), blank=True, db_index=False, help_text=_("As it is written on the entities.")
    )
    aggregate = models.TextField(
        _("aggregate"), blank=True, help_text=_("SQL over the table's columns, such as SUM(amount).")
    )
    filter = models.TextField(
        _("fixed filter"), blank=True, help_text=_("A SQL condition that always applies, such as status <> 'void'.")
    )
    formula = models.TextField(
        _("formula"), blank=True, help_text=_("Arithmetic over the names of other metrics, such as revenue / orders.")
    )
    date_column = models.ForeignKey(
        Column,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("date column"),
        help_text=_("Date phrases and grouping by day, week or month use it. It may be in a joined table."),
    )
    role_date_column = models.CharField(
        _("date column of the role"),
        max_length=255,
        blank=True,
        help_text=_("Its name, which is the same in each table."),
    )
    date_format = models.CharField(
        _("date format"),
        max_length=10,
        choices=DateFormat,
        blank=True,
        default="",
        help_text=_("Needed only if dates are stored as text or numbers, and their order could be read two ways."),
    )
    balance = models.CharField(
        _("balance"),
        max_length=5,
        choices=Balance,
        blank=True,
        default="",
        help_text=_("For a figure that does not add up over time, such as stock: only the rows of that date count."),
    )
    balance_per = NamesField(
        _("balance per"),
        help_text=_("Columns, such as account_id. Each of their values has its own first or last date."),
    )
    empty_value = models.IntegerField(
        _("value when empty"), null=True, blank=True, help_text=_("The figure where there are no rows, such as 0.")
    )
    every_period = models.BooleanField(
        _("show every period"), default=False, help_text=_("A day, week or month with no rows is listed too.")
    )
    input_only = models.BooleanField(
        _("input only"), default=False, help_text=_("Formulas can use it, but it is not offered by itself.")
    )
    format_style = models.CharField(
        _("display format"),
        max_length=8,
        choices=Style,
        blank=True,
        default=Style.NUMBER,
        help_text=_("Percent shows 0.15 as 15%."),
    )
    currency = models.CharField(
        _("currency"),
        max_length=3,
        blank=True,
        validators=[RegexValidator(r"\A[A-Z]{3}\Z", _("Give a three-letter code in capitals, such as USD or KRW."))],
        help_text=_("Give a three-letter code in capitals, such as USD or KRW."),
    )
    decimals = models.PositiveSmallIntegerField(
        _("decimal places"), null=True, blank=True, validators=[MaxValueValidator(10)]
    )
    unit = models.CharField(_("unit"), max_length=20, blank=True, help_text=_("It follows the figure, as in 12 kg."))
    compact = models.BooleanField(_("shorten large figures"), default=False, help_text=_("As in 1.2M, or 120만."))
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.IN_USE, editable=False)
    problem = models.TextField(_("problem"), blank=True, editable=False)  # why a check suspended it
    # Its id when metrics on roles had a table of their own. The audit trail cannot be rewritten, and still uses it.
    role_metric_id = models.BigIntegerField(null=True, editable=False)

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("metric")
        verbose_name_plural = _("metrics")

    def infer_owner(self) -> None:
        if (owner := self.table or self.kind) and owner.source_id != self.source_id:
            self.source = owner.source

    def clean(self) -> None:
        self.infer_owner()
        self.formula, self.format_style = self.formula.strip(), self.format_style or self.Style.NUMBER
        if self.formula:
            self._clean_formula()
        else:
            self._clean_aggregate()
        if self.format_style == self.Style.CURRENCY and not self.currency:
            raise ValidationError({"currency": _("Give a three-letter code in capitals, such as USD or KRW.")})
        if self.format_style != self.Style.CURRENCY:
            self._require_empty(["currency"], _("Choose the display format Currency, or leave this empty."))

    def _clean_formula(self) -> None:
        rows = ["aggregate", "table", "kind", "role", "filter"]
        self._require_empty(
            [*rows, "date_column", "role_date_column", "date_format", "balance", "balance_per"],
            _("A formula takes this from the metrics that it names. Leave it empty, or remove the formula."),
        )
        if not self.source_id:
            raise ValidationError({"source": _("Choose the source of the metrics that the formula names.")})

    def _clean_aggregate(self) -> None:
        faults = {}
        if not (self.table_id or self.kind_id):
            faults["table"] = _("Choose a table or an entity kind, or write a formula.")
        if not self.aggregate.strip():
            faults["aggregate"] = _("Give an aggregate, such as SUM(amount), or write a formula.")
        if faults:
            raise ValidationError(faults)
        if self.table:
            self._require_empty(["kind", "role", "role_date_column"], _("Leave this empty for a metric on a table."))
            if not self.table.present:
                raise ValidationError({"table": _("This table is no longer in the source.")})
        else:
            self._require_empty(["date_column"], _("For an entity kind, name the date column of the role instead."))
            if not self.role:
                raise ValidationError({"role": _("This field cannot be blank.")})
        column = self.date_column
        if column and not (column.present and column.table.source_id == self.source_id):
            raise ValidationError({"date_column": _("Choose a column that is in the metric's source.")})
        if not (column or self.role_date_column):
            self._require_empty(["balance"], _("A balance needs a date column."))
        if not self.balance:
            self._require_empty(["balance_per"], _("Choose the first or the last value, or leave this empty."))

    def _require_empty(self, fields: Sequence[str], message: Any) -> None:
        if faults := {name: message for name in fields if getattr(self, name)}:
            raise ValidationError(faults)

    @property
    def date_order(self) -> str:
        """The order of year, month and day in its stored dates, such as "dmy", if a steward has said."""
        return "ymd" if self.date_format == self.DateFormat.YYYYMMDD else self.date_format


class Dimension(Definition):
    class Grain(models.TextChoices):
        DAY = "day", _("Day")
        WEEK = "week", _("Week")
        MONTH = "month", _("Month")
        QUARTER = "quarter", _("Quarter")
        YEAR = "year", _("Year")
        FISCAL_QUARTER = "fiscal_quarter", _("Fiscal quarter")
        FISCAL_YEAR = "fiscal_year", _("Fiscal year")

    table = models.ForeignKey(
        Table,
        models.CASCADE,
        blank=True,
        related_name="dimensions",
        verbose_name=_("table"),
        help_text=_("Needed only for an expression. Other dimensions take it from their column."),
    )
    column = models.ForeignKey(
        Column,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="dimensions",
        verbose_name=_("column"),
        help_text=_("Its values are shown."),
    )
    expression = models.TextField(
        _("expression"),
        blank=True,
        help_text=_("SQL over the table's columns, such as CASE WHEN amount >= 100 THEN 'large' ELSE 'small' END."),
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
    via = NamesField(
        _("join path"),
        help_text=_(
            "Needed only if several joins lead to its table. Each step is a table, a join's name, or a join's"
            " column as table.column."
        ),
    )
    exact = models.BooleanField(
        _("exact spelling"),
        default=False,
        help_text=_("Values that differ only in case or outer spaces stay apart, as codes may need to."),
    )
    grain = models.CharField(
        _("group dates by"),
        max_length=16,
        choices=Grain,
        blank=True,
        default="",
        help_text=_("If its values are dates."),
    )
    spelling_varies = models.BooleanField(default=False, editable=False)  # found by checking the source

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("dimension")
        verbose_name_plural = _("dimensions")

    def infer_owner(self) -> None:
        if self.column and self.column.table_id != self.table_id:
            self.table = self.column.table

    def clean(self) -> None:
        self.infer_owner()
        self.expression = self.expression.strip()
        if bool(self.column) == bool(self.expression):
            field = "expression" if self.expression else "column"
            raise ValidationError({field: _("Give either a column or an expression.")})
        if not self.table_id:
            raise ValidationError({"table": _("Choose the table whose columns the expression names.")})
        if self.column and not self.column.present:
            raise ValidationError({"column": _("This column is no longer in the source.")})
        if not self.table.present:
            raise ValidationError({"table": _("This table is no longer in the source.")})
        key = self.key_column
        if key and not (key.present and key.table_id == self.table_id):
            raise ValidationError({"key_column": _("Choose a column of %(table)s.") % {"table": self.table.name}})

    @property
    def source(self) -> Source:
        return self.table.source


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


class Calendar(models.Model):
    """The workspace's one row. Until it is saved, the defaults hold."""

    fiscal_year_start = models.PositiveSmallIntegerField(_("first month of the fiscal year"), choices=MONTHS, default=1)
    week_start = models.PositiveSmallIntegerField(
        _("first day of the week"), choices={number + 1: name for number, name in WEEKDAYS.items()}, default=1
    )

    class Meta:
        verbose_name = _("calendar")
        verbose_name_plural = _("calendar")
        constraints = [models.CheckConstraint(condition=models.Q(pk=1), name="one_calendar")]

    def __str__(self) -> str:
        return str(self._meta.verbose_name)

    @classmethod
    def current(cls) -> "Calendar":
        return cls.objects.first() or cls(pk=1)
