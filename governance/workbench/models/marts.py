from django.contrib.auth.models import Group
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level, NamesField
from catalog.models import Source, Table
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
    sql = models.TextField(_("SQL"))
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
