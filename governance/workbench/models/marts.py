from django.contrib.auth.models import Group
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level, NamesField
from catalog.models import Source, Table
from governance.models import User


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
    fingerprint = models.JSONField(default=dict)  # of the owner's policy on the inputs
    exposure = models.JSONField(default=dict)
    rows = models.BigIntegerField(null=True)
    changed_rows = models.BigIntegerField(null=True)  # by the last refresh, if that was incremental
    watermark = models.JSONField(null=True)  # a stored value: the latest in the change column
    basis = models.CharField(max_length=32, blank=True)  # a hash of all that must hold for the watermark to be used
    refreshed_at = models.DateTimeField(null=True)
    rebuilt_at = models.DateTimeField(null=True)  # the last full refresh

    # As approved.
    groups = models.ManyToManyField(Group, related_name="+")
    users = models.ManyToManyField(User, related_name="+")
    revealed = NamesField()  # the personal columns that readers see in the clear
    approved_exposure = models.JSONField(null=True)  # none while it is private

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
