"""Tables, their columns and the joins between them."""

from typing import Any

from django.contrib import admin
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from catalog import snapshot
from catalog.models import Column, Join, Table
from catalog.semantic.joins import routes_from
from catalog.sql.types import DATED, Kind
from governance.curation.resources import JOIN
from portal.admin.base import badge
from portal.admin.curated import CuratedAdmin, CuratedForm, CuratedInline, SourceFilter
from portal.admin.sheets import SheetAdmin
from portal.transfer.sheets import layouts


class DescribedForm(CuratedForm):
    """The database's own comment counts until a description replaces it, so it shows as the placeholder."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["description"].widget.attrs["placeholder"] = self.instance.comment


class ColumnForm(DescribedForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["description"].widget.attrs["rows"] = 1
        level: Any = self.fields["level"]
        level.choices = [("", _("As the table")), *level.choices[1:]]


class ColumnInline(CuratedInline):
    model = Column
    form = ColumnForm
    names_follow = ("table__source",)
    fields = ["column", "description", "level"]
    readonly_fields = ["column"]

    @admin.display(description=_("column"))
    def column(self, column: Column) -> str:
        marks = [
            (column.primary_key, _("Key"), ""),
            (column.personal in (Column.Personal.FLAGGED, Column.Personal.CONFIRMED), _("Personal"), "info"),
            (not column.present, _("Gone"), "warning"),
        ]
        badges = format_html_join(" ", "{}", ([badge(text, tone)] for applies, text, tone in marks if applies))
        return format_html('<b>{}</b> <span class="text-subtle">{}</span> {}', column.name, column.type, badges)


@admin.register(Table)
class TableAdmin(CuratedAdmin):
    intro = _("Sync finds the tables. Describe them and their columns in your own words, and answers get better.")
    list_before_template = "admin/steward/tables.html"
    form = DescribedForm
    inlines = [ColumnInline]
    names_follow = ("source",)
    source_lookup = "source"
    narrowing_lookups = {"source": "source", "table": "source__tables"}
    fields = ["description", "level", "hide_from_assistant"]
    list_display = ["table", "source", "kind", "level", "summary"]
    list_filter = [SourceFilter, "level", "is_view", "present", "hide_from_assistant"]
    search_fields = ["name", "schema", "source__name", "description"]
    searched_by_place = True

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        help_text = _("Users with a lower clearance do not see it, whatever they are granted.")
        return super().formfield_for_choice_field(db_field, request, help_text=help_text, **kwargs)

    @admin.display(description=_("table"), ordering="name")
    def table(self, table: Table) -> str:
        return table.short_name

    @admin.display(description=_("kind"), ordering="is_view")
    def kind(self, table: Table) -> object:
        if not table.present:
            return badge(_("Gone"), "warning")
        return pgettext("in a database", "View") if table.is_view else _("Table")

    @admin.display(description=_("description"))
    def summary(self, table: Table) -> str:
        return Truncator(table.description or table.comment).chars(100)


@admin.register(Column)
class ColumnAdmin(SheetAdmin):
    """Serves the autocomplete, and a search across tables."""

    sheet = layouts.COLUMNS
    form = ColumnForm
    names_follow = ("table__source",)
    source_lookup = "table__source"
    narrowing_lookups = {"column": "table__columns"}
    fields = ["description", "level"]
    list_display = ["name", "table", "type", "level", "description"]
    list_filter = [SourceFilter, "level", "present"]
    search_fields = ["name", "table__name", "table__schema", "table__source__name"]
    searched_by_place = True
    show_full_result_count = False

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Column], search_term: str) -> Any:
        if request.GET.get("field_name") == "date_column" and (chosen := request.GET.get("table", "")).isdecimal():
            table_id, sources = int(chosen[:18]), snapshot.current().sources.values()
            reached = [pk for source in sources if table_id in source.tables for pk in routes_from(source, table_id)]
            own_first = Case(When(table=table_id, then=0), default=1)
            queryset = queryset.filter(table__in=reached, kind__in=[*DATED, Kind.TEXT])
            queryset = queryset.order_by(Case(When(kind=Kind.TEXT, then=1), default=0), own_first, "table", "position")
        return super().get_search_results(request, queryset, search_term)


class JoinForm(CuratedForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["columns"].required = self.fields["target_columns"].required = True

    class Meta:
        help_texts = {
            "table": _("The side with many rows, such as orders."),
            "columns": _("Such as customer_id. Separate several with commas."),
            "target": _("The side with at most one matching row, such as customers."),
            "target_columns": _("Such as id. As many as above, in the same order."),
        }


@admin.register(Join)
class JoinAdmin(CuratedAdmin):
    intro = _("Joins say how tables connect. Sync brings in foreign keys; add the ones that the database lacks.")
    form = JoinForm
    resource = JOIN
    names_follow = ("target__source",)
    narrowed_by = {"target": "table"}
    autocomplete_fields = ["table", "target"]
    list_display = ["many", "one", "origin"]
    list_filter = [SourceFilter, "curated"]
    search_fields = ["table__name", "target__name"]

    @admin.display(description=_("from table"), ordering="table__name")
    def many(self, join: Join) -> str:
        return f"{join.table} ({', '.join(join.columns)})"

    @admin.display(description=_("to table"), ordering="target__name")
    def one(self, join: Join) -> str:
        return f"{join.target.short_name} ({', '.join(join.target_columns)})"

    @admin.display(description=_("origin"), ordering="curated")
    def origin(self, join: Join) -> str:
        return badge(_("Curated"), "info") if join.curated else badge(_("Foreign key"))
