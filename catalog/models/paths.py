from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.fields import NamesField
from catalog.models.schema import Source, Table
from catalog.models.vocabulary import require_own_names


class AnalyticPath(models.Model):
    """A friendly name for a table. It grants nothing."""

    name = models.CharField(_("name"), max_length=100)
    aliases = NamesField(_("aliases"))
    description = models.TextField(_("description"), blank=True)
    table = models.ForeignKey(Table, models.CASCADE, related_name="paths", verbose_name=_("table"))
    is_default = models.BooleanField(
        _("workspace default"),
        default=False,
        help_text=_("It takes questions that name no target. The path that was the default stops being it."),
    )

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("analytic path")
        verbose_name_plural = _("analytic paths")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not self.table_id:
            return
        if not self.table.present:
            raise ValidationError({"table": _("This table is no longer in the source.")})
        others = AnalyticPath.objects.filter(table__source=self.table.source_id).exclude(pk=self.pk)
        require_own_names(
            {"name": [self.name], "aliases": self.aliases}, {other: [other.name, *other.aliases] for other in others}
        )

    @property
    def source(self) -> Source:
        return self.table.source
