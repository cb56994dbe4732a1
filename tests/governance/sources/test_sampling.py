import json

import duckdb
import pytest
from django.db import connection
from guardian.shortcuts import assign_perm

from catalog.engines import engine_for, sampling
from catalog.engines.sqlite.adapter import SQLite
from catalog.errors import Unavailable
from catalog.models import Column, Source
from catalog.sync import read_schema
from governance import curation, gateway
from governance.actors import STEWARDSHIP
from governance.models import AuditRecord, Grant, Role
from governance.sources import personal_columns
from governance.sources import services as sources
from governance.sources.personal_columns import rescan
from governance.sources.sampling import judge, sample
from tests.portal.admin.world import SHOP, column, table
from tests.support.shop import sqlite_url

LONG = """
CREATE TABLE "긴 ""표" AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
SELECT i AS id, CAST(4000000000000000 + i AS BIGINT) AS amount, 1020000000 + i AS mobile,
  CAST(4000000000000000 + i AS TEXT) AS barcode,
  CASE WHEN i > 2990 THEN 'late' || i || '@example.com' ELSE 'none' END AS late,
  CASE WHEN i = 900 THEN 'call 010-2345-6789' ELSE 'order 20240105' || i || ' on 2024-01-05' END AS note,
  CASE WHEN i = 800 THEN 'M123A4567' END AS sparse, CAST(NULL AS TEXT) AS unused
FROM n;
CREATE TABLE short (doc JSON, word TEXT);
INSERT INTO short VALUES ('{"to": "ada@example.com"}', 'plain');
"""


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql"])
def test_late_rare_and_sparse_values_are_found_and_ids_and_amounts_are_not(request, tmp_path, monkeypatch, engine):
    monkeypatch.setattr(sampling, "SEARCHED_ROWS", 1000)
    if engine == "sqlite":
        url = sqlite_url(tmp_path / "long.db", LONG.replace("1020000000 + i", "CAST(1020000000 + i AS INTEGER)"))
    elif engine == "duckdb":
        duckdb.connect(tmp_path / "long.duckdb").execute(LONG).close()
        url = f"duckdb:///{tmp_path}/long.duckdb"
    else:
        url = request.getfixturevalue("postgres").create(LONG)
    verdicts = sample(engine_for(url), engine_for(url).inspect().tables, lambda place, type_: True)
    assert {name: set(found.kinds) for (_, _, name), found in verdicts.items() if found.kinds} == {
        "mobile": {"phone"},
        "late": {"email"},
        "note": {"phone"},
        "sparse": {"passport"},
        "doc": {"email"},
    }
    unsettled = {name: v.outcome for (_, _, name), v in verdicts.items() if v.outcome in ("empty", "failed")}
    assert unsettled == {"unused": "empty"}


@pytest.mark.parametrize(
    ("name", "values", "kinds"),
    [
        ("password", ["hunter2"], {"credential"}),
        ("passport_no", ["AB1234567"], {"passport"}),
        ("reference", ["AB1234567"], set()),
        ("card_no", ["4111111111111111"], {"card"}),
        ("card_limit", ["5000000", "18000000"], set()),
        ("jumin", ["501013234567"], {"resident_number"}),
        ("resident_count", ["120", "51000000"], set()),
        ("hotel_revenue", ["1023456789", "21234567", "312345678"], set()),
        ("telemetry_bytes", ["1023456789"], set()),
        ("tel", ["1023456789.0"], {"phone"}),
        ("homePhone", ["020 7946 0958", "25-989-741-2988"], {"phone"}),
        ("phone", ["1588-1234"], set()),
        ("phone_verified_at", ["2024-01-05 10"], set()),
        ("memo", ["fine", "01023456789"], {"phone"}),
    ],
)
def test_a_columns_name_is_the_label_of_its_values(name, values, kinds):
    assert judge(name, values).kinds == kinds


def change(world, script):
    sqlite_url(world.folder / "shop.db", script)
    sources.sync_source(world.admin, world.shop)


def state(name, of="leads"):
    found = column(of, name)
    return found.personal, found.personal_kinds, found.sampling


LEADS = "CREATE TABLE leads (mail TEXT, later TEXT, n INTEGER); INSERT INTO leads VALUES ('ada@example.com', NULL, 1);"


def test_a_new_column_is_masked_from_its_first_moment_and_no_value_is_stored(world):
    Grant.objects.create(user=world.user.user, source=world.shop)
    change(world, LEADS)
    assert state("mail") == ("flagged", ["email"], "done")
    assert gateway.run_query(world.user, "shop", "SELECT mail, n FROM leads").rows == [["***", 1]]
    scan = json.loads(AuditRecord.objects.filter(event="source_synced").first().details)
    assert (scan["sampled"], scan["flagged"], scan["failed"]) == (2, ["leads.mail"], [])
    assert "ada@" not in str([*AuditRecord.objects.values(), *Column.objects.values()])
    personal_columns.rule_on(world.steward, [column("leads", "mail").pk], personal=False)
    assert gateway.run_query(world.user, "shop", "SELECT mail FROM leads").rows == [["ada@example.com"]]


def test_an_empty_retyped_or_returned_column_is_sampled_again_and_others_are_not(world):
    change(world, LEADS)
    assert state("later") == ("no", [], "empty")
    change(world, "UPDATE leads SET later = '010-2345-6789'; UPDATE customers SET note = 'a@example.com', name = note")
    assert (state("later")[0], state("note", "customers")[0]) == ("flagged", "no")
    change(world, "ALTER TABLE leads DROP n; ALTER TABLE leads ADD n TEXT DEFAULT 'b@example.com'")
    assert state("n")[0] == "flagged"
    change(world, "ALTER TABLE customers RENAME note TO away")
    change(world, "ALTER TABLE customers RENAME away TO note")
    assert state("note", "customers")[0] == "flagged"


def test_a_column_that_cannot_be_sampled_is_flagged_alone_until_it_can(world):
    raw = "CREATE TABLE raw (body TEXT); INSERT INTO raw VALUES ('no JSON');"
    change(world, LEADS + raw + "CREATE VIEW broken AS SELECT json(body) AS doc FROM raw;")
    assert (state("doc", "broken"), state("later")[0]) == (("flagged", [], "failed"), "no")
    change(world, "UPDATE raw SET body = '{}'")
    assert state("doc", "broken") == ("no", [], "done")


def test_a_column_that_another_sync_took_away_meanwhile_comes_back_flagged(world):
    survey = sources.survey_source(world.shop.url, world.shop)
    change(world, "ALTER TABLE customers DROP note")
    sources.sync_source(world.admin, world.shop, survey)
    assert state("note", "customers") == ("flagged", [], "failed")


def test_rulings_and_flags_survive_syncs_rescans_and_stale_forms(world):
    change(world, LEADS)
    stale = column("customers", "note")
    personal_columns.rule_on(world.steward, [column("leads", "mail").pk], personal=False)
    personal_columns.rule_on(world.steward, [column("customers", "name").pk], personal=True, mask="partial")
    change(world, "UPDATE customers SET note = 'a@example.com'")
    assert personal_columns.rescan(world.steward, world.shop, table("orders")).flagged == ()
    assert personal_columns.rescan(world.steward, world.shop).flagged == ("customers.note",)
    stale.description = "Notes."
    curation.save(world.steward, stale)
    change(world, "UPDATE customers SET note = 'gone'")
    personal_columns.rescan(world.steward, world.shop)
    assert [state("mail")[0], state("name", "customers")[0]] == ["cleared", "confirmed"]
    assert state("note", "customers") == ("flagged", ["email"], "done")


def test_many_tables_share_a_query_and_none_runs_in_a_transaction(world, monkeypatch):
    ran, run, outside = [], SQLite.run, len(connection.atomic_blocks)
    monkeypatch.setattr(
        SQLite, "run", lambda *given: ran.append((given[1].sql, len(connection.atomic_blocks))) or run(*given)
    )
    script = "".join(f"CREATE TABLE t{n} (a TEXT); INSERT INTO t{n} VALUES ('x');" for n in range(100))
    change(world, f"BEGIN; {script} COMMIT;")
    change(world, "")
    assert {depth for _sql, depth in ran} == {outside}
    assert sum('"main"."t' in sql for sql, _depth in ran) == 2  # the other queries check the shop's metrics


def test_a_new_url_is_masked_until_it_has_been_sampled_which_follows_at_once(world, django_capture_on_commit_callbacks):
    Grant.objects.create(user=world.user.user, source=world.shop)
    before, of_the_old_url = (
        Source.objects.get(name="shop"),
        personal_columns.sample_new_columns(world.shop.url, read_schema(world.shop.url), None),
    )
    world.shop.url = sqlite_url(world.folder / "moved.db", SHOP.replace("late payer", "ada@example.com"))

    def read():
        return gateway.run_query(world.user, "shop", "SELECT region, note FROM customers LIMIT 1").rows

    with django_capture_on_commit_callbacks(execute=True):
        curation.save(world.admin, world.shop)
        assert read() == [["***", "***"]]
    assert read() == [["north", "***"]]
    assert personal_columns.store_verdicts(before, of_the_old_url).sampled == 0


def test_a_steward_is_not_told_where_a_source_that_is_down_lives(shop, tmp_path):
    source = Source.objects.get()
    shop.mina.user.role = Role.STEWARD
    shop.mina.user.save()
    assign_perm(STEWARDSHIP, shop.mina.user, source)
    (tmp_path / "shop.db").unlink()
    with pytest.raises(Unavailable) as told:
        rescan(shop.mina, source)
    with pytest.raises(Unavailable, match=r"shop\.db"):
        rescan(shop.root, source)
    assert "shop.db" not in told.value.message + str(list(AuditRecord.objects.values()))
