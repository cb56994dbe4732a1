from django.contrib.auth.models import Group
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level, NamesField
from catalog.info import Format, SheetInfo
from catalog.models import Source, Table
from catalog.semantic.calendar import Grain
from catalog.sql.types import Kind
from governance.models import User


class Cause(models.TextChoices):
    """Why someone lost a mart. Readers are told these, so none names what it is built from."""

    # It is closed until it is refreshed.
    ACCESS = "access", _("Its owner's access to the data that it reads has changed.")
    MARKS = "marks", _("The security level or personal data mark of something that it reads has changed.")
    DROPPED = "dropped", _("A table or column that it reads has left the source.")
    INACTIVE = "inactive", _("Its owner's account was deactivated.")
    REBUILD = "rebuild", _("The data stored for it has to be built anew.")
    # Its sharing has ended.
    SQL = "sql", _("Its SQL was changed.")
    ASKED = "asked", _("It was made private.")
    WIDER = "wider", _("A refresh gave it columns, rows or less protected data that its approval did not cover.")
    NO_READERS = "no_readers", _("Every group and user that it was shared with has been deleted.")
    # It has ended for some.
    REPLACED = "replaced", _("Other readers were approved for it.")
    LEFT_GROUP = "left_group", _("You are no longer in a group that it is shared with.")
    CLEARANCE = "clearance", _("Its security level is now above your clearance.")
    READERS_BARRED = "readers_barred", _("Its security level is now above their clearance.")
    READER_DELETED = "reader_deleted", _("A group or user that it was shared with has been deleted.")
    # It is gone.
    DELETED = "deleted", _("Its data was dropped.")
    OWNER_DELETED = "owner_deleted", _("Its owner's account was deleted.")
    SOURCE_DELETED = "source_deleted", _("The source that it reads was deleted.")


CLOSINGS = (Cause.ACCESS, Cause.MARKS, Cause.DROPPED, Cause.INACTIVE, Cause.REBUILD)


class Mart(models.Model):
    """A query's result, kept as a table of the mart store. Read it through `workbench.marts`, which knows who may."""

    name = models.CharField(_("name"), max_length=63, unique=True)
    description = models.TextField(_("description"), blank=True)
    owner = models.ForeignKey(User, models.CASCADE, related_name="marts", verbose_name=_("owner"))
    source = models.ForeignKey(Source, models.CASCADE, related_name="marts", verbose_name=_("source"))  # its input
    sql = models.TextField(_("SQL"))  # none if it was uploaded
    key_columns = NamesField(_("key columns"))  # these two, if it is refreshed incrementally
    change_column = models.CharField(_("change column"), max_length=255, blank=True)
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.INTERNAL)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    # As last built. Other SQL or another policy makes another `Table`, which no stored result's fingerprint matches.
    table = models.OneToOneField(Table, models.SET_NULL, null=True, related_name="mart")
    exposure = models.JSONField(default=dict)  # what the owner's policy showed of the inputs
    rows = models.BigIntegerField(null=True)
    changed_rows = models.BigIntegerField(null=True)  # by the last refresh, if that was incremental
    watermark = models.JSONField(null=True)  # a stored value: the latest in the change column
    basis = models.CharField(max_length=32, blank=True)  # a hash of what must hold for two builds to be compared
    refreshed_at = models.DateTimeField(null=True)
    rebuilt_at = models.DateTimeField(null=True)  # the last full refresh
    closed_for = models.CharField(max_length=16, blank=True)  # a `Cause`, while it has no table

    # As approved.
    groups = models.ManyToManyField(Group, related_name="+")
    users = models.ManyToManyField(User, related_name="+")
    revealed = NamesField()  # the personal columns that readers see in the clear
    approved_exposure = models.JSONField(null=True)  # none while it is private
    # As last seen, so that whoever drops out can be told: its readers, and how many groups and users it named.
    reader_ids = models.JSONField(default=list)
    named_count = models.IntegerField(default=0)

    class Meta:
        ordering = ["name"]
        verbose_name = _("data mart")
        verbose_name_plural = _("data marts")

    def __str__(self) -> str:
        return self.name

    @property
    def uploaded(self) -> bool:
        return not self.sql

    @property
    def incremental(self) -> bool:
        return bool(self.change_column)

    @property
    def shared(self) -> bool:
        return self.approved_exposure is not None

    @property
    def unapproved_columns(self) -> list[str]:
        """Those that a refresh has added since its sharing was approved. Only its owner reads them."""
        approved = (self.approved_exposure or self.exposure).get("columns", [])
        return [name for name in self.exposure.get("columns", []) if name not in approved]


class ColumnType(models.TextChoices):
    """Of an uploaded column. Those of dates are named as grains are, and hold each period's first day."""

    TEXT = "text", _("Text")
    NUMBER = "number", _("Number")
    PERCENT = "percent", _("Percent")
    DAY = "day", _("Date")
    WEEK = "week", _("Week")
    MONTH = "month", _("Month")
    QUARTER = "quarter", _("Quarter")
    YEAR = "year", _("Year")


class Upload(models.Model):
    """The cells that a mart is built from. A mart has one that is built and, while it is being replaced, the next."""

    mart = models.ForeignKey(Mart, models.CASCADE, related_name="uploads")
    file_name = models.CharField(max_length=255)
    level = models.SmallIntegerField(choices=Level)
    columns = models.JSONField()  # each {name, type, corrected, currency}
    cells = models.JSONField()  # a list of text for each column
    small = models.BooleanField()  # enough to go into a source's query
    built = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.file_name

    def sheet(self) -> SheetInfo:
        types = {column["name"]: column["type"] for column in self.columns}
        cells = dict(zip(types, self.cells, strict=True))
        grains = {name: type_ for name, type_ in types.items() if type_ in list(Grain)}

        def kind(name: str) -> Kind:
            if name in grains or types[name] == ColumnType.TEXT:
                return Kind.DATE if name in grains else Kind.TEXT
            return Kind.DECIMAL if any("." in cell for cell in cells[name] if cell) else Kind.INTEGER

        formats = {each["name"]: Format("currency", each["currency"]) for each in self.columns if each["currency"]}
        formats |= {name: Format("percent") for name, type_ in types.items() if type_ == ColumnType.PERCENT}
        return SheetInfo(cells, {name: kind(name) for name in types}, grains, formats)


class MartNotice(models.Model):
    """Someone lost a mart, or its owner lost readers. It stays until they dismiss it, or it no longer holds."""

    # No constraints: it outlives the mart, and is written while a deletion, perhaps of this user too, is under way.
    user = models.ForeignKey(User, models.CASCADE, db_constraint=False, related_name="+")
    mart_id = models.BigIntegerField(db_index=True)
    mart_name = models.CharField(max_length=63)
    cause = models.CharField(max_length=16)
    by = models.CharField(max_length=150, blank=True)  # who did it on purpose
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        match self.cause:
            case cause if cause in CLOSINGS:
                what = gettext("The mart %(name)s is closed until it is refreshed.")
            case Cause.SQL | Cause.ASKED | Cause.WIDER | Cause.NO_READERS:
                what = gettext("The mart %(name)s is no longer shared.")
            case Cause.REPLACED | Cause.LEFT_GROUP | Cause.CLEARANCE:
                what = gettext("The mart %(name)s is no longer shared with you.")
            case Cause.READERS_BARRED | Cause.READER_DELETED:
                what = gettext("The mart %(name)s has lost some of its readers.")
            case _:
                what = gettext("The mart %(name)s was deleted.")
        return f"{what % {'name': self.mart_name}} {Cause(self.cause).label}"
