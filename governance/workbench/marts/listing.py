"""A built mart's entry in the catalog. Call these in a transaction, with the mart locked."""

from catalog.models import Column, Revision, Source, Table
from catalog.models.schema import MART_STORE
from catalog.sql.types import Kind
from governance.workbench.marts.stores import Store
from governance.workbench.models.marts import CLOSINGS, Mart, MartNotice

# Models read it, so it is not translated.
DESCRIPTION = "Data marts: saved query results, each as of its last refresh."


def enlist(mart: Mart, store: Store, layout: dict[str, Kind]) -> None:
    """A refresh that changes only rows leaves the catalog's revision, and so every process's caches, alone."""
    source = _store_source(store)
    table = Table.objects.filter(pk=mart.table_id or 0).first()
    mart.table = table or source.tables.create(
        schema=store.schema, name=mart.name, description=mart.description, level=mart.level
    )
    mart.closed_for = ""
    MartNotice.objects.filter(mart_id=mart.pk, cause__in=CLOSINGS).delete()
    personal = mart.exposure["personal"]
    wanted = [
        {
            "name": name,
            "position": position,
            "type": store.type_of(name, kind),
            "kind": kind.value,
            "comment": store.caveat(name, kind),
            "personal": Column.Personal.CONFIRMED if name in personal else Column.Personal.NO,
            "sampling": Column.Sampling.DONE,
        }
        for position, (name, kind) in enumerate(layout.items())
    ]
    if list(mart.table.columns.values(*wanted[0])) != wanted:
        mart.table.columns.all().delete()
        Column.objects.bulk_create(Column(table=mart.table, **fields) for fields in wanted)
        Revision.bump()


def _store_source(store: Store) -> Source:
    fields = {"engine": store.engine, "default_schema": store.schema, "description": DESCRIPTION}
    source, _created = Source.objects.get_or_create(name=MART_STORE, defaults=fields)
    if source.engine != store.engine:  # the other marts are in the store that was set before
        source.tables.all().delete()
        source, _created = Source.objects.update_or_create(name=MART_STORE, defaults=fields)
    return source


def unlist(mart: Mart) -> None:
    """Close it to everyone. What was stored from it stays withheld, as no later table has this one's id."""
    if table := Table.objects.filter(pk=mart.table_id or 0).first():
        table.delete()
    mart.table = None
