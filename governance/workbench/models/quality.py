"""Rules that a table's data should keep, and what checking them found."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from catalog.fields import NamesField
from catalog.models import Column, Source
from governance.models import User


class QualityRule(models.Model):
    """Save it through `curation.save`, which validates it and sets its owner."""

    class Kind(models.TextChoices):
        NOT_NULL = "not_null", _("Not null")
        UNIQUE = "unique", _("Unique")
        RANGE = "range", _("Range")
        ACCEPTED_VALUES = "accepted_values", _("Accepted values")
        REFERENCE = "reference", _("Reference")
        FRESHNESS = "freshness", _("Freshness")

    SETTINGS = {
        "minimum": Kind.RANGE,
        "maximum": Kind.RANGE,
        "values": Kind.ACCEPTED_VALUES,
        "target_column": Kind.REFERENCE,
        "max_age_hours": Kind.FRESHNESS,
    }

    column = models.ForeignKey(Column, models.CASCADE, related_name="quality_rules", verbose_name=_("column"))
    kind = models.CharField(_("rule"), max_length=16, choices=Kind)
    minimum = models.CharField(_("lowest value"), max_length=64, blank=True)
    maximum = models.CharField(_("highest value"), max_length=64, blank=True)
    values = NamesField(_("accepted values"))
    target_column = models.ForeignKey(
        Column, models.CASCADE, null=True, blank=True, related_name="+", verbose_name=_("refers to")
    )
    max_age_hours = models.PositiveIntegerField(_("greatest age, in hours"), null=True, blank=True)
    owner = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("owner"))

    class Meta:
        ordering = ["column_id", "kind"]
        verbose_name = _("quality rule")
        verbose_name_plural = _("quality rules")
        constraints = [
            models.UniqueConstraint(
                fields=["column", "kind"],
                name="one_quality_rule_of_a_kind",
                violation_error_message=_("This column has a rule of this kind already. Change that one."),
            )
        ]

    def __str__(self) -> str:
        return f"{self.column}: {self.kind}"

    @property
    def source(self) -> Source:
        return self.column.source

    @property
    def columns(self) -> list[Column]:
        """Those that checking it reads."""
        return [self.column, self.target_column] if self.target_column else [self.column]

    @property
    def definition(self) -> tuple[object, ...]:
        settings = (self.minimum, self.maximum, self.values, self.target_column_id, self.max_age_hours)
        return self.column_id, self.kind, *settings


class Status(models.TextChoices):
    """Worst first."""

    FAILED = "failed", _("Failing")
    UNCHECKED = "unchecked", _("Could not be checked")
    PENDING = "pending", _("Not checked yet")
    PASSED = "passed", _("Passing")


class Obstacle(models.TextChoices):
    """Why a rule could not be checked. None quotes an engine, whose words can quote a row."""

    NO_OWNER = "no_owner", _("The rule's owner no longer has an active account.")
    NO_ACCESS = "no_access", _("The rule's owner has no access to a column that it reads.")
    FILTERED = "filtered", _("The rule's owner sees only some of the rows.")
    MASKED = "masked", _("A column that the rule reads is masked for its owner.")
    UNFIT = "unfit", _("A column that the rule reads has left the source or changed its type.")
    NO_DATE = "no_date", _("The column's greatest value is not a date.")
    TIMEOUT = "timeout", _("The check took longer than a query may.")
    UNAVAILABLE = "unavailable", _("The source could not be reached.")
    QUERY_FAILED = "query_failed", _("The source could not run the check.")


class Checks(models.QuerySet["QualityCheck"]):
    def verdicts(self) -> "Checks":
        """Each rule's latest that passed or failed."""
        decided = self.exclude(status=Status.UNCHECKED).values("rule")
        return self.filter(pk__in=decided.annotate(latest=models.Max("pk")).values("latest"))


class QualityCheck(models.Model):
    """It covers the whole table, in the clear. Read it through `quality.reports`, which narrows it."""

    rule = models.ForeignKey(QualityRule, models.CASCADE, related_name="checks")
    at = models.DateTimeField()  # the same for all the checks of one run
    current = models.BooleanField(default=True)  # its rule's latest
    status = models.CharField(max_length=16, choices=Status)
    obstacle = models.CharField(max_length=16, choices=Obstacle, blank=True)
    rows = models.BigIntegerField(null=True)
    failing_rows = models.BigIntegerField(null=True)
    newest = models.CharField(max_length=64, blank=True)  # the value that a freshness rule found

    objects = Checks.as_manager()

    class Meta:
        indexes = [models.Index(fields=["status", "rule"], condition=Q(current=True), name="current_quality_checks")]

    def __str__(self) -> str:
        return f"{self.rule_id} {self.at}"
