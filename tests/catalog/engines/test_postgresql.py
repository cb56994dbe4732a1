import environ
import pytest
from django.db.utils import ConnectionHandler

from catalog.engines import engine_for
from catalog.errors import Invalid, QueryFailed, Unavailable
from tests.catalog.engines.databases import change, run
from tests.support.programs import free_port


def test_a_connection_is_reused_and_replaced_once_the_server_has_ended_it(postgres):
    url = postgres.create()
    [[first]] = run(url, "SELECT pg_backend_pid()").rows
    assert run(url, "SELECT pg_backend_pid()").rows == [[first]]
    change(url, f"SELECT pg_terminate_backend({first}, 5000)")
    assert run(url, "SELECT pg_backend_pid()").rows != [[first]]


def test_a_connection_lost_during_a_query_is_the_sources_fault(postgres):
    with pytest.raises(Unavailable):
        run(postgres.url(), "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)")


def test_a_query_leaves_no_setting_behind_and_cannot_write(postgres):
    url = postgres.create("CREATE SEQUENCE numbers")
    run(url, "SELECT set_config('TimeZone', 'Asia/Seoul', false)")
    assert run(url, "SELECT current_setting('TimeZone')").rows == [["UTC"]]
    with pytest.raises(QueryFailed, match="read-only"):
        run(url, "SELECT nextval('numbers')")


def test_a_source_that_cannot_be_reached_names_the_cause_but_not_the_password(postgres):
    for port, database, cause in [(free_port(), "shop", "refused"), (postgres.port, "typo", "does not exist")]:
        engine = engine_for(f"postgresql://postgres:hunter2@127.0.0.1:{port}/{database}")
        with pytest.raises(Unavailable, match=cause) as error:
            engine.check()
        assert "hunter2" not in error.value.message
        assert engine.location == f"127.0.0.1:{port}/{database}"


def test_stewards_own_database_is_refused_however_its_host_is_spelt(postgres, monkeypatch, django_db_blocker):
    url = postgres.create()
    own = ConnectionHandler({"default": environ.Env.db_url_config(url)})["default"]
    monkeypatch.setattr("django.db.connection", own)
    with django_db_blocker.unblock():
        engine_for(postgres.url()).check()
        with pytest.raises(Invalid, match="own database"):
            engine_for(url.replace("127.0.0.1", "localhost")).check()
        own.close()


def test_inspection_sees_through_domains_and_lists_a_partitioned_table_once(postgres):
    url = postgres.create("""
        CREATE DOMAIN word AS varchar(9); CREATE DOMAIN label AS word; CREATE SCHEMA other;
        CREATE TABLE other.events (day date, what label) PARTITION BY RANGE (day);
        CREATE TABLE other.early PARTITION OF other.events DEFAULT;
    """)
    [table] = engine_for(url).inspect().tables
    assert (table.schema, table.name, [column.kind for column in table.columns]) == (
        "other",
        "events",
        ["date", "text"],
    )


def test_a_huge_row_stays_on_the_server(postgres, monkeypatch):
    monkeypatch.setattr("catalog.engines.postgresql.adapter.MAX_FETCHED_BYTES", 100)
    result = run(postgres.url(), "SELECT repeat('x', n) FROM unnest(ARRAY[1, 200, 1]) AS n")
    assert (result.rows, result.truncated) == ([["x"]], True)
    with pytest.raises(QueryFailed, match="One row"):
        run(postgres.url(), "SELECT repeat('x', 200)")
