"""Behind PgBouncer in transaction mode, a session is another client's after each transaction."""

import psycopg
import pytest

from catalog.cancellation import Cancellation
from catalog.engines import GuardedQuery, Limits, engine_for
from catalog.errors import QueryFailed, TimedOut
from tests.catalog.engines.databases import LIMITS, change, endless, run
from tests.support import shop
from tests.support.installation import Installation
from tests.support.programs import pgbouncer, wait_until

LEFT_BEHIND = """
SELECT name || '=' || setting FROM pg_settings WHERE name !~ '^(application_name|plpgsql)'
UNION ALL SELECT 'lock ' || objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT 'statement ' || name FROM pg_prepared_statements
UNION ALL SELECT 'cursor ' || name FROM pg_cursors WHERE name <> ''
UNION ALL SELECT 'table ' || relname FROM pg_class WHERE relpersistence = 't'
"""


def session_of(url):
    with psycopg.connect(url, autocommit=True) as neighbour:
        return {fact for (fact,) in neighbour.execute(LEFT_BEHIND)}


@pytest.fixture(scope="module")
def pooler(postgres):
    with pgbouncer(postgres) as server:
        yield server


def test_a_source_is_left_as_it_was_found(postgres, pooler, settings):
    settings.TIME_ZONE = "Asia/Seoul"
    url = pooler.pooled(postgres.create("CREATE TABLE t AS SELECT 1 AS a"))
    before, engine = session_of(url), engine_for(url)

    engine.check()
    assert [table.name for table in engine.inspect().tables] == ["t"]
    assert [run(url, "SELECT a FROM t").rows for _again in range(7)] == [[[1]]] * 7
    assert run(url, "SELECT a FROM t WHERE false").columns[0].name == "a"
    assert engine.explain(GuardedQuery("SELECT a FROM t"), LIMITS, Cancellation())
    with pytest.raises(QueryFailed):
        run(url, "SELECT 1 / (a - 1) FROM t")
    assert session_of(url) == before
    with pytest.raises(TimedOut):
        run(url, endless(url), Limits(1, 0.1))

    assert session_of(url) == before
    change(url, "INSERT INTO t VALUES (2)")


def test_a_query_gets_its_own_settings_in_a_session_that_another_client_changed(postgres, pooler):
    url = pooler.pooled(postgres.create("CREATE SEQUENCE numbers"))
    run(url, "SELECT 1")
    change(url, "RESET ALL; SET IntervalStyle = iso_8601; SET extra_float_digits = -5")
    assert run(url, "SELECT INTERVAL '2 days', 1 / 3::float8").rows == [["2 days", 1 / 3]]
    with pytest.raises(QueryFailed, match="read-only"):
        run(url, "SELECT nextval('numbers')")


def test_a_query_that_waits_in_the_poolers_queue_times_out(postgres, pooler):
    url = pooler.pooled(postgres.create())
    with psycopg.connect(url) as neighbour:
        neighbour.execute("SELECT 1")
        with pytest.raises(TimedOut):
            run(url, "SELECT 1", Limits(1, 0.1))
    assert run(url, "SELECT 1").rows == [[1]]


MIGRATE = "from portal.management import server; server.migrate()"
ITERATE = "from governance.models import AuditRecord as R; print(len(list(R.objects.iterator(1))) == R.objects.count())"


@pytest.mark.slow
@pytest.mark.parametrize("pool_size", [1, 3])
def test_steward_starts_upgrades_and_builds_a_mart_with_every_database_behind_it(postgres, tmp_path, pool_size):
    with pgbouncer(postgres, pool_size) as pooler:
        direct = [postgres.create(script) for script in ("", "", shop.SCRIPT)]
        change(direct[0], f"ALTER DATABASE {direct[0].rpartition('/')[2]} SET TimeZone = 'Asia/Seoul'")
        own, marts, source = urls = list(map(pooler.pooled, direct))
        before = [session_of(url) for url in urls]
        with Installation(tmp_path, DATABASE_URL=own, STEWARD_MART_URL=marts) as steward:
            steward.run("migrate", "auth")  # so that starting has the rest to apply
            together = [steward.start("shell", "-c", MIGRATE) for _ in range(3)]
            assert [process.wait(180) for process in together] == [0, 0, 0], steward.output()
            workspace = shop.workspace(source)
            workspace["users"][1]["role"] = "admin"
            steward.apply(workspace)
            assert steward.run("shell", "-v0", "-c", ITERATE).stdout.strip() == "True"
            steward.serve()
            with steward.client(steward.token("omar")) as api:
                made = api.post("/marts", json={"name": "copied", "source": "shop", "sql": "SELECT id FROM orders"})
                assert made.is_success, made.text

                def count(source, table):
                    return api.post("/query", json={"source": source, "sql": f"SELECT count(*) FROM {table}"}).json()

                assert wait_until(lambda: count("@marts", "copied").get("rows")) == count("shop", "orders")["rows"]
        assert [session_of(url) ^ found for url, found in zip(urls, before, strict=True)] == [set()] * 3
