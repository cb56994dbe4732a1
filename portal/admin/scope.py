"""Analytic paths and entities."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from catalog.models import AnalyticPath, Entity, EntityKind, EntityTable
from governance import curation
from governance.curation import resources
from portal.admin.base import actor
from portal.admin.curated import CuratedForm, CuratedInline
from portal.admin.metrics import SYNONYMS_HELP, WordAdmin
from portal.admin.sheets import SheetAdmin
from portal.transfer.sheets import layouts


class AliasedAdmin(WordAdmin):
    other_names = "aliases"
    search_fields = ["name", "aliases"]

    @admin.display(description=_("aliases"))
    def alias_list(self, named: AnalyticPath | Entity) -> str:
        return ", ".join(named.aliases)


class PathForm(CuratedForm):
    class Meta:
        help_texts = {"name": _("As people say it in a question, such as P&L."), "aliases": SYNONYMS_HELP}


@admin.register(AnalyticPath)
class PathAdmin(SheetAdmin, AliasedAdmin):
    sheet = layouts.PATHS
    intro = _(
        "An analytic path is a friendly name for a table. A question that names it is answered from that table, "
        "under the asker's own grants."
    )
    form = PathForm
    resource = resources.PATH
    autocomplete_fields = ["table"]
    list_display = ["name", "alias_list", "table", "default_mark"]

    @admin.display(description=_("workspace default"), ordering="is_default")
    def default_mark(self, path: AnalyticPath) -> str:
        return gettext("Default") if path.is_default else ""


class KindForm(CuratedForm):
    class Meta:
        help_texts = {"name": _("One of them, as people say it, such as game or store."), "synonyms": SYNONYMS_HELP}


@admin.register(EntityKind)
class KindAdmin(WordAdmin):
    intro = _("A kind is what a source's entities are called. With the kind game, people can ask about all games.")
    form = KindForm
    resource = resources.ENTITY_KIND
    search_fields = ["name", "synonyms"]
    list_display = ["name", "also_called", "source"]


class EntityForm(CuratedForm):
    class Meta:
        help_texts = {"name": _("As people say it in a question."), "aliases": SYNONYMS_HELP}


class EntityTableInline(CuratedInline):
    model = EntityTable
    fields = ["role", "table"]
    autocomplete_fields = ["table"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "table":
            kwargs["queryset"] = curation.visible(actor(request), db_field.related_model)
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name == "role":
            field.widget.attrs["placeholder"] = "user_master"
        field.widget.can_change_related = field.widget.can_view_related = False
        return field


@admin.register(Entity)
class EntityAdmin(AliasedAdmin):
    intro = _(
        "An entity is a thing with its own tables, such as a game. Give it a table for each logical role, and every "
        "metric on those roles works for it."
    )
    form = EntityForm
    inlines = [EntityTableInline]
    resource = resources.ENTITY
    search_fields = ["name", "aliases", "key"]
    list_display = ["name", "alias_list", "kind", "roles", "supported"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("tables")

    @admin.display(description=_("logical roles"))
    def roles(self, entity: Entity) -> str:
        return ", ".join(each.role for each in entity.tables.all())
