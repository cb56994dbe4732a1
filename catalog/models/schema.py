"""Sources, and what sync found in them."""

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.fields import EncryptedField, Level, NamesField
from catalog.sql.types import Kind

MART_STORE = "@marts"  # the source that holds the data marts. It is no slug, so no other source can have its name.


class Source(models.Model):
    name = models.SlugField(_("name"), max_length=64, unique=True, allow_unicode=True)
    url = EncryptedField(_("URL"))
    description = models.TextField(_("description"), blank=True)
    select_ai_profile = models.CharField(
        _("Select AI profile"),
        max_length=125,
        blank=True,
        default="",
        help_text=_(
            "Oracle only, and not verified on a live server. With a profile, Select AI writes SQL for this source, and"
            " questions go to the profile's model provider."
        ),
    )
    functions = NamesField(
        _("allowed functions"),
        help_text=_(
            "The source's own functions that queries may call, as name or schema.name. Grants do not apply to what a"
            " function reads by itself, so allow only those whose results everyone on this source may see."
        ),
    )
    types = models.JSONField(_("types"), default=list, blank=True, editable=False)  # each an `OwnType`
    engine = models.CharField(_("engine"), max_length=32, blank=True, editable=False)
    default_schema = models.CharField(_("default schema"), max_length=255, blank=True, editable=False)
    synced_at = models.DateTimeField(_("last sync"), null=True, editable=False)

    class Meta:
        ordering = ["name"]
        verbose_name = _("source")
        verbose_name_plural = _("sources")
        permissions = [("steward_source", "Can curate this source")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def lock(cls, *pks: int | None) -> None:
        """Until the transaction ends, others who change these sources' catalogs wait. None names no source."""
        list(cls.objects.filter(pk__in=pks).order_by("pk").select_for_update(no_key=True).values("pk"))

    @property
    def managed(self) -> bool:
        """Steward alone keeps the mart store: it has no URL, stewards or grants, and nothing is curated on it."""
        return self.name == MART_STORE


class Table(models.Model):
    """A table or view. One that has left the source stays here as not `present`, with what was curated about it."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="tables", verbose_name=_("source"))
    schema = models.CharField(_("schema"), max_length=255)
    name = models.CharField(_("name"), max_length=255)
    identity = models.TextField(blank=True, default="", editable=False)  # from the engine; a rename keeps it
    row_digests = models.JSONField(blank=True, default=list, editable=False)  # where there is no identity
    is_view = models.BooleanField(_("view"), default=False)
    present = models.BooleanField(_("in the source"), default=True)
    comment = models.TextField(_("comment in the source"), blank=True)
    description = models.TextField(_("description"), blank=True)
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.INTERNAL)
    hide_from_assistant = models.BooleanField(
        _("hide from the assistant"),
        default=False,
        help_text=_("The chat and MCP clients neither see nor query it. People still can, in the SQL editor."),
    )

    class Meta:
        ordering = ["source_id", "schema", "name"]
        verbose_name = _("table")
        verbose_name_plural = _("tables")
        constraints = [models.UniqueConstraint(fields=["source", "schema", "name"], name="one_table_per_name")]

    def __str__(self) -> str:
        return f"{self.source}: {self.short_name}"

    @property
    def short_name(self) -> str:
        return self.name if self.schema == self.source.default_schema else f"{self.schema}.{self.name}"


class Column(models.Model):
    class Personal(models.TextChoices):
        NO = "no", _("Nothing found")
        FLAGGED = "flagged", _("Flagged, awaiting a ruling")
        CONFIRMED = "confirmed", _("Personal")
        CLEARED = "cleared", _("Not personal")

    class Sampling(models.TextChoices):
        DUE = "due", _("Not sampled yet")
        DONE = "done", _("Sampled")
        SKIPPED = "skipped", _("Not sampled, because of its type")
        EMPTY = "empty", _("Empty so far")
        FAILED = "failed", _("Sampling failed")

    class Mask(models.TextChoices):
        FULL = "full", _("Full")
        PARTIAL = "partial", _("Partial")

    table = models.ForeignKey(Table, models.CASCADE, related_name="columns", verbose_name=_("table"))
    name = models.CharField(_("name"), max_length=255)
    identity = models.TextField(blank=True, default="", editable=False)  # from the engine; a rename keeps it
    added_at = models.DateTimeField(null=True, editable=False)  # if it came later than its table
    position = models.PositiveIntegerField(_("position"))
    type = models.TextField(_("type"), blank=True)
    kind = models.CharField(_("kind"), max_length=16, default=Kind.OTHER.value)
    nullable = models.BooleanField(_("may be empty"), default=True)
    primary_key = models.BooleanField(_("primary key"), default=False)
    present = models.BooleanField(_("in the source"), default=True)
    comment = models.TextField(_("comment in the source"), blank=True)
    description = models.TextField(_("description"), blank=True)
    level = models.SmallIntegerField(
        _("security level"), choices=Level, null=True, blank=True, help_text=_("Leave it empty to follow the table.")
    )
    personal = models.CharField(_("personal data"), max_length=16, choices=Personal, default=Personal.NO)
    personal_mask = models.CharField(_("mask"), max_length=16, choices=Mask, default=Mask.FULL)
    personal_kinds = NamesField(_("found"))
    sampling = models.CharField(_("sampling"), max_length=16, choices=Sampling, default=Sampling.DUE)
    date_layouts = NamesField(editable=False)  # found by checking the source, if it holds dates as text or numbers

    class Meta:
        ordering = ["table_id", "position"]
        verbose_name = _("column")
        verbose_name_plural = _("columns")
        constraints = [models.UniqueConstraint(fields=["table", "name"], name="one_column_per_name")]

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"

    @property
    def source(self) -> Source:
        return self.table.source


class PersonalColumn(Column):
    """Gives columns a second page in the admin site."""

    class Meta:
        proxy = True
        verbose_name = _("column")
        verbose_name_plural = _("personal data")


class Join(models.Model):
    """Many rows of `table` refer to at most one row of `target`."""

    name = models.CharField(
        _("name"), max_length=100, blank=True, help_text=_("Optional. A dimension's join path can name it.")
    )
    table = models.ForeignKey(Table, models.CASCADE, related_name="joins", verbose_name=_("from table"))
    columns = NamesField(_("from columns"))
    target = models.ForeignKey(Table, models.CASCADE, related_name="+", verbose_name=_("to table"))
    target_columns = NamesField(_("to columns"))
    curated = models.BooleanField(_("curated"), default=True, editable=False)  # otherwise a foreign key, kept by sync
    repeats = models.BooleanField(default=False, editable=False)  # found by checking the source: the target's key does

    class Meta:
        ordering = ["table_id", "pk"]
        verbose_name = _("join")
        verbose_name_plural = _("joins")

    def __str__(self) -> str:
        return f"{self.table}({', '.join(self.columns)}) → {self.target.short_name}({', '.join(self.target_columns)})"

    def clean(self) -> None:
        if not (self.table_id and self.target_id):
            return
        if self.target.source_id != self.table.source_id:
            raise ValidationError({"target": _("Both tables must be in the same source.")})
        for field, table in {"columns": self.table, "target_columns": self.target}.items():
            names = getattr(self, field)
            known = set(table.columns.filter(present=True).values_list("name", flat=True))
            if not names:
                raise ValidationError({field: _("Name at least one column.")})
            if missing := [name for name in names if name not in known]:
                message = _("%(table)s has no column named %(column)s.")
                raise ValidationError({field: message % {"table": table.name, "column": ", ".join(missing)}})
        if len(self.columns) != len(self.target_columns):
            raise ValidationError({"target_columns": _("Name as many columns on each side, in matching order.")})
        if any(other.ends == self.ends for other in self.table.joins.exclude(pk=self.pk)):
            raise ValidationError(_("This join exists already."))

    @property
    def ends(self) -> tuple[int, int, frozenset[tuple[str, str]]]:
        """What it joins, whatever the order of its column pairs."""
        return self.table_id, self.target_id, frozenset(zip(self.columns, self.target_columns, strict=True))

    @property
    def source(self) -> Source:
        return self.table.source
