import pytest

from catalog.errors import Unavailable
from catalog.fields import Level
from catalog.models import Column, Join, Revision, Source
from catalog.sync import SyncReport, read_schema, store_schema
from tests.catalog.engines.databases import LIVE_ENGINES, change, create

pytestmark = pytest.mark.django_db

SCRIPT = """
CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE pets (id INTEGER PRIMARY KEY, owner INTEGER REFERENCES PEOPLE);
CREATE TABLE notes (person INTEGER, body TEXT, mood TEXT);
"""


def sync(source):
    return store_schema(source, read_schema(source.url))


def synced(request, engine, script=SCRIPT):
    source = Source.objects.create(name="shop", url=create(request, engine, script))
    return source, sync(source)


@pytest.mark.parametrize("engine", [name for name in LIVE_ENGINES if name != "trino"])  # it has no keys
def test_a_sync_stores_the_structure_and_a_second_changes_nothing(request, engine):
    source, report = synced(request, engine)
    assert report == SyncReport(3, added=("notes", "people", "pets"), removed=(), changed=())
    source.refresh_from_db()
    assert (source.engine, bool(source.default_schema), bool(source.synced_at)) == (engine, True, True)
    columns = Column.objects.filter(table__name="people").values_list("name", "kind", "primary_key")
    assert list(columns) == [("id", "integer", True), ("name", "text", False)]
    join = Join.objects.get()
    assert (str(join), join.curated) == ("shop: pets(owner) → people(id)", False)

    assert sync(source) == SyncReport(3, (), (), ())
    assert Join.objects.get() == join


@pytest.mark.parametrize("engine", [name for name in LIVE_ENGINES if name != "trino"])  # it has no keys
def test_what_was_curated_outlives_a_change_and_a_return(request, engine):
    source, _ = synced(request, engine)
    notes, people = (source.tables.get(name=name) for name in ("notes", "people"))
    curated = {
        "description": "Free text",
        "level": Level.RESTRICTED,
        "personal": "confirmed",
        "personal_mask": "partial",
    }
    notes.columns.filter(name="body").update(**curated)
    source.tables.filter(name="pets").update(description="Animals")
    join = Join.objects.create(table=notes, columns=["person"], target=people, target_columns=["id"])
    revision = Revision.current()

    change(
        source.url, "DROP TABLE pets; ALTER TABLE notes DROP COLUMN body; CREATE VIEW names AS SELECT name FROM people"
    )
    assert sync(source) == SyncReport(3, added=("names",), removed=("pets",), changed=("notes",))
    assert not notes.columns.get(name="body").present
    assert not source.tables.get(name="pets").present
    assert list(Join.objects.all()) == [join]
    assert Revision.current() != revision

    change(source.url, "CREATE TABLE pets (id INTEGER); ALTER TABLE notes ADD COLUMN body TEXT")
    assert sync(source) == SyncReport(4, added=("pets",), removed=(), changed=("notes",))
    assert notes.columns.get(present=True, position=2, **curated).name == "body"
    assert source.tables.get(name="pets", present=True).description == "Animals"


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_comments_and_other_schemas_are_read(request, engine):
    script = """CREATE SCHEMA crm; CREATE TABLE crm.leads (id INTEGER);
        COMMENT ON TABLE crm.leads IS '잠재 고객'; COMMENT ON COLUMN crm.leads.id IS '번호'"""
    source, report = synced(request, engine, script)
    assert (report.added, source.tables.get().comment, Column.objects.get().comment) == (
        ("crm.leads",),
        "잠재 고객",
        "번호",
    )


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_broken_view_is_left_out(request, engine):
    _, report = synced(request, engine, f"{SCRIPT} CREATE VIEW broken AS SELECT body FROM notes; DROP TABLE notes")
    assert report.added == ("people", "pets")


def test_sqlite_keys_that_lead_nowhere_are_left_out(request):
    script = """CREATE TABLE a (x); CREATE VIEW broken AS SELECT * FROM gone;
        CREATE TABLE b (p REFERENCES gone, q REFERENCES a, r REFERENCES a (y),
            s REFERENCES broken (z), t REFERENCES A (X))"""
    synced(request, "sqlite", script)
    assert str(Join.objects.get()) == "shop: b(t) → a(x)"


def test_a_source_that_is_down_leaves_the_catalog_as_it_was(request, tmp_path):
    source, _ = synced(request, "sqlite")
    source.url = f"sqlite:///{tmp_path}/gone.db"
    with pytest.raises(Unavailable):
        sync(source)
    assert source.tables.filter(present=True).count() == 3
