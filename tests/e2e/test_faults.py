"""Real processes are killed and restarted in the middle of their work. docs/deployment.md says what must happen."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from socket import SHUT_RDWR

import psycopg
import pytest

from tests.support import shop
from tests.support.faults import (
    ANSWER,
    TOTAL,
    Site,
    cluster,
    locked,
    postgres_down,
    redis_down,
    web_killed,
    worker_killed,
)
from tests.support.programs import wait_until
from tests.support.sockets import read_until, send, text_of

pytestmark = pytest.mark.slow
QUERY = {"source": "shop", "sql": TOTAL}
THREADS = 64


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    patient = {"STEWARD_QUERY_TIMEOUT": "300", "STEWARD_MODEL_TIMEOUT": "300"}  # only a fault may end what is held
    folder = tmp_path_factory.mktemp("faults")
    with cluster(folder, STEWARD_LEASE_SECONDS="4", STEWARD_WORKER_THREADS=str(THREADS), **patient) as site:
        site.mart = site.api.post("/marts", json=QUERY | {"name": "totals"}).json()["id"]
        wait_until(lambda: site.api.get(f"/marts/{site.mart}").json()["state"] == "open", seconds=120)
        yield site


def total_in(site, source, sql):
    return site.api.post("/query", json={"source": source, "sql": sql}).json()["rows"]


def assert_whole(events):
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    steps = [event["type"] for event in events if event["type"] not in ("text", "reset")]
    assert steps == ["accepted", "tool_call", "result", "tool_result", "done"]
    assert (events[-1]["turn"]["status"], events[-1]["turn"]["text"], text_of(events)) == ("done", ANSWER, ANSWER)


def assert_every_pool_works(site):
    with ThreadPoolExecutor(20) as pool:  # more than the database's pool has connections
        turns = pool.map(lambda _: site.api.post("/ai/agent/chat", json={"message": "sales"}).json(), range(20))
        assert {turn["status"] for turn in turns} == {"done"}
    export = site.api.post("/exports", json=QUERY | {"format": "csv"}).json()
    run = site.api.post("/editor/runs", json=QUERY).json()
    assert [site.ended(each["job"])["status"] for each in (export, run)] == ["done", "done"]


@contextmanager
def turn_and_refresh(site, socket):
    """The block begins with a turn mid-sentence, and a mart's new rows staged and about to replace the old."""
    with psycopg.connect(site.source_url) as source:
        source.execute("UPDATE orders SET amount = amount + 1")
    calls, builds = site.records("tool_called"), site.records("mart_built")
    with locked(site.urls["STEWARD_MART_URL"], "steward_marts.totals", "SHARE") as until_awaited:
        job = site.api.post(f"/marts/{site.mart}/refresh", json={}).json()
        until_awaited()
        events = site.begin_turn(socket)
        yield events
    site.gate.set()
    assert_whole(events if events[-1]["type"] == "done" else events + site.rest_of(events))
    assert site.ended(job)["status"] == "done"
    assert total_in(site, "@marts", "SELECT * FROM totals") == total_in(site, **QUERY)
    assert (site.records("tool_called"), site.records("mart_built")) == (calls + 1, builds + 1)
    assert_every_pool_works(site)


def test_a_worker_killed_mid_turn_and_mid_refresh(site):
    with site.socket() as socket, turn_and_refresh(site, socket) as events:
        with worker_killed(site):
            site.gate.set()
        events += read_until(socket)
    assert "reset" in [event["type"] for event in events]


def test_a_worker_killed_between_a_confirmed_change_and_its_record_makes_it_once(site):
    term = {"tool": "create_glossary_term", "arguments": {"name": "once", "definition": "Only one time."}}
    calls = site.records("tool_called")
    with site.socket() as socket:
        send(socket, **term)
        events = read_until(socket)
        with locked(site.urls["DATABASE_URL"], "agent_toolcall", "EXCLUSIVE") as until_awaited:
            send(socket, type="confirm", action_id=events[-1]["turn"]["actions"][0]["id"], approve=True)
            until_awaited()
            with worker_killed(site):
                assert site.api.get("/glossary").json()["results"] == []
        events += read_until(socket)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [event["ok"] for event in events if event["type"] == "tool_result"] == [True]
    assert [term["name"] for term in site.api.get("/glossary").json()["results"]] == ["once"]
    assert (site.records("action_decided"), site.records("tool_called")) == (1, calls + 1)


def test_redis_restarted_with_its_data_lost(site):
    with site.socket() as socket, turn_and_refresh(site, socket) as events, site.socket() as other:
        with redis_down(site):
            send(other, message="sales")
            accepted = read_until(other, "accepted")
            export = site.api.post("/exports", json=QUERY | {"format": "csv"}).json()
            site.gate.set()
            events += read_until(socket)  # a turn that has begun needs no Redis
        assert [event["type"] for event in accepted + read_until(other)] == ["accepted", "result", "text", "done"]
        assert site.ended(export["job"])["status"] == "done"


def test_postgresql_restarted(site):
    with site.socket() as socket, turn_and_refresh(site, socket) as events:
        logged = len(site.steward.output())
        with postgres_down(site):
            site.gate.set()
            wait_until(lambda: "error connecting" in site.steward.output()[logged:])
        events += read_until(socket)


@pytest.mark.parametrize("path", ["/api/v1/query", "/mcp"])
def test_a_request_that_loses_the_database_is_told_to_come_again(site, path):
    database = site.urls["DATABASE_URL"]
    with ThreadPoolExecutor() as pool, locked(database, "governance_apitoken", "ACCESS EXCLUSIVE") as until_awaited:
        asked = pool.submit(site.api.post, site.steward.url + path, json=QUERY)

        def cut():
            with psycopg.connect(database) as connection:
                connection.execute("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")
            return asked.done()

        until_awaited()
        wait_until(cut)
    answer = asked.result()
    assert (answer.status_code, answer.headers["Retry-After"], answer.json()["code"]) == (503, "10", "database_down")


def test_a_job_whose_connection_is_cut_mid_commit_is_taken_up_again(site):
    database = site.urls["DATABASE_URL"]
    with locked(database, "workbench_exportchunk", "EXCLUSIVE") as until_awaited:
        export = site.api.post("/exports", json=QUERY | {"format": "csv"}).json()
        until_awaited()
        with psycopg.connect(database) as connection:
            connection.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE NOT granted")
    assert site.ended(export["job"])["status"] == "done"
    download = site.api.get(f"/exports/{export['id']}").json()["download"]
    assert site.api.get(site.steward.url + download).text.split()[1:] == [str(total_in(site, **QUERY)[0][0])]


def test_the_web_process_killed(site):
    with site.socket() as socket, turn_and_refresh(site, socket), web_killed(site):
        site.gate.set()


def test_the_websocket_dropped_without_a_goodbye(site):
    with site.socket() as socket:
        events = site.begin_turn(socket)
        socket.socket.shutdown(SHUT_RDWR)
    site.gate.set()
    assert_whole(events + site.rest_of(events))


def test_a_source_that_hangs_leaves_chat_and_job_threads_for_another(site):
    other = {"source": "@marts", "sql": "SELECT * FROM totals"}
    with site.socket() as socket, site.steward.client(site.steward.token("mina")) as mina:
        with locked(site.source_url, "orders", "ACCESS EXCLUSIVE"):
            for client in (mina, mina, site.api):  # with the refresh, one for each job thread
                assert client.post("/exports", json=QUERY).is_success
            last = site.api.post(f"/marts/{site.mart}/refresh", json={}).json()
            for _thread in range(THREADS):
                send(socket, tool="run_select_query", arguments=QUERY)
            assert "shop is busy" in read_until(socket)[-1]["turn"]["text"]
            asked = site.api.post("/ai/agent/chat", json={"tool": "run_select_query", "arguments": other})
            assert asked.json()["status"] == "done"
            assert site.ended(site.api.post("/exports", json=other).json()["job"])["status"] == "done"
        for _turn in range(THREADS - 1):
            read_until(socket)
    assert site.ended(last)["status"] == "done"


def test_beat_still_starts_what_is_due_and_the_audit_trail_verifies(site):
    builds = site.records("mart_built")
    assert site.api.patch(f"/marts/{site.mart}", json={"schedule": "monthly"}).status_code == 200
    with psycopg.connect(site.urls["DATABASE_URL"]) as connection:
        connection.execute("UPDATE workbench_schedule SET next_at = now() WHERE key = %s", [str(site.mart)])
    site.steward.run("audit", "verify")
    wait_until(lambda: site.records("mart_built") > builds, seconds=120)  # by two, if a month has just begun


def test_ctrl_c_on_the_embedded_server_mid_turn_and_mid_job(postgres, tmp_path):
    with ExitStack() as stack:
        site = Site(stack, tmp_path, postgres.create(shop.SCRIPT), STEWARD_LEASE_SECONDS="4")
        with locked(site.source_url, "customers", "ACCESS EXCLUSIVE") as until_awaited, site.socket() as socket:
            names = {"source": "shop", "sql": "SELECT count(*) FROM customers", "format": "csv"}
            export = site.api.post("/exports", json=names).json()
            until_awaited()
            events = site.begin_turn(socket)
            site.web.send_signal(signal.SIGINT)
            assert site.web.wait(60) == 0
        site.gate.set()
        site.steward.serve()
        assert_whole(events + site.rest_of(events))
        assert site.ended(export["job"])["status"] == "done"
        assert site.records("tool_called") == 1
        assert "Traceback" not in site.steward.output()
        site.steward.run("audit", "verify")
