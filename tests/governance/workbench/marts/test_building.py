import pytest
from django.core.exceptions import ValidationError
from django.db.models import F

from catalog.models import Source, Table
from governance import curation
from governance.gateway import run_query
from governance.models import User
from governance.sources.services import survey_source
from governance.workbench import marts
from governance.workbench.marts.shapes import column_names
from governance.workbench.marts.stores import open_store
from governance.workbench.marts.stores.duckdb import DuckDBStore
from governance.workbench.models import jobs
from tests.governance.workbench.marts.conftest import SALES, build, code_of, owner_of, read, refresh, share
from tests.support.jobs import run_jobs

BEFORE = [["north", 220], ["south", 900]]
TYPED = """
CREATE TABLE typed (id BIGINT, price DECIMAL(20, 2), day DATE, seen TIMESTAMP, paid BOOLEAN, raw BYTEA, note TEXT);
INSERT INTO typed VALUES (9007199254740993, 0.10, '2024-02-29', '2024-02-29 23:59:59.5', true, 'ab', '007'),
  (2, 0.20, '2024-03-01', '2024-03-01 00:00:00', false, '', '한\tO''B\\'), (3, NULL, NULL, NULL, NULL, NULL, NULL);
"""


def stored_tables():
    with open_store() as opened:
        return opened.names()


def test_types_survive(db, request, tmp_path, store):
    ann, _url = owner_of(request, tmp_path, "duckdb", TYPED)
    pk = build(ann, "유형", "SELECT * FROM typed", "data", key_columns=["id"], change_column="seen")
    assert refresh(ann, pk).summary == "Incremental refresh."
    kinds = [column.kind for column in marts.show(ann, pk).columns]
    assert kinds == ["integer", "decimal", "date", "timestamp", "boolean", "bytes", "text"]
    total = run_query(ann, "@marts", "SELECT sum(price) FROM 유형")
    assert read(ann, "SELECT * FROM 유형 ORDER BY id") == run_query(ann, "data", "FROM typed ORDER BY id").rows
    assert (total.rows, total.caveats) == ([["0.30"]], [])


def test_odd_and_duplicate_names_become_columns(shop, store):
    sql = 'SELECT o.id, c.id, c.name AS "고객 ""이름""", o.amount * 1.5 AS "50% off?", ordered_on AS xmin'
    pk = build(shop.omar, "Odd", f"{sql} FROM orders o JOIN customers c ON c.id = o.customer_id")
    found = run_query(shop.omar, "@marts", "SELECT * FROM odd WHERE id = 3")
    assert [column.name for column in found.columns] == ["id", "id_2", '고객 "이름"', "50% off?", "xmin_2"]
    assert [*found.rows[0][:3], float(found.rows[0][3]), found.rows[0][4]] == [3, 2, "김하늘", 105.0, "2024-02-11"]
    assert marts.show(shop.omar, pk).columns[4].kind == "date"


def test_names_stay_apart_when_folded_or_cut():
    assert column_names(["a", "A", "a_2", "", "?column?"]) == ["a", "A_3", "a_2", "column_4", "column_5"]
    assert column_names(["가" * 30, "가" * 31]) == ["가" * 21, "가" * 20 + "_2"]


def test_a_truncated_build_fails_and_leaves_the_old_table(shop, store, settings):
    pk = build(shop.omar)
    shop.run("UPDATE customers SET region = 'east' WHERE id = 2")
    settings.STEWARD_MART_ROWS = 2
    assert refresh(shop.omar, pk).error_code == "too_many_rows"
    assert read(shop.omar) == BEFORE
    settings.STEWARD_MART_ROWS = 3
    refresh(shop.omar, pk)
    assert read(shop.omar) == [["east", 70], ["north", 150], ["south", 900]]
    assert stored_tables() == ["regional_sales"]


@pytest.mark.parametrize("fate", [{"status": "cancelled"}, {"attempt": F("attempt") + 1}], ids=["stopped", "overtaken"])
def test_an_attempt_that_lost_its_job_cannot_swap(shop, monkeypatch, fate):
    pk = build(shop.omar)
    shop.run("DELETE FROM orders")
    replace = DuckDBStore.replace

    def replace_and_lose(*args):
        replace(*args)
        assert read(shop.omar) == BEFORE
        jobs.Job.objects.filter(status="running").update(**fate)

    monkeypatch.setattr(DuckDBStore, "replace", replace_and_lose)
    assert refresh(shop.omar, pk).status != "done"
    assert read(shop.omar) == BEFORE


def test_a_death_between_the_two_commits_shows_readers_nothing_wider(shop, monkeypatch):
    pk = build(shop.mina)
    share(shop, shop.mina, pk)
    mina = User.objects.filter(username="mina")
    mina.update(attributes={"region": "south"})

    commit = DuckDBStore.commit

    def commit_and_die(store):
        commit(store)
        raise SystemExit

    monkeypatch.setattr(DuckDBStore, "commit", commit_and_die)
    with pytest.raises(SystemExit):
        refresh(shop.mina, pk)
    mina.update(attributes={"region": "north"})
    assert read(shop.reader) is None


def test_what_cannot_be_a_mart_is_refused_at_once(shop, settings):
    def made(sql=SALES, name="m", **options):
        return code_of(marts.create_mart, shop.mina, name, "shop", sql, **options)

    assert made(key_columns=["id"]) == "not_incremental"
    assert {made(name=name) for name in ("", "1st", 'a"b', "sqlite_x", "가" * 22)} == {"invalid_name"}
    assert made(name="Orders") == "name_taken"
    assert made("SELECT * FROM marker_payroll") == "unknown_table"
    assert made("DELETE FROM orders") == "not_a_query"
    assert made("SELECT 1") == "no_input"
    assert made(schedule="often") == "invalid_schedule"
    settings.REDIS_URL = "redis://set"
    assert made() == "no_mart_store"
    assert not marts.visible(shop.root)


def test_deleting_a_mart_its_owner_or_its_source_drops_its_data(shop, tmp_path):
    pk = build(shop.omar, "first", "SELECT audit_note FROM customers")
    build(shop.mina, "second")
    build(shop.omar, "third")
    marts.request_sharing(shop.omar, pk, users=["reader"])
    for delete, left in (
        (lambda: marts.delete_mart(shop.omar, pk), {"second", "third"}),
        (lambda: curation.delete(shop.root, shop.mina.user), {"third"}),
        (lambda: curation.delete(shop.root, Source.objects.get(name="shop")), set()),
    ):
        delete()
        assert {table.name for table in Table.objects.filter(source__name="@marts")} == left
        run_jobs()
        assert set(stored_tables()) == left
    assert not list(tmp_path.glob("*.duckdb"))


def test_the_postgresql_store_is_no_source_under_any_address(shop, settings, postgres):
    url = settings.STEWARD_MART_URL = postgres.create("CREATE TABLE own (id int)")
    pk = build(shop.omar)
    with pytest.raises(ValidationError, match="keeps its marts"):
        curation.save(shop.root, Source(name="copy", url=url))
    assert [table.name for table in survey_source(url.replace("127.0.0.1", "localhost"), None).schema.tables] == ["own"]
    marts.delete_mart(shop.omar, pk)
    run_jobs()
    assert stored_tables() == []
