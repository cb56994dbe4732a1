"""The glossary and the queue through REST, the pages, the admin site and the tools."""

import pytest
from django.test import Client

from agent.tool_registry import TOOLS, ToolContext
from agent.tools.plans import create_connector, delete_data
from catalog.errors import Invalid
from catalog.fields import Level
from catalog.models import Column, Term
from governance import approvals
from governance.access.effective import access_of
from governance.approvals import glossary
from governance.approvals.access_requests import request_access
from governance.models import ApprovalRequest
from portal.admin.base import admin_url
from tests.support.asking import command, confirm

NEW = {"name": "churn", "definition": "Customers who left."}
JSON = "application/json"


def visitor(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def test_rest_lists_visible_terms_and_turns_a_users_writes_into_requests(people):
    mina, sam = visitor(people.mina), visitor(people.sam)
    listed = mina.get("/api/v1/glossary").json()["results"]
    assert [(t["name"], t["source"]) for t in listed] == [
        ("big order", "shop"),
        ("fiscal year", None),
        ("shop talk", "shop"),
    ]
    assert mina.get("/api/v1/glossary", {"search": "회계"}).json()["count"] == 1
    hidden = Term.objects.get(name="marker table").pk
    assert mina.get(f"/api/v1/glossary/{hidden}").json() == mina.get("/api/v1/glossary/999").json()

    url = f"/api/v1/glossary/{listed[0]['id']}"
    assert mina.put(url, listed[0] | {"owner": "Sales", "reason": "Ours."}, JSON).status_code == 202
    assert mina.post("/api/v1/glossary", NEW, JSON).status_code == mina.delete(url).status_code == 202
    first = f"/api/v1/approvals/{ApprovalRequest.objects.last().pk}"
    assert [client.get(first).json()["before"] for client in (mina, sam)] == [None, {"owner": ""}]
    assert visitor(people.omar).get(first).status_code == mina.post(f"{first}/approve", {}, JSON).status_code == 404
    assert sam.post(f"{first}/reject", {}, JSON).status_code == 400
    assert [sam.post(f"{first}/approve", {}, JSON).status_code for _ in range(2)] == [200, 409]
    assert mina.get(url).json()["owner"] == "Sales"
    assert sam.get("/api/v1/approvals", {"status": "pending"}).json()["count"] == 2
    assert sam.post("/api/v1/glossary", NEW, JSON).status_code == 201
    assert sam.patch(url, {"level": "public"}, JSON).json()["level"] == "public"
    assert sam.delete(url).status_code == 204


def test_an_access_request_reads_the_same_whether_or_not_the_table_exists(people):
    mina = visitor(people.mina)

    def told(table):
        made = mina.post("/api/v1/approvals", {"source": "shop", "table": table, "reason": "Why not."}, JSON)
        shown = mina.get(f"/api/v1/approvals/{made.json()['id']}").json() | {"id": 0, "created_at": 0}
        return made.status_code, str(shown).replace(table, "?")

    assert told("marker_payroll") == told("no_such_table")
    assert "marker_salary" not in mina.get("/requests").text


def test_a_user_requests_access_on_the_page_withdraws_and_reads_the_outcome(people):
    mina, asked = visitor(people.mina), {"source": "shop", "table": "<b>x</b>", "reason": "A report."}
    assert "Access to shop.&lt;b&gt;x" in mina.post("/requests", asked, follow=True).text
    assert "asked for this already" in mina.post("/requests", asked).text
    assert ">1</span>" in visitor(people.root).get("/requests").text
    assert "was withdrawn" in mina.post(f"/requests/{ApprovalRequest.objects.get().pk}/withdraw", follow=True).text
    mina.post("/requests", asked)
    approvals.reject(people.root, ApprovalRequest.objects.first().pk, "Ask your lead first.")
    assert "Ask your lead first." in mina.get("/requests").text


def test_an_admin_approves_with_restrictions_on_the_requests_page(people):
    asked = request_access(people.mina, "shop", "customers", "All regions.", 30)
    root, url = visitor(people.root), admin_url(ApprovalRequest, "change", asked.pk)
    assert "outside their row filter" in root.get(url).text
    assert visitor(people.sam).post(url, {"verdict": "reject", "reason": "No."}).status_code == 302
    columns = {
        f"columns-{column.pk}": {"audit_note": "hidden", "email": "partial"}.get(column.name, "shown")
        for column in Column.objects.filter(table__name="customers")
    }
    form = {"source": "shop", "table": "customers", "verdict": "approve", **columns}
    assert "confirm lifting them" in root.post(url, form).text
    assert root.post(url, form | {"lift_limits": "on"}).status_code == 302
    grant = people.mina.user.grants.get()
    assert (grant.hide, grant.mask, grant.expires_at) == (["audit_note"], {"email": "partial"}, None)
    assert f"/grant/{grant.pk}/change/" in root.get(url).text


def test_a_bulk_decision_leaves_pending_what_cannot_be_approved(people):
    asked = [glossary.create_term(people.mina, NEW), request_access(people.mina, "shop", "orders", "All regions.")]
    root, url = visitor(people.root), admin_url(ApprovalRequest)
    form = {"action": "decide_selected", "_selected_action": [each.pk for each in asked]}

    def statuses(**more):
        root.post(url, form | more)
        return list(ApprovalRequest.objects.order_by("pk").values_list("status", flat=True))

    assert statuses() == statuses(verdict="reject") == ["pending", "pending"]
    assert statuses(verdict="approve") == ["approved", "pending"]
    assert statuses(verdict="reject", reason="Too wide.") == ["approved", "rejected"]


def test_the_admin_form_saves_a_term_and_shows_a_fault_on_its_field(people):
    sam = visitor(people.sam)
    shop = Term.objects.get(name="shop talk").source_id
    form = NEW | {"source": shop, "tables": "orders", "condition": "nope = 1", "state": "approved", "level": 1}
    assert list(sam.post(admin_url(Term, "add"), form).context["adminform"].form.errors) == ["condition"]
    sam.post(admin_url(Term, "add"), form | {"condition": "amount = 0", "synonyms": "이탈, attrition"})
    assert Term.objects.get(name="churn").synonyms == ["이탈", "attrition"]


def test_the_tools_act_at_once_for_a_steward_and_queue_for_anyone_else(people):
    def run(actor, tool, **arguments):
        return confirm(actor, command(actor, tool, **arguments))["text"]

    assert "was added" in run(people.sam, "create_glossary_term", **NEW)
    assert "waiting for review" in run(people.mina, "update_glossary_term", name="Churn", new_name="attrition")
    assert "waiting for review" in run(people.mina, "delete_glossary_term", name="churn")
    assert "waiting for review" in run(people.mina, "request_access", source="x", table="y", reason="z", days=3)
    assert "was deleted" in run(people.sam, "delete_glossary_term", name="churn")
    assert [each.kind for each in approvals.mine(people.mina)] == ["access", "term_delete", "term_update"]


def test_a_plan_links_to_a_page_that_the_asker_can_open_and_takes_no_url(people):
    for actor in (people.mina, people.sam, people.root):
        context, client = ToolContext(actor, access_of(actor)), visitor(actor)
        for plan in (create_connector(context, "crm", "postgresql"), delete_data(context, "shop", "orders")):
            assert client.get(plan.link).status_code == 200
    with pytest.raises(Invalid):
        TOOLS["create_connector"].validate({"name": "postgresql://reader:secret@db/crm"})


def test_the_queue_shows_states_and_levels_by_their_labels(people):
    pk = Term.objects.get(name="shop talk").pk
    asked = glossary.update_term(people.mina, pk, {"state": "retired", "level": Level.PUBLIC})
    changes = visitor(people.sam).get(admin_url(ApprovalRequest, "change", asked.pk)).context["changes"]
    assert [change[1:] for change in changes] == [("Approved", "Retired"), ("Internal", "Public")]
