"""The entry points of a real installation: embedded, and as web and worker processes on PostgreSQL and Redis."""

import asyncio
import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from asgiref.sync import async_to_sync
from websockets import ConnectionClosed, InvalidStatus

from tests.support.mcp_client import call_tool, connected
from tests.support.model_server import Say, sql
from tests.support.programs import wait_until
from tests.support.shop import ENDLESS
from tests.support.sockets import open_socket, read_until, send, text_of

pytestmark = pytest.mark.slow

TOTAL = "SELECT sum(amount) AS total FROM orders"


def chat(client, message, **options):
    return client.post("/ai/agent/chat", json={"message": message}, **options)


def test_a_certified_answer_is_the_same_over_the_websocket_rest_and_history(live):
    with open_socket(live.steward, live.tokens["mina"]) as socket:
        send(socket, message="지역별 매출")
        events = read_until(socket)
    assert [(e["seq"], e["type"]) for e in events] == [(1, "accepted"), (2, "result"), (3, "text"), (4, "done")]
    turn = events[-1]["turn"]
    assert (turn["route"], turn["results"][0]["rows"]) == ("certified", [["north", 220]])
    assert live.mina.get(f"/ai/agent/threads/{turn['thread_id']}/messages").json()["results"] == [turn]
    assert chat(live.mina, "지역별 매출").json()["results"][0]["rows"] == [["north", 220]]


def test_text_streams_by_the_sentence_and_a_dropped_socket_resumes_without_loss(live):
    live.model.script(sql(TOTAL), Say("It is 220. That is", hold=(hold := threading.Event()), rest=" all."))
    with open_socket(live.steward, live.tokens["mina"]) as socket:
        send(socket, message="How much was ordered?")
        events = read_until(socket, "text")
    assert text_of(events) == "It is 220."
    hold.set()
    with open_socket(live.steward, live.tokens["mina"]) as socket:
        send(socket, type="resume", turn_id=events[0]["turn_id"], after=events[-1]["seq"])
        events += read_until(socket)
    assert [e["seq"] for e in events] == list(range(1, len(events) + 1))
    assert text_of(events) == events[-1]["turn"]["text"] == "It is 220. That is all."


def test_stop_ends_the_turn_and_the_query_in_the_source(live):
    def running():
        with psycopg.connect(live.source_url) as connection:
            active = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND datname = current_database()"
            return connection.execute(active).fetchone()[0] - 1

    live.model.script(sql(ENDLESS))
    with open_socket(live.steward, live.tokens["omar"]) as socket:
        send(socket, message="Count for ever")
        first = read_until(socket, "tool_call")[0]
        send(socket, message="Hello?", thread_id=first["thread_id"])
        assert read_until(socket)[-1]["code"] == "thread_busy"
        if live.worker:
            wait_until(running)
        send(socket, type="stop", turn_id=first["turn_id"])
        assert read_until(socket)[-1]["turn"]["status"] == "cancelled"
    if live.worker:
        wait_until(lambda: not running(), seconds=20)  # well before the statement timeout would end it


def test_one_idempotency_key_gives_one_turn_even_at_the_same_moment(live):
    key = {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: chat(live.omar, "sales", headers=key).json(), range(6)))
    assert len({answer["turn_id"] for answer in answers}) == 1
    assert {answer["status"] for answer in answers} == {"done"}
    assert chat(live.omar, "sales by region", headers=key).json()["code"] == "idempotency_key_reused"


def test_many_chats_at_once_each_get_their_own_rows(live):
    clients = [live.mina, live.omar] * 10
    with ThreadPoolExecutor(len(clients)) as pool:
        totals = list(pool.map(lambda client: chat(client, "sales").json()["results"][0]["rows"], clients))
    assert totals == [[[220]], [[1120]]] * 10


def test_another_users_thread_and_turn_do_not_exist_on_the_websocket(live):
    turn = chat(live.omar, "sales").json()
    with open_socket(live.steward, live.tokens["mina"]) as socket:
        for frame in (
            {"message": "sales", "thread_id": turn["thread_id"]},
            {"type": "resume", "turn_id": turn["turn_id"]},
            {"type": "stop", "turn_id": turn["turn_id"]},
        ):
            send(socket, **frame)
            assert [event.get("code") for event in read_until(socket)] == ["not_found"]


def test_a_bad_frame_gets_an_error_and_the_socket_stays_usable(live):
    frames = ["{", "[]", b"\x00", "{}", '{"type": []}', '{"message": "\\ud800"}', '{"type": "stop", "turn_id": "x"}']
    with open_socket(live.steward, live.tokens["omar"]) as socket:
        for frame in frames:
            socket.send(frame)
            assert read_until(socket)[-1]["code"] == "invalid"
        send(socket, message="a" * 4001)
        assert "4000" in read_until(socket)[-1]["message"]
        send(socket, message="sales")
        assert read_until(socket)[-1]["turn"]["status"] == "done"


@pytest.mark.parametrize(
    ("token", "origin"), [(None, None), (None, "own"), ("stw_wrong", None), ("omar", "https://elsewhere.example")]
)
def test_a_websocket_needs_a_login_and_our_own_origin(live, token, origin):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(
            live.steward, live.tokens.get(token, token), origin=live.steward.url if origin == "own" else origin
        ).__enter__()


def test_revoking_a_token_closes_its_open_websocket_before_anything_more_is_sent(live):
    made = live.omar.post("/tokens", json={"name": "brief"}).json()
    live.model.script(Say("One. Or", hold=(hold := threading.Event()), rest="Two."))
    with open_socket(live.steward, made["secret"]) as socket:
        send(socket, message="Count")
        read_until(socket, "text")
        assert live.omar.delete(f"/tokens/{made['id']}").status_code == 204
        hold.set()
        with pytest.raises(ConnectionClosed, match="4401"):
            socket.recv(timeout=60)
    with live.steward.client(made["secret"]) as client:
        assert client.get("/tokens").status_code == 401


def test_a_waiting_rest_call_gets_no_answer_once_its_token_is_revoked(live):
    made = live.omar.post("/tokens", json={"name": "brief"}).json()
    live.model.script(lambda request: live.omar.delete(f"/tokens/{made['id']}") and "Hello.")
    with live.steward.client(made["secret"]) as client:
        assert chat(client, "Greet me").status_code == 401


def test_awkward_values_come_out_exactly_live_in_history_and_in_csv(live):
    if live.worker:
        typed = "1.23e20::float8, 'NaN'::float8, -0.10::numeric, '\\x00ff'::bytea, TIMESTAMPTZ '2024-01-01 00:00Z'"
        cells = [1.23e20, "NaN", "-0.10", "\\x00ff", "2024-01-01T09:00:00+09:00"]
    else:
        typed, cells = "1.23e20, -0.5, x'00ff'", [1.23e20, -0.5, "\\x00ff"]
    query = f"SELECT 9007199254740993 AS n, NULL AS n, '한글', '=1+1', -5, {typed}"
    expected = json.dumps([[9007199254740993, None, "한글", "=1+1", -5, *cells]])
    live.model.script(sql(query), "Done.")
    turn = chat(live.omar, "Show awkward values").json()
    direct = live.omar.post("/query", json={"source": "shop", "sql": query}).json()
    stored = live.omar.get(f"/ai/agent/threads/{turn['thread_id']}/messages").json()["results"][0]["results"][0]
    for result in (direct, turn["results"][0], stored):
        assert json.dumps(result["rows"]) == expected
        assert [column["name"] for column in result["columns"][:2]] == ["n", "n"]
    download = live.omar.get(f"/ai/agent/results/{stored['id']}/csv", headers={"Accept": "text/csv"}).content
    assert download.startswith(b"\xef\xbb\xbfn,n,")
    assert download.decode().splitlines()[1] == ",".join(
        ["9007199254740993", "", "한글", "'=1+1", "-5", *map(str, cells)]
    )


def test_every_entry_point_gives_the_same_answer_and_the_same_audit_record(live):
    query = "SELECT name, email, id FROM customers ORDER BY name"
    by_tool = {"tool": "run_select_query", "arguments": {"sql": query}}

    def by_socket(**frame):
        with open_socket(live.steward, live.tokens["mina"]) as socket:
            send(socket, **frame)
            return read_until(socket)[-1]["turn"]["results"][0]

    live.model.script(sql(query), "Done.", sql(query), "Done.")
    answers = [
        live.mina.post("/query", json={"source": "shop", "sql": query}).json(),
        live.mina.post("/ai/agent/chat", json=by_tool).json()["results"][0],
        chat(live.mina, "Who is there?").json()["results"][0],
        chat(live.mina, "Who is there?").json()["results"][0],  # from the cache
        by_socket(**by_tool),
        by_socket(message="Who else is there?"),
    ]
    seen = {json.dumps([answer[key] for key in ("sql", "columns", "rows", "truncated")]) for answer in answers}
    assert (len(seen), answers[0]["rows"]) == (1, [["Ada", "***", 1], ["김하늘", "***", 2]])
    for mode in ("legacy", "auto"):
        told = call_tool(live.steward.url, live.tokens["mina"], **by_tool, mode=mode)
        assert list(map(json.loads, told.splitlines()[2:4])) == answers[0]["rows"]

    records = live.root.get("/audit", params={"event": "query_run", "page_size": 8}).json()["results"]
    assert [record["door"] for record in records] == ["mcp"] * 2 + ["websocket"] * 2 + ["rest"] * 4
    assert len({record["request_id"] for record in records}) == 8
    for record in records:
        assert (record["actor"], record["details"]) == (
            "mina",
            {"source": "shop", "sql": query, "tables": ["customers"], "personal": {}},
        )


def test_mcp_calls_go_on_beside_a_slow_one_which_stops_when_its_client_leaves(live):
    def slow_turn():
        (thread,) = live.omar.get("/ai/agent/threads", params={"q": "slow"}).json()["results"]
        return live.omar.get(f"/ai/agent/threads/{thread['id']}/messages").json()["results"][0]

    @async_to_sync
    async def use(slow_token):
        url = live.steward.url
        async with connected(url, slow_token) as first, connected(url, live.tokens["mina"]) as second:
            slow = asyncio.create_task(first.call_tool("run_select_query", {"sql": ENDLESS}))
            # More than the database's pool has connections.
            totals = await asyncio.gather(*(second.call_tool("run_select_query", {"sql": TOTAL}) for _ in range(18)))
            status = slow_turn()["status"]
            slow.cancel()
        return status, {total.content[0].text.splitlines()[2] for total in totals}

    token = live.omar.post("/tokens", json={"name": "slow", "mcp_only": True}).json()["secret"]
    assert use(token) == ("running", {"[220]"})
    wait_until(lambda: slow_turn()["status"] == "cancelled", seconds=20)
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(live.steward, token).__enter__()


def test_an_mcp_client_cannot_confirm_its_own_change_over_the_websocket(live):
    told = call_tool(live.steward.url, live.tokens["root"], "create_glossary_term", {"name": "a", "definition": "b"})
    (turn,) = live.root.get(f"/ai/agent/threads/{told.rpartition('=')[2]}/messages").json()["results"]
    with open_socket(live.steward, live.tokens["root"]) as socket:
        send(socket, type="confirm", action_id=turn["actions"][0]["id"], approve=True)
        assert read_until(socket)[-1]["code"] == "login_required"


def test_a_card_survives_a_restart_and_runs_once_however_many_confirm_it_together(live):
    term = {"tool": "create_glossary_term", "arguments": {"name": "once", "definition": "Only one time."}}
    decision = {"action_id": live.root.post("/ai/agent/chat", json=term).json()["actions"][0]["id"], "approve": True}
    live.web.send_signal(signal.SIGINT)
    assert live.web.wait(30) == 0
    assert "Traceback" not in live.steward.output()
    live.web = live.steward.serve()
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: live.root.post("/ai/agent/confirm", json=decision).json(), range(6)))
    assert {answer["status"] for answer in answers} == {"done"}
    assert [term["name"] for term in live.root.get("/glossary").json()["results"]] == ["once"]
    assert live.root.get("/audit", params={"event": "action_decided"}).json()["count"] == 1


def test_a_grant_revoked_during_a_turn_stops_it_and_withholds_what_it_had(live):
    user = next(user for user in live.root.get("/users").json()["results"] if user["username"] == "omar")
    live.model.script(sql(TOTAL), Say("Wait. So", hold=(hold := threading.Event()), rest=" it is 1120."))
    with open_socket(live.steward, live.tokens["omar"]) as socket:
        send(socket, message="How much is there altogether?")
        read_until(socket, "text")
        assert live.root.patch(f"/users/{user['id']}", json={"groups": []}).status_code == 200
        hold.set()
        rest = read_until(socket)
    live.root.patch(f"/users/{user['id']}", json={"groups": user["groups"]})
    assert rest[-1]["turn"]["withheld"]
    assert not re.search(
        r"\b1120\b", json.dumps([event.get("text", event.get("turn", {}).get("text")) for event in rest])
    )
    assert rest[-1]["turn"]["results"] == []


def test_a_turn_outlives_its_process_being_killed_mid_answer(live):
    live.model.script(sql(TOTAL), Say("Let me see. It", hold=(hold := threading.Event())), "It is 220.")
    with open_socket(live.steward, live.tokens["mina"]) as socket:
        send(socket, message="What do the orders come to?")
        events = read_until(socket, "text")
    doomed = live.worker or live.web
    doomed.kill()
    doomed.wait()
    hold.set()
    if live.worker:
        live.worker = live.steward.start("worker")
    else:
        live.web = live.steward.serve()
    with open_socket(live.steward, live.tokens["mina"]) as socket:
        send(socket, type="resume", turn_id=events[0]["turn_id"], after=events[-1]["seq"])
        events += read_until(socket)
    assert [e["seq"] for e in events] == list(range(1, len(events) + 1))
    assert text_of(events) == events[-1]["turn"]["text"] == "It is 220."
    assert [e["type"] for e in events].count("result") == 1
    assert len(live.model.requests) == 3


def test_the_audit_trail_verifies_after_all_of_that(live):
    assert live.steward.run("audit", "verify").returncode == 0
