"""The MCP server, in this process, with the test's own thread as the worker."""

import json
import re
from datetime import timedelta
from types import SimpleNamespace

import httpx2
import jsonschema
import pytest
from asgiref.sync import async_to_sync
from django.db import OperationalError
from django.utils import timezone
from mcp import types

from agent import mcp as calling
from agent.models import Action, McpCall, McpClient, Thread, Turn
from agent.runner import run_turn
from agent.tool_registry import TOOLS, listed_tools
from catalog.fields import Level
from catalog.models import Column, Metric, Table
from governance.access.effective import access_of
from governance.actors import Actor
from governance.identity.api_tokens import create_token
from governance.models import ApiToken, AuditRecord, Grant
from portal.asgi import application
from portal.mcp.protocol import _declared
from tests.agent.prompts.test_personal_data import PLACEHOLDER, change
from tests.governance.workbench.quality.conftest import add_rule, check, promote
from tests.support.asking import client_of
from tests.support.mcp_client import connected

SITE = "http://localhost:8000"
TERM = {"name": "churn", "definition": "Customers who left."}


@pytest.fixture(autouse=True)
def worker(monkeypatch):
    start = calling.start_call

    def start_and_run(*arguments):
        run_turn(turn_id := start(*arguments), 0)
        return turn_id

    monkeypatch.setattr(calling, "start_call", start_and_run)


def token_of(actor, name="laptop"):
    return create_token(actor, actor.user, name, mcp_only=True)[1]


@async_to_sync
async def post(token, method="tools/list", params=None, site=SITE, **headers):
    headers |= {"Accept": "application/json, text/event-stream"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}})
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(application)) as http:
        return await http.post(f"{site}/mcp", content=body, headers=headers | {"Content-Type": "application/json"})


def call(token, tool, **arguments):
    result = post(token, "tools/call", {"name": tool, "arguments": arguments}).json()["result"]
    return SimpleNamespace(text=result["content"][0]["text"], failed=result["isError"])


def query(token, sql):
    return call(token, "run_select_query", sql=sql)


def recorded(event):
    return [(each.door, json.loads(each.details)) for each in AuditRecord.objects.filter(event=event).reverse()]


@pytest.mark.parametrize(("mode", "protocol"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_old_and_new_clients_get_their_users_tools_and_show_on_the_admin_page(shop, client, mode, protocol):
    @async_to_sync
    async def use(token):
        info = types.Implementation(name="<b>Desk</b>", version="1.2")
        transport = httpx2.ASGITransport(application)
        async with connected(SITE, token, transport=transport, mode=mode, client_info=info) as mcp:
            await mcp.call_tool("run_select_query", {"sql": "SELECT * FROM marker_payroll"})
            return (await mcp.list_tools()).tools, await mcp.call_tool("get_tables", {})

    tools, tables = use(token_of(shop.mina))
    assert [tool.name for tool in tools] == [tool.name for tool in listed_tools(shop.mina)]
    assert {"show_prompt", "create_connector", "list_incidents"}.isdisjoint(tool.name for tool in tools)
    assert re.findall(r'"table":"(\w+)"', tables.content[0].text) == ["customers", "orders"]
    assert list(McpClient.objects.values_list("version", "protocol")) == [("1.2", protocol)]
    assert [row[:3] for row in calling.count_calls(shop.root, "user__username")] == [("mina", 2, 1)]
    client.force_login(shop.root.user)
    page = client.get("/admin/mcp/").text
    assert "&lt;b&gt;Desk&lt;/b&gt;" in page
    assert "http://testserver/mcp" in page


def test_annotations_follow_what_a_tool_can_do(shop):
    lists = (post(token_of(each)).json()["result"]["tools"] for each in (shop.root, shop.mina))
    hints = {tool["name"]: tool["annotations"] for tools in lists for tool in tools}
    destructive = {name for name, each in hints.items() if each["destructiveHint"]}
    adding = {name for name, each in hints.items() if not each["readOnlyHint"]} - destructive
    assert destructive >= {"update_glossary_term", "delete_glossary_term", "scan_pii"}
    assert adding >= {"create_glossary_term", "request_access", "save_query", "create_data_mart", "run_quality_checks"}
    assert {"run_select_query", "delete_data", "run_pipeline"}.isdisjoint(destructive | adding)
    assert not any(each["openWorldHint"] for each in hints.values())


def test_the_portals_tools_are_there_in_their_tiers():
    reading = """search_glossary list_analytic_paths list_metrics explain_query explain_change get_lineage
        get_schema_changes get_quality_scores get_pii_columns get_access_policies search_audit_log list_approvals
        get_cost_summary get_retention_policies get_compliance_report list_marts list_pipelines get_pipeline_runs
        list_saved_queries"""
    tiers = {1: reading, 2: "create_data_mart save_query run_quality_checks", 3: "run_pipeline"}
    for tier, names in tiers.items():
        assert {TOOLS[name].tier for name in names.split()} == {tier}
    assert len(TOOLS) >= 44


def test_entry_needs_a_token_and_our_own_host_and_origin(shop, settings):
    settings.STEWARD_URL, settings.CSRF_TRUSTED_ORIGINS = "https://steward.test", ["https://steward.test"]
    settings.ALLOWED_HOSTS = ["localhost", "steward.test"]
    token = token_of(shop.mina)
    assert post(None).headers["WWW-Authenticate"] == "Bearer"
    answers = [post("stw_wrong"), post(token, Origin="https://elsewhere.test"), post(token, site="http://other.test")]
    assert [answer.status_code for answer in answers] == [401, 403, 421]
    assert [(door, details["code"]) for door, details in recorded("entry_refused")] == [
        ("mcp", "bad_token"),
        ("mcp", "bad_origin"),
        ("mcp", "bad_host"),
    ]
    assert post(token, site="http://steward.test", Origin="https://steward.test").status_code == 200
    assert json.loads(call(token, "delete_data").text)["link"] == "https://steward.test/ai/chat"


def test_bad_calls_are_refused_on_record_and_the_rate_limit_holds(shop, settings):
    token = token_of(shop.mina)
    for name in ("show_prompt", "no\0such"):
        assert post(token, "tools/call", {"name": name}).json()["error"]["code"] == types.INVALID_PARAMS
    for arguments in ({}, {"sql": "SELECT 1", "user": "omar"}, {"sql": float("nan")}):
        assert call(token, "run_select_query", **arguments).text.startswith("Error (invalid_arguments)")
    settings.STEWARD_RATE_LIMIT = 2
    assert [query(token, "SELECT 1").failed for _ in range(3)] == [False, False, True]
    codes = ["unknown_tool"] * 2 + ["invalid_arguments"] * 3 + ["rate_limited"]
    assert [(door, details["code"]) for door, details in recorded("request_refused")] == [("mcp", c) for c in codes]
    assert [door for door, _details in recorded("tool_called")] == ["mcp", "mcp"]


def test_personal_values_are_placeholders_that_work_for_the_same_token_under_the_same_policy(shop):
    change(Column, "name", personal=Column.Personal.CONFIRMED)
    token = token_of(shop.omar)
    text = query(token, "SELECT name, email FROM customers WHERE id = 2").text
    assert not re.search("김하늘|sky@", text)
    by_name = f"SELECT id, name FROM customers WHERE name = '{(name := PLACEHOLDER.findall(text)[0])}'"
    assert f'[2,"{name}"]' in query(token, by_name).text
    assert "unknown_placeholder" in query(token_of(shop.omar), by_name).text
    thread = re.search(r"/ai/chat\?thread=(\S+)", text)[1]
    turns = client_of(shop.omar).get(f"/api/v1/ai/agent/threads/{thread}/messages").json()["results"]
    assert sorted(turn["results"][0]["rows"][0][1] for turn in turns) == ["sky@example.com", "김하늘"]

    change(Table, "customers", level=Level.PUBLIC)
    assert "unknown_placeholder" in query(token, by_name).text


def test_values_above_the_ceiling_and_errors_that_quote_them_are_withheld(shop, settings):
    shop.omar.user.clearance = Level.RESTRICTED
    shop.omar.user.save()
    change(Table, "marker_payroll", level=Level.CONFIDENTIAL)
    token = token_of(shop.omar)

    def told():
        table = query(token, "SELECT 'pay:' || marker_salary AS pay FROM marker_payroll")
        error = query(token, "SELECT json_extract('{}', 'pay:' || marker_salary) FROM marker_payroll")
        return ["pay:5000" in table.text, error.failed and "pay:5000" in error.text]

    assert told() == [False, False]
    count, header, link = query(token, "SELECT marker_salary FROM marker_payroll").text.splitlines()
    assert (count.startswith("Row count: 1,"), header) == (True, '["marker_salary"]')
    turns = client_of(shop.omar).get(f"/api/v1/ai/agent/threads/{link.partition('thread=')[2]}/messages").json()
    assert [[5000]] in [result["rows"] for turn in turns["results"] for result in turn["results"]]
    settings.STEWARD_MCP_CEILING = "confidential"
    assert told() == [True, True]
    settings.STEWARD_SEND_VALUES = False
    assert told() == [False, False]


def test_a_client_is_told_that_it_sees_only_some_rows(shop):
    text = query(token_of(shop.mina), "SELECT sum(amount) FROM orders").text
    assert "\n[220]\nCaveat: You see only some rows of orders" in text


def test_a_client_is_told_that_its_join_repeats_the_rows_that_it_sums(shop):
    repeating = "SELECT sum(a.amount) FROM orders a JOIN orders b ON b.customer_id = a.customer_id"
    assert "can repeat rows of orders" in str(query(token_of(shop.omar), repeating))


def test_a_client_is_told_of_a_failing_table_and_of_a_list_that_was_cut_short(shop, monkeypatch):
    add_rule(promote(shop.omar), "orders.amount", "range", maximum="777")
    check(shop.omar)
    token = token_of(shop.omar)
    assert "\nCaveat: orders failed its latest data quality check" in call(token, "query_metric", metric="sales").text
    monkeypatch.setattr("governance.workbench.lineage.graph.MAX_EDGES", 0)
    assert "\nCaveat: There is more than can be shown." in call(token, "get_lineage", table="orders").text


def test_an_api_token_opens_it_too_and_calls_are_kept_only_while_they_are_counted(shop):
    token = create_token(Actor.operator(), shop.mina.user, "command line")[1]
    assert '"user":"mina"' in call(token, "whoami").text
    McpCall.objects.update(at=timezone.now() - timedelta(calling.DAYS, seconds=1))
    call(token, "get_tables")
    call(token, "get_catalogs")
    assert [each.tool for each in McpCall.objects.order_by("pk")] == ["get_tables", "get_catalogs"]


@pytest.mark.parametrize(("fault", "data"), [(OperationalError, {"code": "database_down"}), (KeyError, None)])
def test_stewards_own_fault_is_told_without_its_words(shop, monkeypatch, fault, data):
    def fail(*arguments):
        raise fault("at db.internal")

    token, client = token_of(shop.mina), {"name": "old", "version": "1"}
    for broken, method, params in [
        ("agent.mcp.start_call", "tools/call", {"name": "whoami"}),
        ("portal.mcp.protocol.listed_tools", "tools/list", {}),
        (
            "agent.mcp.note_client",
            "initialize",
            {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client},
        ),
    ]:
        monkeypatch.setattr(broken, fail)
        answer = post(token, method, params)
        error = answer.json()["error"]
        assert (error["code"], error.get("data"), "db.internal" in answer.text) == (types.INTERNAL_ERROR, data, False)


def test_a_result_is_withheld_if_the_grant_goes_before_it_is_sent(shop, monkeypatch):
    read = calling.read_reply
    monkeypatch.setattr(calling, "read_reply", lambda *arguments: (Grant.objects.all().delete(), read(*arguments))[1])
    assert query(token_of(shop.omar), "SELECT amount FROM orders").text.startswith("Error (access_changed)")


def test_a_change_waits_for_a_login_and_no_token_can_confirm_it(shop, client):
    token = token_of(shop.root)
    reply = call(token, "create_glossary_term", **TERM)
    call(token, "whoami")
    card = Action.objects.get(status=Action.Status.PENDING)
    assert (reply.failed, card.arguments) == (False, TERM)
    assert reply.text.endswith(link := f"{SITE}/ai/chat?thread={card.turn.thread_id}")

    decision = {"action_id": str(card.pk), "approve": True}
    refused = client_of(shop.root).post("/api/v1/ai/agent/confirm", decision, format="json")
    assert (refused.status_code, refused.json()["code"], access_of(shop.root).terms) == (403, "login_required", ())

    client.force_login(shop.root.user)
    assert client.get(link).status_code == 200
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("portal.api.chat.WAIT_SECONDS", 0)
        assert client.post("/api/v1/ai/agent/confirm", decision, "application/json").status_code == 202
    run_turn(card.turn_id, card.turn.attempt)
    assert Turn.objects.get(pk=card.turn_id).status == "done"
    assert [term["name"] for term in client.get("/api/v1/glossary").json()["results"]] == ["churn"]


def test_the_account_page_makes_a_token_that_opens_nothing_but_mcp(shop, client):
    client.force_login(shop.omar.user)
    assert "Bearer YOUR_TOKEN" in client.get("/account").text
    token = re.search(r"Bearer (stw_[\w-]+)", client.post("/account", {"form": "mcp", "name": "Desk"}).text)[1]
    assert [call(token, "whoami").failed for _ in range(3)] == [False] * 3
    assert list(Thread.objects.values_list("title", flat=True)) == ["MCP: Desk"]
    client.logout()
    refused = client.get("/api/v1/ai/agent/threads", headers={"Authorization": f"Bearer {token}"})
    assert (refused.status_code, refused.json()["code"]) == (401, "mcp_only")
    ApiToken.objects.all().delete()
    assert post(token).status_code == 401


def test_a_token_keeps_only_its_latest_client_names(shop):
    token, _secret = create_token(shop.mina, shop.mina.user, "laptop")
    for number in range(calling.CLIENTS_PER_TOKEN + 2):
        calling.note_client(token, f"{number}\0{'x' * 200}", "1", "2025-11-25")
    assert McpClient.objects.count() == calling.CLIENTS_PER_TOKEN


def test_the_declared_schema_takes_one_metric_or_several():
    validator = jsonschema.Draft202012Validator(_declared(TOOLS["query_metric"]).input_schema)
    assert [validator.is_valid({"metric": each}) for each in ("sales", ["sales", "orders"], 5)] == [True, True, False]


def test_a_client_is_told_where_the_data_ends_only_if_it_may_see_values(shop, settings):
    orders = Table.objects.get(name="orders")
    day = orders.columns.get(name="ordered_on")
    Metric.objects.create(name="tickets", table=orders, aggregate="COUNT(*)", date_column=day)
    token, arguments = token_of(shop.omar), {"metric": "tickets", "period": "last year"}
    assert "The data ends on" in call(token, "query_metric", **arguments).text
    settings.STEWARD_SEND_VALUES = False
    assert "The data ends on" not in call(token, "query_metric", **arguments).text
