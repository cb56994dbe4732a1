"""The embedded store's files."""

import pytest
from django.core.management import call_command

from catalog.engines.duckdb.marts import file_of, files_in
from governance.gateway import explain_query, stream_query
from governance.workbench.marts.stores import open_store
from tests.governance.workbench.marts.conftest import build, code_of, read, refresh

BEFORE = [["north", 220], ["south", 900]]


def test_marts_can_be_joined_whatever_their_names(shop):
    build(shop.omar, "duckdb_tables")
    build(shop.omar, "매출", "SELECT region, count(*) AS n FROM customers GROUP BY 1")
    sql = "SELECT region, sales, n FROM DuckDB_Tables JOIN 매출 USING (region) ORDER BY 1"
    assert read(shop.omar, sql) == [["north", 220, 2], ["south", 900, 1]]
    assert "매출" in [step.table for step in explain_query(shop.omar, "@marts", sql).steps]
    assert read(shop.omar, "SELECT 1") == [[1]]


def test_a_query_keeps_the_rows_that_it_began_with_and_holds_up_no_refresh(shop):
    pk = build(shop.omar)
    with stream_query(shop.omar, "@marts", "SELECT sales FROM regional_sales, range(6000)", max_rows=20_000) as stream:
        shop.run("UPDATE orders SET amount = 0")
        assert refresh(shop.omar, pk).status == "done"
        assert read(shop.omar) == [["north", 0], ["south", 0]]
        assert sum(sales for rows in stream.batches() for (sales,) in rows) == 1120 * 6000


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("no database")])
def test_a_lost_file_is_named_and_a_refresh_replaces_it(shop, tmp_path, damage):
    pk = build(shop.omar, key_columns=["region"], change_column="sales")
    damage(file_of(tmp_path, "regional_sales"))
    assert code_of(read, shop.omar) == "mart_store_failed"
    assert refresh(shop.omar, pk).summary == "Full refresh."
    assert read(shop.omar) == BEFORE


def test_a_dead_workers_draft_is_removed_but_not_a_live_ones(shop, tmp_path):
    (tmp_path / ".mart-draft-dead").mkdir()
    (tmp_path / ".mart-draft-dead/built.duckdb").touch()
    with open_store():
        live = set(tmp_path.glob(".mart-draft-*"))
        build(shop.omar)
        assert set(tmp_path.glob(".mart-draft-*")) == live
    assert not list(tmp_path.glob(".mart-draft-*"))


def test_a_mart_that_is_refreshed_during_a_backup_is_copied_as_it_was(shop, tmp_path, monkeypatch):
    pk = build(shop.omar)
    file, touch = file_of(tmp_path, "regional_sales"), type(tmp_path).touch
    was = file.read_bytes()
    shop.run("DELETE FROM orders")

    def refresh_first(path, mode):  # a copy's file is made after the snapshots are taken, and before they are read
        if path.name == file.name:
            refresh(shop.omar, pk)
        touch(path, mode)

    monkeypatch.setattr(type(tmp_path), "touch", refresh_first)
    call_command("backup", tmp_path / "backup")
    assert files_in(tmp_path / "backup")["regional_sales"].read_bytes() == was != file.read_bytes()
