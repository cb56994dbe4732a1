"""Things that each have their own tables, such as games."""

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.fields import NamesField
from catalog.models.metrics import require_own_names
from catalog.models.schema import Source, Table


class EntityKind(models.Model):
    source = models.ForeignKey(Source, models.CASCADE, related_name="entity_kinds", verbose_name=_("source"))
    name = models.CharField(_("name"), max_length=100)
    synonyms = NamesField(_("synonyms"))

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("entity kind")
        verbose_name_plural = _("entity kinds")

    def __str__(self) -> str:
        return f"{self.source}: {self.name}"

    def clean(self) -> None:
        if self.pk and EntityTable.objects.filter(entity__kind=self).exclude(table__source=self.source_id).exists():
            raise ValidationError({"source": _("Its entities have tables in another source.")})
        if self.pk and self.metrics.exclude(source=self.source_id).exists():
            raise ValidationError({"source": _("It has metrics in another source.")})
        others = EntityKind.objects.filter(source=self.source_id).exclude(pk=self.pk)
        require_own_names(
            {"name": [self.name], "synonyms": self.synonyms}, {other: [other.name, *other.synonyms] for other in others}
        )


class Entity(models.Model):
    kind = models.ForeignKey(EntityKind, models.CASCADE, related_name="entities", verbose_name=_("kind"))
    key = models.SlugField(_("key"), db_index=False, help_text=_("A short name that stays the same, for tools."))
    name = models.CharField(_("name"), max_length=100)
    aliases = NamesField(_("aliases"))
    supported = models.BooleanField(
        _("supported"), default=True, help_text=_("If not, a question that names it is told so, and nothing is run.")
    )

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("entity")
        verbose_name_plural = _("entities")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not self.kind_id:
            return
        if self.pk and self.tables.exclude(table__source=self.kind.source_id).exists():
            raise ValidationError({"kind": _("Choose a kind in the source that holds this entity's tables.")})
        others = Entity.objects.filter(kind__source=self.kind.source_id).exclude(pk=self.pk)
        require_own_names(
            {"key": [self.key], "name": [self.name], "aliases": self.aliases},
            {other: [other.key, other.name, *other.aliases] for other in others},
        )

    @property
    def source(self) -> Source:
        return self.kind.source


class EntityTable(models.Model):
    entity = models.ForeignKey(Entity, models.CASCADE, related_name="tables", verbose_name=_("entity"))
    role = models.SlugField(_("logical role"), db_index=False)
    table = models.ForeignKey(Table, models.CASCADE, related_name="entity_roles", verbose_name=_("table"))

    class Meta:
        ordering = ["entity_id", "role"]
        verbose_name = _("entity table")
        verbose_name_plural = _("entity tables")
        constraints = [models.UniqueConstraint(fields=["entity", "role"], name="one_table_per_role")]

    def __str__(self) -> str:
        return self.role

    def clean(self) -> None:
        if not (self.entity_id and self.table_id):
            return
        if not (self.table.present and self.table.source_id == self.entity.kind.source_id):
            raise ValidationError({"table": _("Choose a table that is in the entity's source.")})
        # Each would be given the figure of both.
        rivals = self.table.entity_roles.filter(entity__kind=self.entity.kind_id).exclude(entity=self.entity)
        if other := rivals.first():
            raise ValidationError({"table": _("This table belongs to %(entity)s.") % {"entity": other.entity}})

    @property
    def source(self) -> Source:
        return self.entity.source
