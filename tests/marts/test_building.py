import pytest
from django.core.exceptions import ValidationError
from django.db.models import F

from catalog.models import Source, Table
from governance import curation
from governance.gateway import run_query
from governance.models import AuditRecord, User
from governance.sources import survey_source
from governance.workbench import jobs, marts
from governance.workbench.marts.shapes import column_names
from governance.workbench.marts.stores import open_store
from governance.workbench.marts.stores.sqlite import SQLiteStore
from tests.engines.databases import change, create
from tests.marts.conftest import SALES, build, code_of, read, refresh, share
from tests.support.asking import apply_workspace
from tests.support.jobs import run_jobs

BEFORE = [["north", 220], ["south", 900]]
ORDERS = {"sql": "SELECT * FROM orders; -- all", "key_columns": ["id"], "change_column": "ordered_on"}
AMOUNTS = "SELECT id, amount FROM copied ORDER BY id"
TYPED = """
CREATE TABLE typed (id BIGINT, price DECIMAL(20, 2), day DATE, seen TIMESTAMP, paid BOOLEAN, raw BYTEA, note TEXT);
INSERT INTO typed VALUES (9007199254740993, 0.10, '2024-02-29', '2024-02-29 23:59:59.5', true, 'ab', '007'),
  (2, 0.20, '2024-03-01', '2024-03-01 00:00:00', false, '', '한\tO''B\\'), (3, NULL, NULL, NULL, NULL, NULL, NULL);
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, settings):
    if request.param == "postgresql":
        settings.STEWARD_MART_URL = request.getfixturevalue("postgres").create()
    return request.param


def owner_of(request, tmp_path, engine, script):
    url = create(request, engine, script)
    grants = [{"user": "ann", "source": "data", "table": "*", "reveal": "*"}]
    workspace = {"sources": [{"name": "data", "url": url}], "users": [{"name": "ann"}], "grants": grants}
    return apply_workspace(workspace, tmp_path).ann, url


def stored_tables():
    with open_store() as opened:
        return opened.names()


def test_types_survive_or_the_difference_is_stated(db, request, tmp_path, store):
    ann, _url = owner_of(request, tmp_path, "duckdb", TYPED)
    pk = build(ann, "유형", "SELECT * FROM typed", "data", key_columns=["id"], change_column="seen")
    assert refresh(ann, pk).summary == "Incremental refresh."
    kinds = [column.kind for column in marts.show(ann, pk).columns]
    assert kinds == ["integer", "decimal", "date", "timestamp", "boolean", "bytes", "text"]
    total = run_query(ann, "@marts", "SELECT sum(price) FROM 유형")
    if store == "postgresql":
        assert read(ann, "SELECT * FROM 유형 ORDER BY id") == run_query(ann, "data", "FROM typed ORDER BY id").rows
        assert (total.rows, total.caveats) == ([["0.30"]], [])
    else:
        assert read(ann, "SELECT * FROM 유형 WHERE paid AND seen < '2024-02-29 24'") == [
            [9007199254740993, 0.1, "2024-02-29", "2024-02-29 23:59:59.500000", 1, "\\x6162", "007"]
        ]
        assert total.rows == [[0.3]]
        assert "15 digits" in total.caveats[0]
        marts.change_mart(ann, pk, sql="SELECT id, seen, price + 123456789012345678 AS price FROM typed")
        assert run_jobs()[0].error_code == "inexact_number"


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
    replace = SQLiteStore.replace

    def replace_and_lose(*args):
        replace(*args)
        assert read(shop.omar) == BEFORE
        jobs.Job.objects.filter(status="running").update(**fate)

    monkeypatch.setattr(SQLiteStore, "replace", replace_and_lose)
    assert refresh(shop.omar, pk).status != "done"
    assert read(shop.omar) == BEFORE


def test_a_death_between_the_two_commits_shows_readers_nothing_wider(shop, monkeypatch):
    pk = build(shop.mina)
    share(shop, shop.mina, pk)
    mina = User.objects.filter(username="mina")
    mina.update(attributes={"region": "south"})

    def commit_and_die(store):
        store._run("COMMIT")
        if store.names() and not store._run("SELECT 1 FROM regional_sales WHERE region = 'north'").fetchall():
            raise SystemExit

    monkeypatch.setattr(SQLiteStore, "commit", commit_and_die)
    with pytest.raises(SystemExit):
        refresh(shop.mina, pk)
    mina.update(attributes={"region": "north"})
    assert read(shop.reader) is None


def test_an_incremental_refresh_upserts_ties_and_nulls_and_a_full_one_drops_deleted_rows(shop, store):
    pk = build(shop.omar, "copied", **ORDERS)
    shop.run("""
        UPDATE orders SET amount = 51, ordered_on = '2024-04-01' WHERE id = 2; DELETE FROM orders WHERE id = 1;
        INSERT INTO orders VALUES (5, 1, 5, '2024-03-01'), (6, 1, 6, NULL), (7, 1, 7, '2999-01-01');
    """)
    assert refresh(shop.omar, pk).summary == "Incremental refresh."
    now = [[2, 51], [3, 70], [4, 900], [5, 5], [6, 6], [7, 7]]
    assert read(shop.omar, AMOUNTS) == [[1, 100], *now]
    seen = marts.show(shop.omar, pk)
    assert (seen.watermark, seen.changed_rows, seen.rows) == ("2024-04-01", 5, 7)
    assert marts.show(shop.stella, pk).watermark is None
    assert not AuditRecord.objects.filter(details__contains="2024-0")

    assert refresh(shop.omar, pk, full=True).summary == "Full refresh."
    assert read(shop.omar, AMOUNTS) == now


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mysql", "trino"])
def test_a_number_is_a_watermark_on_every_engine(db, request, tmp_path, engine):
    script = "CREATE TABLE t (id INTEGER, amount INTEGER, v INTEGER); INSERT INTO t VALUES (1, 1, 8), (2, 2, 9)"
    ann, url = owner_of(request, tmp_path, engine, script)
    pk = build(ann, "copied", "SELECT id, amount, v + 0 AS v FROM t", "data", key_columns=["id"], change_column="v")
    if engine != "duckdb":  # its file cannot be written while this process reads it
        change(url, "INSERT INTO t VALUES (3, 3, 10)")
    refresh(ann, pk)
    seen = marts.show(ann, pk)
    assert (seen.watermark, seen.changed_rows) == ((9, 1) if engine == "duckdb" else (10, 2))


def test_another_policy_or_type_forces_a_full_refresh_and_a_bad_key_changes_nothing(shop):
    pk = build(shop.mina, "copied", **ORDERS)
    User.objects.filter(username="mina").update(attributes={"region": "south"})
    assert refresh(shop.mina, pk).summary == "Full refresh."
    assert read(shop.mina, AMOUNTS) == [[4, 900]]
    shop.run("INSERT INTO orders VALUES (5, 3, 'many', '2024-05-01')")
    assert refresh(shop.mina, pk).summary == "Full refresh."

    marts.change_mart(shop.mina, pk, key_columns=["customer_id"])
    assert "the same in two" in run_jobs()[0].error
    marts.change_mart(shop.mina, pk, key_columns=["number"])
    assert "exactly one column named number" in run_jobs()[0].error
    assert read(shop.mina, AMOUNTS) == [[4, 900], [5, "many"]]


def test_what_cannot_be_a_mart_is_refused_at_once(shop, settings):
    def made(sql=SALES, name="m", **options):
        return code_of(marts.create_mart, shop.mina, name, "shop", sql, **options)

    for sql in (
        "SELECT customer_id AS id, max(ordered_on) AS ordered_on FROM orders GROUP BY 1",
        "SELECT * FROM orders LIMIT 2",
        "SELECT DISTINCT id, ordered_on FROM orders",
        "SELECT id, ordered_on, sum(amount) OVER () AS total FROM orders",
        "SELECT * FROM orders WHERE ordered_on > date('now', '-7 days')",
        "SELECT o.id, o.ordered_on, c.name FROM orders o JOIN customers c ON c.id = o.customer_id",
        "SELECT a.id, a.ordered_on, b.amount FROM orders a JOIN orders b ON b.id = a.id + 1",
    ):
        assert made(sql, key_columns=["id"], change_column="ordered_on") == "not_incremental", sql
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
    assert b"MARKER" not in (tmp_path / "marts.sqlite3").read_bytes()


def test_the_postgresql_store_is_no_source_under_any_address(shop, settings, postgres):
    url = settings.STEWARD_MART_URL = postgres.create("CREATE TABLE own (id int)")
    pk = build(shop.omar)
    with pytest.raises(ValidationError, match="keeps its marts"):
        curation.save(shop.root, Source(name="copy", url=url))
    assert [table.name for table in survey_source(url.replace("127.0.0.1", "localhost"), None).schema.tables] == ["own"]
    marts.delete_mart(shop.omar, pk)
    run_jobs()
    assert stored_tables() == []
