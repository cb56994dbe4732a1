"""Trino's tpch connector, whose tables are as large as a warehouse's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from catalog.cancellation import Cancellation
from catalog.engines import Limits, engine_for
from catalog.errors import Cancelled, Refused, TimedOut
from catalog.models import Source, Table
from catalog.sync import read_schema, store_schema
from governance.actors import Actor, EntryPoint
from governance.gateway import run_query
from governance.models import Grant, User
from governance.sources.sampling import sample
from tests.catalog.engines.databases import run
from tests.support.asking import apply_workspace
from tests.support.programs import wait_until

pytestmark = pytest.mark.slow

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
ENDLESS = "SELECT max(totalprice) AS endless FROM orders"
RUNNING = """SELECT state FROM system.runtime.queries WHERE "end" IS NULL AND query LIKE '%AS ' || 'endless%'"""


def tpch(trino, scale):
    return f"trino://steward@127.0.0.1:{trino.port}/tpch/{scale}"


@pytest.fixture(scope="module", autouse=True)
def text_pool(trino):
    """The connector makes its text on first use, which on a busy machine could outlast a sample's time limit."""
    run(tpch(trino, "tiny"), "SELECT comment FROM region", Limits(5, timeout=600))


@pytest.fixture
def huge(db, trino):
    """Someone who may read tables of up to 600 billion rows."""
    url = tpch(trino, "sf100000")
    source, user = Source.objects.create(name="huge", url=url), User.objects.create(username="ann")
    store_schema(source, read_schema(url))
    Grant.objects.create(user=user, source=source, reveal=["*"])
    return Actor(user, EntryPoint.REST)


def test_a_synced_source_is_governed_across_catalogs(db, trino, tmp_path):
    own = trino.create("CREATE TABLE goals AS SELECT 7 AS nationkey, 50 AS goal").rpartition("/")[2]
    grants = [
        {"table": "tpch.tiny.customer", "rows": "nationkey = :nation", "mask": {"name": "full"}, "hide": ["acctbal"]},
        {"table": "nation"},
        {"table": f"memory.{own}.goals"},
    ]
    workspace = {
        "sources": [{"name": "w", "url": f"{tpch(trino, 'tiny')}?also=memory.{own}"}],
        "users": [{"name": "ann", "attributes": {"nation": 7}}],
        "grants": [{"user": "ann", "source": "w", **grant} for grant in grants],
    }
    ann = apply_workspace(workspace, tmp_path).ann
    synced = Table.objects.filter(source__name="w").values_list("schema", "name")
    assert sorted(synced) == [(f"memory.{own}", "goals"), *(("tpch.tiny", name) for name in TABLES)]

    for name in ("customer", "tiny.customer", "tpch.tiny.customer"):
        found = run_query(ann, "w", f"SELECT custkey, name, phone FROM {name} ORDER BY custkey LIMIT 1")
        assert found.rows == [[62, "***", "***"]]  # nobody masked the phone: the sync found it
    joined = f"""SELECT n.name, count(*), max(goal) FROM customer c JOIN nation n ON n.nationkey = c.nationkey
        JOIN memory.{own}.goals g ON g.nationkey = n.nationkey GROUP BY 1"""
    assert run_query(ann, "w", joined).rows == [["GERMANY", 57, 50]]
    for name in ("orders", "tpch.sf1.customer"):
        with pytest.raises(Refused, match="No table"):
            run_query(ann, "w", f"SELECT count(*) FROM {name}")


def test_the_search_for_personal_data_reads_only_the_start_of_a_huge_table(trino):
    engine = engine_for(tpch(trino, "sf100000"))
    verdicts = sample(engine, engine.inspect().tables, lambda place, _type: place[1:] == ("customer", "phone"))
    assert [(verdict.outcome, verdict.kinds) for verdict in verdicts.values()] == [("done", {"phone"})]


def test_a_query_past_the_time_limit_leaves_the_server(huge, trino, settings):
    settings.STEWARD_QUERY_TIMEOUT = 2
    with pytest.raises(TimedOut):
        run_query(huge, "huge", ENDLESS)
    wait_until(lambda: not run(tpch(trino, "tiny"), RUNNING).rows)


def test_a_cancelled_query_leaves_the_server(huge, trino, settings):
    settings.STEWARD_QUERY_TIMEOUT = 600  # so that only the cancellation can end it
    url, cancellation = tpch(trino, "tiny"), Cancellation()

    def cancel_once_running():
        try:
            wait_until(lambda: ["RUNNING"] in run(url, RUNNING).rows)
        finally:
            cancellation.request()

    with ThreadPoolExecutor() as pool, pytest.raises(Cancelled):  # noqa: PT012
        cancelling = pool.submit(cancel_once_running)
        run_query(huge, "huge", ENDLESS, cancellation=cancellation)
    cancelling.result()
    wait_until(lambda: not run(url, RUNNING).rows)
