"""Definitions are checked against the data as it is stored, when they are saved and at each sync."""

import json
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connection
from django.urls import reverse
from django.utils import translation

from catalog.engines.base import timed_out
from catalog.engines.sqlite.adapter import SQLite
from catalog.errors import Invalid
from catalog.models import Column, Dimension, Join, Metric, Source, Table
from governance import curation
from governance.access.effective import access_of
from governance.actors import Actor, EntryPoint
from governance.metrics import retries
from governance.models import AuditRecord, User
from governance.sources.services import sync_source
from governance.workbench import jobs, schema_changes
from governance.workbench.lineage import lineage_of
from governance.workbench.models.changes import SchemaChange
from governance.workbench.models.jobs import Job
from tests.catalog.engines import databases
from tests.support.asking import apply_workspace, client_of, load_workspace

SCRIPT = """
CREATE TABLE stores (code INTEGER, city VARCHAR(20), opened VARCHAR(20));
INSERT INTO stores VALUES (1, 'Seoul', '2020.01.05'), (2, 'seoul', '2020.07.01'), (3, 'Seoul ', '2021.03.01'),
    (4, 'Busan', ''), (5, 'Seoul', NULL), (NULL, 'Busan', NULL), (NULL, 'Busan', NULL);
CREATE TABLE sales (
    store INTEGER, amount INTEGER, clicks INTEGER, views INTEGER, sold VARCHAR(30), stamp BIGINT, note VARCHAR(20)
);
INSERT INTO sales VALUES
    (1, 100, 10, 100, '2024.01.31', 1706702400000, 'SECRET'), (2, 400, 15, 100, '2024.02.01', 1706788800000, '1,200'),
    (3, 1000, 20, 100, '2024.02.29', 1709208000000, '5'), (4, 1600, 0, 0, '', 0, NULL)
"""
EVERY_ENGINE = pytest.mark.parametrize(
    "store", ["sqlite", pytest.param("duckdb", marks=pytest.mark.slow), "postgresql", "mysql"], indirect=True
)
REPEAT = "INSERT INTO stores VALUES (1, 'Seoul', NULL)"


def metric(name, aggregate, **more):
    return {"name": name, "source": "s", "table": "sales", "aggregate": aggregate, **more}


def formula(name, text):
    return {"name": name, "source": "s", "formula": text}


def dimension(name, table, **more):
    return {"name": name, "source": "s", "table": table, **more}


def join(table, column, target, key):
    return {"source": "s", "table": table, "columns": [column], "target": target, "target_columns": [key]}


@pytest.fixture
def store(request, db, tmp_path):
    url = databases.create_for_test(request, getattr(request, "param", "sqlite"), SCRIPT)
    base = {"sources": [{"name": "s", "url": url}]}
    people = load_workspace(
        base
        | {
            "users": [{"name": "root", "role": "admin"}, {"name": "una", "role": "user"}],
            "grants": [{"user": "una", "source": "s", "table": "*", "reveal": "*"}],
            "joins": [join("sales", "store", "stores", "code")],
            "metrics": [metric("revenue", "SUM(amount)", date_column="sold")],
            "dimensions": [dimension("city", "stores", column="city")],
        },
        tmp_path,
    )

    def ask(*metrics, **query):
        body = {"source": "s", "metric": metrics, **query}
        answer = client_of(people.una).post("/api/v1/metrics/query", body, format="json").json()
        return answer["rows"] if "rows" in answer else str(answer)

    def sync(script):
        databases.change(url, script)
        sync_source(people.root, Source.objects.get(name="s"))

    def define(**sections):
        apply_workspace(base | sections, tmp_path)

    return SimpleNamespace(**vars(people), url=url, ask=ask, sync=sync, define=define)


def figures(rows):
    assert isinstance(rows, list), rows
    return {row[0]: float(row[-1]) for row in rows}


def waiting(store):
    broken = schema_changes.Viewer(store.root).broken(state="open")
    return {each.name: " ".join(map(str, each.causes)) for each in broken}


def states():
    return dict(Metric.objects.values_list("name", "state"))


@EVERY_ENGINE
def test_spellings_dates_and_quotients_are_right_as_stored(store):
    store.define(
        metrics=[
            metric("stamped", "SUM(amount)", date_column="stamp"),
            metric("ctr", "SUM(clicks) / SUM(views)"),
            metric("mean ctr", "AVG(clicks / views)"),
            metric("clicked", "SUM(clicks)"),
            metric("viewed", "SUM(views)"),
            formula("rate", "clicked / viewed"),
        ],
        dimensions=[dimension("opening year", "stores", column="opened", grain="year")],
    )
    assert figures(store.ask("revenue", group_by=["city"])) == {"Seoul": 1500, "Busan": 1600}
    for spelling in ("Seoul", "SEOUL "):
        rows = store.ask("revenue", filters=[f"city={spelling}"])
        assert list(figures(rows).values()) == [1500]
    for name in ("revenue", "stamped"):
        assert figures(store.ask(name, grain="month")).items() >= {"2024-01-01": 100, "2024-02-01": 1400}.items()
        assert list(figures(store.ask(name, start_date="2024-02-01", end_date="2024-02-29")).values()) == [1400]
    by_year = figures(store.ask("revenue", group_by=["opening year"]))
    assert by_year == {"2020-01-01": 500, "2021-01-01": 1000, None: 1600}
    assert list(map(float, store.ask("ctr", "mean ctr", "rate")[0])) == pytest.approx([0.15] * 3)


@EVERY_ENGINE
def test_a_key_that_repeats_since_the_last_sync_doubles_nothing(store):
    store.define(metrics=[metric("southern", "SUM(amount)", filter="city = 'Busan'")])
    databases.change(store.url, REPEAT)
    assert "would count rows twice" in store.ask("revenue", group_by=["city"])
    assert "would count rows twice" in store.ask("revenue", filters=["city=Seoul"])
    assert "would count rows twice" in store.ask("southern")
    assert list(figures(store.ask("revenue")).values()) == [3100]
    databases.change(store.url, "DELETE FROM stores WHERE code = 1 AND opened IS NULL")
    assert figures(store.ask("revenue", group_by=["city"])) == {"Seoul": 1500, "Busan": 1600}


@EVERY_ENGINE
def test_a_key_that_comes_to_repeat_stops_its_join_until_it_holds_again(store):
    store.define(metrics=[metric("capital", "SUM(amount)", filter="city = 'Busan'"), formula("half", "capital / 2")])
    store.sync(REPEAT)
    assert "would count rows twice" in store.ask("revenue", group_by=["city"])
    assert list(figures(store.ask("revenue")).values()) == [3100]
    assert states() == {"revenue": "in_use", "capital": "suspended", "half": "suspended"}
    assert ["have the same code" in why for why in waiting(store).values()] == [True] * 3

    store.sync("DELETE FROM stores WHERE code = 5")
    assert SchemaChange.objects.count() == 1

    store.sync("DELETE FROM stores WHERE code = 1 AND opened IS NULL")
    assert (set(states().values()), waiting(store)) == ({"in_use"}, {})
    assert sum(figures(store.ask("revenue", group_by=["city"])).values()) == 3100


@EVERY_ENGINE
def test_what_does_not_hold_is_refused_with_its_place_and_no_value(store):
    cases = [
        ("metrics", metric("x", "SUM(note)"), r"metrics\[0\].aggregate: .*(not numbers|database refuses)"),
        ("metrics", metric("x", "AVG(COALESCE(note, 0))"), "not numbers|database refuses"),
        ("metrics", metric("x", "COUNT(*)", date_column="note"), "sales.note holds values that cannot be read"),
        ("metrics", metric("x", "SUM(ABS(amount, 1, 2))"), r"metrics\[0\].aggregate"),
        ("dimensions", dimension("x", "sales", column="note", grain="month"), "cannot be read as dates"),
        ("joins", join("stores", "code", "sales", "views"), "have the same views"),
    ]
    for section, entry, reason in cases:
        with pytest.raises(Invalid, match=reason) as raised:
            store.define(**{section: [entry]})
        assert "SECRET" not in raised.value.message
    assert (Metric.objects.count(), Dimension.objects.count(), Join.objects.count()) == (1, 1, 1)


def test_text_that_is_cleaned_into_numbers_can_be_summed(store):
    with pytest.raises(Invalid, match="not numbers"):
        store.define(metrics=[metric("x", "SUM(CAST(NULLIF(note, 'SECRET') AS REAL))")])
    store.define(metrics=[metric("x", "SUM(NULLIF(REPLACE(note, ',', ''), 'SECRET'))")])
    assert store.ask("x") == [[1205]]


def test_a_blank_spoils_an_average_but_not_a_sum(store):
    store.define(metrics=[metric("mean", "AVG(amount)")])
    store.sync("INSERT INTO sales (amount) VALUES ('')")
    assert states() == {"revenue": "in_use", "mean": "suspended"}


def test_text_in_a_column_of_numbers_suspends_and_only_stewards_learn_why(store):
    store.sync("INSERT INTO sales (amount) VALUES ('1,000 SECRET')")
    assert "sales.amount holds values that are not numbers" in waiting(store)["revenue"]
    assert "rows" not in store.ask("revenue")
    assert not schema_changes.Viewer(store.una).changes()
    assert not AuditRecord.objects.filter(details__contains="SECRET")
    with translation.override("ko"):
        assert "숫자" in waiting(store)["revenue"]
    revenue = Metric.objects.get()
    with pytest.raises(Invalid, match="not numbers"):
        schema_changes.review(store.root, "metric", revenue.pk, "restore")

    revenue.description = "Its text can still be edited."
    curation.save(store.root, revenue)
    revenue.aggregate = "SUM(NULLIF(amount, '1,000 SECRET'))"
    curation.save(store.root, revenue)
    assert (store.ask("revenue"), waiting(store)) == ([[3100]], {})


@pytest.mark.parametrize("store", ["sqlite", "duckdb"], indirect=True)
def test_spellings_that_differ_in_the_case_of_any_letter_form_one_group(store):
    store.sync("UPDATE stores SET city = CASE code WHEN 1 THEN 'ÉVRY' WHEN 4 THEN 'Évora' ELSE 'évry' END")
    assert figures(store.ask("revenue", group_by=["city"])) == {"évry": 1500, "Évora": 1600}


def test_text_that_is_not_unicode_is_still_grouped(store):
    store.sync("UPDATE stores SET city = CAST(x'42ff' AS TEXT) WHERE code = 4")
    assert figures(store.ask("revenue", group_by=["city"])) == {"Seoul": 1500, "B\ufffd": 1600}


@EVERY_ENGINE
def test_a_percentile_can_stand_anywhere_in_an_aggregate(store):
    quartile = "PERCENTILE_CONT({}) WITHIN GROUP (ORDER BY amount ASC)".format
    expected = {
        "MEDIAN(amount) / 100": 7,
        f"{quartile(0.75)} - {quartile(0.25)}": 825,
        "(MEDIAN(amount) - MEDIAN(clicks)) / COUNT(*)": 171.875,
        "MAX(amount) - PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY amount + 1)": 1199,
    }
    closing = metric("closing", "MEDIAN(amount) * 2", date_column="sold", balance="last")
    store.define(metrics=[closing, *(metric(f"m{n}", each) for n, each in enumerate(expected))])
    assert list(map(float, store.ask("m0", "m1", "m2", "m3")[0])) == pytest.approx(list(expected.values()))
    assert figures(store.ask("m0", group_by=["city"])) == {"Seoul": 4, "Busan": 16}
    assert figures(store.ask("closing", grain="month", end_date="2024-02-29")) == {
        "2024-01-01": 200,
        "2024-02-01": 2000,
    }


def test_a_percentile_can_have_a_filter_clause(store):
    store.define(metrics=[metric("viewed", "MEDIAN(amount) FILTER (WHERE views > 0) + COUNT(*)")])
    assert store.ask("viewed") == [[404]]


def test_a_dimension_of_a_child_table_counts_each_parent_once_for_each_member(store):
    store.sync(
        "CREATE TABLE lines (id INTEGER PRIMARY KEY, sale INTEGER, colour TEXT);"
        "INSERT INTO lines VALUES (1, 1, 'red'), (2, 1, 'red'), (3, 1, 'blue'), (4, 2, 'red')"
    )
    store.define(
        joins=[join("lines", "sale", "sales", "store")], dimensions=[dimension("colour", "lines", column="colour")]
    )
    body = {"metric": "revenue", "group_by": ["colour"]}
    answer = client_of(store.una).post("/api/v1/metrics/query", body, format="json").json()
    assert figures(answer["rows"]) == {"red": 500, "blue": 100, None: 2600}
    assert "The groups overlap" in str(answer["caveats"])
    assert store.ask("revenue", filters=["colour=red", "colour=blue"]) == [[500]]


@pytest.mark.parametrize(("key", "reached"), [("sale, line", True), ("line", False)])
def test_a_child_with_dated_metrics_is_reached_if_its_key_includes_its_parents(store, key, reached):
    store.sync(
        f"CREATE TABLE lines (sale INTEGER, line INTEGER, mode TEXT, shipped DATE, PRIMARY KEY ({key}));"
        "INSERT INTO lines VALUES (1, 1, 'air', '2024-02-01'), (1, 2, 'air', '2024-02-02')"
    )
    store.define(
        joins=[join("lines", "sale", "sales", "store")],
        dimensions=[dimension("mode", "lines", column="mode")],
        metrics=[metric("shipments", "COUNT(*)", table="lines", date_column="shipped")],
    )
    answer = store.ask("revenue", filters=["mode=air"])
    assert answer == [[100]] if reached else "No join leads" in answer


def test_periods_that_a_filter_leaves_out_get_no_empty_row(store):
    late = metric("late", "SUM(amount)", date_column="sold", filter="metric_time >= '2024-02-10'", every_period=True)
    store.define(metrics=[late])
    months = {"grain": "month", "start_date": "2024-01-01", "end_date": "2024-04-30"}
    assert store.ask("late", **months) == [["2024-02-01", 1000], ["2024-03-01", None], ["2024-04-01", None]]
    assert store.ask("late", filters=["month_of_year<4"], **months) == [["2024-02-01", 1000], ["2024-03-01", None]]


def test_events_in_one_period_of_a_conversions_grain_are_simultaneous(store):
    store.sync("CREATE TABLE renewals (store INTEGER, month DATE); INSERT INTO renewals VALUES (3, '2024-02-01')")
    store.define(
        joins=[join("renewals", "store", "stores", "code")],
        dimensions=[dimension("code", "stores", column="code")],
        metrics=[
            metric("renewed", "COUNT(*)", table="renewals", date_column="month"),
            formula("by day", "conversions(revenue, renewed, code, '1 month')"),
            formula("by month", "conversions(revenue, renewed, code, '1 month', 'month')"),
        ],
    )
    assert store.ask("by day", "by month", start_date="2024-02-15", end_date="2024-02-29") == [[0, 1]]


def test_a_new_spelling_of_dates_is_refused_until_a_sync_learns_it(store):
    databases.change(store.url, "INSERT INTO sales (amount, sold) VALUES (7, '3 Feb 2024')")
    assert "cannot be read as dates" in store.ask("revenue", grain="month")
    store.sync("")
    assert figures(store.ask("revenue", grain="month"))["2024-02-01"] == 1407


def test_a_date_dimension_that_cannot_be_read_any_more_is_refused(store):
    store.define(dimensions=[dimension("opening year", "stores", column="opened", grain="year")])
    store.sync("UPDATE stores SET opened = 'spring 2021' WHERE code = 3")
    assert "cannot be read as dates" in store.ask("revenue", group_by=["opening year"])
    assert list(waiting(store)) == ["opening year"]


def test_the_date_format_settles_the_order_of_day_and_month(store):
    store.sync("UPDATE sales SET sold = '01/02/2024'")
    assert "day first or the month first" in waiting(store)["revenue"]
    store.define(metrics=[metric("revenue", "SUM(amount)", date_column="sold", date_format="dmy")])
    assert figures(store.ask("revenue", grain="month")) == {"2024-02-01": 3100}
    with pytest.raises(Invalid, match="different date formats"):
        store.define(metrics=[metric("x", "COUNT(*)", date_column="sold", date_format="mdy")])


def test_a_foreign_key_to_a_repeating_column_is_found_by_the_sync(store):
    store.sync(f"CREATE TABLE visits (store INTEGER REFERENCES stores (code)); {REPEAT}")
    assert Join.objects.get(curated=False).repeats


def test_each_entity_table_has_its_own_date_layouts(store):
    store.sync("CREATE TABLE old (amount INTEGER, sold INTEGER); INSERT INTO old VALUES (9, 20240215)")
    entities = [
        {"source": "s", "kind": "brand", "key": key, "name": key, "tables": {"facts": table}}
        for key, table in {"alpha": "sales", "beta": "old"}.items()
    ]
    takings = {"name": "takings", "source": "s", "kind": "brand", "role": "facts", "aggregate": "SUM(amount)"}
    store.define(
        entity_kinds=[{"source": "s", "name": "brand"}],
        entities=entities,
        role_metrics=[takings | {"date_column": "sold"}],
    )
    assert Column.objects.get(table__name="old", name="sold").date_layouts == ["YYYYMMDD"]
    rows = store.ask("takings", group_by=["brand"], start_date="2024-02-01", end_date="2024-02-29")
    assert figures(rows) == {"alpha": 1400, "beta": 9}
    store.sync("ALTER TABLE old DROP COLUMN amount")
    assert states()["takings"] == "suspended"


def test_a_formula_on_entities_is_shown_to_whoever_sees_its_inputs_for_one(store):
    store.sync("CREATE TABLE old (amount INTEGER); INSERT INTO old VALUES (9), (3)")
    on_brand = {"source": "s", "kind": "brand"}
    store.define(
        users=[{"name": "olga"}],
        grants=[{"user": "olga", "source": "s", "table": "old"}],
        entity_kinds=[{"source": "s", "name": "brand"}],
        entities=[
            on_brand | {"key": t, "name": t, "tables": {"facts": t} | ({"only": "stores"} if t == "sales" else {})}
            for t in ("sales", "old")
        ],
        role_metrics=[
            on_brand | {"name": "takings", "role": "facts", "aggregate": "SUM(amount)"},
            on_brand | {"name": "tickets", "role": "facts", "aggregate": "COUNT(*)"},
            on_brand | {"name": "views", "role": "only", "aggregate": "COUNT(*)"},
        ],
        metrics=[
            formula("basket", "takings / tickets"),
            formula("yield", "takings / views"),
            formula("part", "takings / revenue"),
        ],
    )
    olga = Actor(User.objects.get(username="olga"), EntryPoint.REST)
    assert [each.name for each in access_of(olga).sources["s"].metrics] == ["basket"]
    answer = client_of(olga).post("/api/v1/metrics/query", {"metric": "basket", "group_by": "brand"}, format="json")
    assert answer.json()["rows"] == [["old", 6]]


def test_a_refusal_over_rest_names_the_field_and_its_reading_stays_on_record(store):
    before = AuditRecord.objects.filter(event="definitions_checked").count()
    body = {"name": "x", "table": Table.objects.get(name="sales").pk, "aggregate": "SUM(note)"}
    response = client_of(store.root).post("/api/v1/metrics", body, format="json")
    assert (response.status_code, "not numbers" in response.text) == (400, True)
    assert AuditRecord.objects.filter(event="definitions_checked").count() == before + 1


def test_a_source_that_is_down_blocks_no_edit_and_is_checked_when_it_is_back(store):
    path = Path(store.url.partition(":///")[2])
    moved = path.rename(path.with_suffix(".away"))
    curation.save(store.root, Metric(name="x", table=Table.objects.get(name="sales"), aggregate="SUM(note)"))
    job = Job.objects.get(kind="definition_check")
    jobs.run_job(str(job.pk), 0)
    assert (states(), Job.objects.get(pk=job.pk).status) == ({"revenue": "in_use", "x": "in_use"}, "queued")

    moved.rename(path)
    jobs.run_job(str(job.pk), 0)
    assert states() == {"revenue": "in_use", "x": "suspended"}


def test_checks_that_run_out_of_time_are_finished_in_the_background(store, monkeypatch):
    monkeypatch.setattr(retries, "SECONDS_IN_A_SAVE", 0)
    store.define(metrics=[metric("stamped", "SUM(amount)", date_column="stamp")])
    monkeypatch.undo()
    jobs.run_job(str(Job.objects.get(kind="definition_check").pk), 0)
    assert Column.objects.get(name="stamp").date_layouts == ["epoch_ms"]


@pytest.mark.parametrize("way", ["file", "rest", "admin"])
@pytest.mark.parametrize("aggregate", ["SUM(clicks)", "SUM(note)"])
def test_a_save_waits_for_a_slow_source_outside_its_transaction(store, monkeypatch, client, way, aggregate):
    outside, depths, run = len(connection.atomic_blocks), [], SQLite.run

    def slow(engine, query, limits, cancellation):
        if "AS NUMERIC" in query.sql and ("clicks" in query.sql or "note" in query.sql):
            if len(connection.atomic_blocks) > outside:
                raise timed_out(limits)
            depths.append(len(connection.atomic_blocks))
        return run(engine, query, limits, cancellation)

    monkeypatch.setattr(SQLite, "run", slow)
    sales = Table.objects.get(name="sales")
    fields = {"name": "x", "table": sales.pk, "aggregate": aggregate}
    if way == "file":
        with suppress(Invalid):
            store.define(metrics=[metric("x", aggregate)])
    elif way == "rest":
        client_of(store.root).post("/api/v1/metrics", fields, format="json")
    else:
        client.force_login(store.root.user)
        client.post(reverse("admin:catalog_metric_add"), fields | {"format_style": "number"})
    assert depths == [outside]
    assert Metric.objects.filter(name="x").count() == (aggregate == "SUM(clicks)")
    assert not Job.objects.filter(kind="definition_check").exists()
    records = AuditRecord.objects.filter(event="definitions_checked")
    assert sum(json.loads(each.details)["faults"] for each in records) == (aggregate == "SUM(note)")


@EVERY_ENGINE
def test_text_is_compared_as_the_days_numbers_and_names_that_it_holds(store):
    store.sync("UPDATE stores SET city = CASE code WHEN 1 THEN 'ÉVRY' WHEN 2 THEN 'évry' ELSE city END")
    store.define(
        metrics=[metric("last city", "MAX(city)", table="stores")],
        dimensions=[
            dimension("opened", "stores", column="opened"),
            dimension("cut", "stores", expression="SUBSTR(opened, 1, 10)", grain="year"),
            dimension("short", "stores", expression="SUBSTR(opened, 3, 8)", grain="year"),
        ],
    )
    for condition, total in {"opened>=2020-03-01": 1400, "opened=2020-01-05": 100, "city=Évry": 500}.items():
        assert float(store.ask("revenue", filters=[condition])[0][0]) == total
    assert figures(store.ask("revenue", group_by=["cut"])) == {"2020-01-01": 500, "2021-01-01": 1000, None: 1600}
    for query in ({"group_by": ["short"]}, {"filters": ["short=2020-01-01"]}):
        assert "short gives values that cannot be read as dates" in store.ask("revenue", **query)
    store.sync("UPDATE sales SET note = '900' WHERE store = 1")
    with pytest.raises(Invalid, match="numbers as text"):
        store.define(metrics=[metric("largest", "MAX(note)")])


@pytest.mark.parametrize("store", ["sqlite", "duckdb", "mysql"], indirect=True)
def test_a_text_key_repeats_if_two_spellings_are_one_number(store):
    store.sync("CREATE TABLE codes (code VARCHAR(5) PRIMARY KEY); INSERT INTO codes VALUES ('1'), ('02')")
    store.define(joins=[join("sales", "store", "codes", "code")], dimensions=[dimension("tag", "codes", column="code")])
    assert figures(store.ask("revenue", group_by=["tag"])) == {"1": 100, "02": 400, None: 2600}
    databases.change(store.url, "INSERT INTO codes VALUES ('01')")
    assert "count rows twice" in store.ask("revenue", group_by=["tag"])
    store.sync("")
    assert "count rows twice" in store.ask("revenue", group_by=["tag"])


def test_an_upgrade_checks_what_is_stored(store):
    databases.change(store.url, REPEAT)
    migration = import_module("governance.workbench.migrations.0007_check_definitions")
    migration.queue_checks(apps, SimpleNamespace(connection=connection))
    jobs.run_job(str(Job.objects.get(kind="definition_check").pk), 0)
    assert Join.objects.get().repeats


def test_many_definitions_share_their_queries(store):
    store.define(metrics=[metric(f"m{n}", f"SUM(amount + {n})", date_column="sold") for n in range(80)])
    assert json.loads(AuditRecord.objects.filter(event="definitions_checked").latest("number").details)["queries"] < 10


def test_an_import_keeps_a_faulty_definition_out_of_use(store):
    sales = Table.objects.get(name="sales")
    with pytest.raises(ValidationError, match="not numbers"):
        curation.save(store.root, Metric(name="x", table=sales, aggregate="SUM(note)"))
    curation.save_all(store.root, sales.source, [Metric(name="x", table=sales, aggregate="SUM(note)")])
    assert states()["x"] == "suspended"


@pytest.fixture
def built(store):
    store.define(
        dimensions=[dimension("size", "sales", expression="CASE WHEN clicks > 12 THEN 'large' ELSE 'small' END")],
        metrics=[metric("large", "SUM(amount)", filter="size = 'large'"), formula("share", "large / revenue")],
    )
    return store


def test_lineage_follows_formulas_and_the_dimensions_in_filters(built):
    def readers(column):
        return {edge.end.name: edge.relation for edge in lineage_of(built.una, "s", "sales", column).downstream}

    assert readers("amount") == {"revenue": "feeds", "large": "feeds", "share": "feeds"}
    assert readers("clicks") == {"large": "uses", "share": "uses"}
    assert readers("sold") == {"revenue": "uses", "share": "uses"}


def test_a_dropped_column_suspends_all_that_is_built_on_it_and_inputs_are_restored_first(built):
    built.sync("ALTER TABLE sales RENAME COLUMN clicks TO taps")
    assert set(waiting(built)) == {"size", "large", "share"}
    built.sync("ALTER TABLE sales RENAME COLUMN taps TO clicks")
    assert states() == {"revenue": "in_use", "large": "suspended", "share": "suspended"}

    ids = dict(Metric.objects.values_list("name", "pk"))
    with pytest.raises(Invalid, match="Restore these first: large"):
        schema_changes.review(built.root, "metric", ids["share"], "restore")
    for name in ("large", "share"):
        schema_changes.review(built.root, "metric", ids[name], "restore")
    assert built.ask("share") == [[pytest.approx(1400 / 3100)]]


def test_a_new_column_that_takes_over_a_dimensions_name_suspends_the_filter(built):
    built.sync("ALTER TABLE sales ADD COLUMN size TEXT")
    assert states() == {"revenue": "in_use", "large": "suspended", "share": "suspended"}


def test_the_admin_form_and_the_list_of_changes_show_the_reason(store, client):
    client.force_login(store.root.user)
    form = {"name": "x", "table": Table.objects.get(name="sales").pk, "aggregate": "SUM(note)"}
    page = client.post(reverse("admin:catalog_metric_add"), form)
    assert "not numbers" in page.context["adminform"].form.errors["aggregate"][0]
    store.sync("UPDATE sales SET sold = '2024.02.30'")
    for name in ("schema_changes", "admin:catalog_metric_changelist"):
        assert "sales.sold holds values that cannot be read as dates" in client.get(reverse(name)).text
