"""Someone else's constants are data: only a reader who sees the tables in full gets them, or can search for them."""

import pytest
from django.urls import reverse
from django.utils import timezone

from agent.feedback.ratings import rate_turn
from agent.turns.threads import _remove_results
from catalog.errors import StewardError
from catalog.models import Source, Table
from fewshot.examples.services import propose_example
from fewshot.models import Example
from governance import curation, gateway
from governance.access.quoting import Redactor
from governance.audit.verification import verify
from governance.models import ApprovalRequest, AuditRecord, Grant
from portal.admin.base import admin_url
from portal.admin.history import entries, records_about
from tests.governance.audit.test_browsing import rows_of
from tests.support import shop
from tests.support.asking import ask, client_of, load_workspace
from tests.support.model_server import call, sql

SECRET = "SELECT id FROM customers WHERE name = 'Dana Park' AND id = 90210"


@pytest.fixture
def team(db, tmp_path):
    """`omar` sees everything. `sam` stewards the shop and has no grant, like the admin `root`."""
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    workspace["sources"][0]["stewards"] = ["sam"]
    workspace["users"].append({"name": "sam", "role": "steward"})
    return load_workspace(workspace, tmp_path)


def grant(reader, **terms):
    customers = Table.objects.get(name="customers")
    Grant.objects.create(user=reader.user, source=customers.source, table=customers, **{"reveal": ["*"]} | terms)


def trail_as_read(reader, client):
    client.force_login(reader.user)
    api = client_of(reader)
    numbers = [record["number"] for record in api.get("/api/v1/audit?actor=omar").json()["results"]]
    return "".join(
        [
            *(api.get(f"/api/v1/audit{path}").text for path in ("", f"/{numbers[0]}")),
            client.get(admin_url(AuditRecord)).text,
            client.get(admin_url(AuditRecord, "change", numbers[0])).text,
            str(rows_of(client.get(admin_url(AuditRecord, "export")))),
        ]
    )


def matches(reader, client, word):
    client.force_login(reader.user)
    listed = client.get(admin_url(AuditRecord, q=word, actor="omar")).context["cl"].result_count
    assert client_of(reader).get("/api/v1/audit", {"search": word, "actor": "omar"}).json()["count"] == listed
    return listed


@pytest.mark.parametrize(
    ("terms", "shown"),
    [
        (None, False),
        ({"rows": "region = 'north'"}, False),
        ({"hide": ["name"]}, False),
        ({"mask": {"name": "partial"}}, False),
        ({}, True),
    ],
)
def test_constants_are_shown_and_matched_only_with_the_whole_table(team, client, terms, shown):
    gateway.run_query(team.omar, "shop", SECRET)
    if terms is not None:
        grant(team.sam, **terms)
    read = trail_as_read(team.sam, client)
    assert ("Dana" in read, "= 90210" in read, "SELECT id FROM customers" in read) == (shown, shown, True)
    found = [matches(team.sam, client, word) for word in ("dana", '"Dana Park"', "90210", "customers WHERE")]
    assert found == [shown, shown, shown, 1]
    assert client_of(team.sam).get("/api/v1/audit?actor=omar").json()["results"][0]["withheld"] != shown
    assert not verify().fault


def test_an_admin_reads_no_constant_in_a_tool_call_a_refusal_or_a_saved_query(team, client, model):
    model.script(sql(SECRET), call("search_catalog", query="Dana Park"), sql("SELECT 'Dana Park"), "Nobody.")
    ask(team.omar, "who")
    with pytest.raises(StewardError):
        gateway.run_query(team.omar, "shop", "DELETE FROM customers WHERE name = 'Dana Park'")
    body = {"source": "shop", "name": "Dana Park", "sql": SECRET}
    assert client_of(team.omar).post("/api/v1/saved-queries", body, format="json").status_code == 201
    body = {"source": "shop", "name": "dp", "sql": "SELECT 1 FROM customers WHERE name = 'Dana Park"}
    assert client_of(team.omar).post("/api/v1/marts", body, format="json").status_code == 400
    assert "Dana" not in trail_as_read(team.root, client)
    assert matches(team.root, client, "Dana") == 0

    model.script(call("search_audit_log", user="omar"), call("search_audit_log", user="omar", search="Dana"), "Done.")
    everything, found = (result["rows"] for result in ask(team.root, "what did omar do")["results"])
    assert ("customers" in str(everything), "Dana" in str(everything), found) == (True, False, [])


@pytest.mark.parametrize("whole", [False, True])
def test_the_inbox_and_a_trace_withhold_the_values_that_the_sql_looks_for(team, client, model, whole):
    model.script(sql(SECRET.replace("id FROM", "idd FROM")), sql(SECRET), "Nobody.")
    turn = ask(team.omar, "is Dana Park, 90210, among the customers")["turn_id"]
    rate_turn(team.omar, turn, helpful=False, comment="Dana is there.")
    if whole:
        grant(team.sam)
    client.force_login(team.sam.user)
    for path in ("/admin/inbox/", "/api/v1/inbox", f"/traces/{turn}", f"/api/v1/ai/agent/turns/{turn}/trace"):
        text = client.get(path).text
        assert ("Dana" in text, "90210," in text, "among the customers" in text) == (whole, whole, True), path
    assert ("among" in client.get("/api/v1/inbox?q=dana").text) == whole


@pytest.mark.parametrize("whole", [False, True])
def test_a_question_stays_withheld_once_retention_has_removed_its_sql(team, client, model, whole):
    model.script(sql(SECRET), "Nobody.")
    turn = ask(team.omar, "is Dana Park among the customers")["turn_id"]
    rate_turn(team.omar, turn, helpful=False)
    assert _remove_results(team.root, timezone.now()) == 1
    if whole:
        grant(team.sam)
    client.force_login(team.sam.user)
    for path in ("/admin/inbox/", "/api/v1/inbox"):
        text = client.get(path).text
        assert ("Dana" in text, " customers" in text) == (whole, True), path
    assert ("customers" in client.get("/api/v1/inbox?q=dana").text) == whole


@pytest.mark.parametrize("whole", [False, True])
def test_history_withholds_the_constants_of_a_row_filter_from_a_steward(team, client, whole):
    customers = Table.objects.get(name="customers")
    terms = {"user": team.mina.user, "source": customers.source, "table": customers, "rows": "name = 'Dana Park'"}
    made = curation.save(team.root, Grant(**terms))
    if whole:
        Grant.objects.create(user=team.sam.user, source=customers.source, reveal=["*"])
    shown = str([entry.changes for entry in entries(team.sam, records_about(made, ()))])
    assert ("Dana" in shown, "name = " in shown) == (whole, True)


@pytest.mark.parametrize("whole", [False, True])
def test_a_proposed_example_keeps_its_values_from_a_reviewer_without_the_table(team, client, whole):
    example = Example(source=Source.objects.get(), question="Is Dana Park among the customers?", sql=SECRET)
    asked = propose_example(team.omar, example, "About Dana.")
    if whole:
        grant(team.sam)
    client.force_login(team.sam.user)
    queue = [admin_url(ApprovalRequest), admin_url(ApprovalRequest, "change", asked.pk), "/api/v1/approvals"]
    for path in [*queue, f"/api/v1/approvals/{asked.pk}", admin_url(Example), "/api/v1/examples"]:
        assert ("Dana" in client.get(path).text) == whole, path
    assert client.get(admin_url(ApprovalRequest, q="dana")).context["cl"].result_count == whole
    rejected = client_of(team.sam).post(f"/api/v1/approvals/{asked.pk}/reject", {"reason": "No."}, format="json")
    assert ("Dana" in rejected.text) == whole
    assert "Dana" not in trail_as_read(team.root, client) + client.get("/api/v1/examples").text


def test_a_reviewer_who_may_not_read_an_examples_values_cannot_run_it_by_approving(team):
    asked = propose_example(team.omar, Example(source=Source.objects.get(), question="Is she there?", sql=SECRET))
    grant(team.sam, rows="region = 'north'")
    refusal = client_of(team.sam).post(f"/api/v1/approvals/{asked.pk}/approve", {}, format="json")
    assert refusal.json()["code"] == "reviewer_lacks_grants"


@pytest.mark.parametrize("whole", [False, True])
def test_a_marts_constants_are_kept_from_a_steward_without_its_inputs(team, client, whole):
    body = {"source": "shop", "name": "picked", "sql": SECRET}
    pk = client_of(team.omar).post("/api/v1/marts", body, format="json").json()["id"]
    if whole:
        grant(team.sam)
    client.force_login(team.sam.user)
    for path in ("/api/v1/marts", f"/api/v1/marts/{pk}", reverse("mart", args=[pk]), "/api/v1/audit"):
        text = client.get(path).text
        assert ("Dana" in text, "FROM customers" in text) == (whole, True), path
    assert "Dana" in client_of(team.omar).get(f"/api/v1/marts/{pk}").text


def test_a_steward_reads_no_constant_of_a_row_filter(team):
    customers = Table.objects.get(name="customers")
    terms = {"user": team.mina.user, "source": customers.source, "table": customers, "rows": "name = 'Dana Park'"}
    curation.save(team.root, Grant(**terms))
    assert ["Dana" in client_of(each).get("/api/v1/audit").text for each in (team.sam, team.root)] == [False, True]


def test_a_reader_keeps_their_own_constants(team):
    grant(team.sam, rows="region = 'north'")
    gateway.run_query(team.sam, "shop", SECRET)
    [record] = client_of(team.sam).get("/api/v1/audit", {"search": "Dana"}).json()["results"]
    assert (record["details"]["sql"], record["withheld"]) == (SECRET, False)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (SECRET + " LIMIT 5", "SELECT id FROM customers WHERE name = '…' AND id = … LIMIT 5"),
        (
            'SELECT 1 AS dana FROM customers c WHERE c."name" = "Dana"',
            'SELECT … AS … FROM customers c WHERE c."name" = …',
        ),
        ("SELECT id FROM customers -- Dana", "SELECT id FROM customers"),
        ("SELECT id FROM customers WHERE name = 'it''s left", "SELECT id FROM customers WHERE name = …"),
        ("SELECT id FROM customers JOIN orders ON amount = 7", "SELECT id FROM customers JOIN orders ON amount = …"),
        ("SELECT id FROM dropped WHERE id = 7", "SELECT id FROM … WHERE id = …"),
    ],
)
def test_only_the_language_and_the_catalogs_names_are_kept(team, written, shown):
    grant(team.sam, hide=[] if "JOIN" in written or "dropped" in written else ["audit_note"])
    reader = Redactor(team.sam)
    assert reader.sql(written, reader.source("shop")) == shown
