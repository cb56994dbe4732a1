import pytest
from django.db import connection

from catalog.errors import Invalid, StewardError
from catalog.models import Column, Revision, Source, Table
from fewshot.examples import services as examples
from fewshot.examples.retrieval import nearest_examples
from fewshot.models import Example
from governance import approvals, gateway
from governance.access.effective import access_of
from governance.models import ApprovalRequest, AuditRecord
from portal.admin.base import admin_url
from tests.fewshot.examples.conftest import AVERAGE
from tests.support.asking import apply_workspace, client_of, command, confirm

LARGEST = {"question": "Which order is the largest?", "sql": "SELECT id FROM orders ORDER BY amount DESC LIMIT 1"}


def found(actor, question):
    return [match.question for match in nearest_examples(access_of(actor), question)]


def pending():
    return ApprovalRequest.objects.get(status="pending")


def propose(actor, **values):
    return examples.save_example(actor, Example(source=Source.objects.get(name="shop"), **values))


def test_an_example_is_retrieved_only_between_its_approval_and_an_edit_or_retirement(team):
    rest, question = client_of(team.sana), LARGEST["question"]
    body = LARGEST | {"source": Source.objects.get(name="shop").pk, "state": "approved"}
    made = rest.post("/api/v1/examples", body, format="json").json()
    url, revisions = f"/api/v1/examples/{made['id']}", [Revision.current()]

    def now():
        revisions.append(Revision.current())
        shown = rest.get(url).json()
        return shown["state"], shown["state_by"], shown["state_reason"], found(team.omar, question)

    assert now() == ("draft", "sana", "", [])
    approvals.approve(team.theo, pending().pk, "Checked.")
    assert now() == ("approved", "theo", "Checked.", [question])
    rest.patch(url, {"note": "Ties go to any."}, format="json")
    assert now() == ("draft", "sana", "Edited.", [])
    approvals.approve(team.theo, pending().pk)
    assert rest.post(f"{url}/retire", {}, format="json").json()["code"] == "reason_required"
    rest.post(f"{url}/retire", {"reason": "Outdated."}, format="json")
    assert now() == ("retired", "sana", "Outdated.", [])
    assert len(set(revisions)) == 4
    assert rest.post(f"{url}/submit", {}, format="json").status_code == 202
    assert client_of(team.omar).get(url).status_code == 403


def test_approval_needs_another_person_under_whose_grants_the_sql_runs(team):
    def refusal(reviewer):
        with pytest.raises(StewardError) as raised:
            approvals.approve(reviewer, pending().pk)
        return raised.value.code

    example = propose(team.theo, question="Notes?", sql="SELECT audit_note FROM customers")
    assert [refusal(each) for each in (team.theo, team.sana, team.root)] == [
        "own_request",
        *["reviewer_lacks_grants"] * 2,
    ]
    example.sql = "SELECT abs(id, amount) FROM orders"
    examples.save_example(team.theo, example)
    assert refusal(team.sana) == "query_error"
    assert list(ApprovalRequest.objects.values_list("status", flat=True)) == ["pending", "withdrawn"]
    assert Example.objects.get(pk=example.pk).state == "draft"


def test_an_edit_while_the_sql_is_tried_is_not_approved_and_no_transaction_spans_the_trial(team, monkeypatch):
    example, depth = propose(team.sana, **LARGEST), len(connection.atomic_blocks)

    def run_query(*arguments):
        assert len(connection.atomic_blocks) == depth
        example.sql = "SELECT 1 FROM orders"
        examples.save_example(team.sana, example)

    monkeypatch.setattr(gateway, "run_query", run_query)
    with pytest.raises(StewardError, match="closed already"):
        approvals.approve(team.theo, pending().pk)
    assert Example.objects.get(pk=example.pk).state == "draft"


def test_a_file_approves_what_passes_the_guard_and_revives_nothing(team, tmp_path):
    for sql in ("DELETE FROM orders", "SELECT nope FROM orders", "SELECT 1 FROM nope", "SELECT 1"):
        with pytest.raises(Invalid, match=r"^examples\[0\]\.sql: "):
            apply_workspace({"examples": [AVERAGE | {"sql": sql}]}, tmp_path)
    example, records = Example.objects.get(), AuditRecord.objects.count()
    assert (example.state, example.state_by) == ("approved", "(operator)")
    apply_workspace({"examples": [AVERAGE]}, tmp_path)
    assert AuditRecord.objects.count() == records
    examples.retire_example(team.sana, example.pk, "Wrong.")
    apply_workspace({"examples": [AVERAGE | {"note": "Other."}]}, tmp_path)
    assert Example.objects.get().state == "retired"


def test_store_example_makes_a_draft_once_confirmed_and_only_for_a_steward(team):
    assert command(team.sana, "search_examples", question="average order amount")["results"][0]["rows"][0][1] == 1
    waiting = command(team.sana, "store_example", **LARGEST)
    assert Example.objects.count() == 1
    assert confirm(team.sana, waiting)["status"] == "done"
    assert (Example.objects.first().state, pending().after["sql"]) == ("draft", LARGEST["sql"])
    with pytest.raises(StewardError, match="No tool named"):
        command(team.omar, "store_example", **LARGEST)


def test_admin_edits_retires_and_follows_the_catalog(team, client):
    example = Example.objects.get()
    client.force_login(team.sana.user)
    page, form = admin_url(Example, "change", example.pk), AVERAGE | {"source": example.source_id, "portable": "on"}
    client.post(page, form)
    assert Example.objects.get().state == "approved"
    assert "There is no column nope" in client.post(page, form | {"sql": "SELECT nope FROM orders"}).text
    assert "In review" in client.post(page, form | {"note": ""}, follow=True).text
    client.post(admin_url(Example, "retire", example.pk), {"reason": "Wrong."})
    assert admin_url(Example, "retire", example.pk) not in client.get(admin_url(Example, "change", example.pk)).text
    assert (Example.objects.get().state, ApprovalRequest.objects.get().status) == ("retired", "withdrawn")
    Table.objects.filter(name="orders").update(level=3)
    Revision.bump()
    assert "average order" not in client.get(admin_url(Example)).text


def test_the_threshold_is_an_admins_and_a_lost_column_closes_an_example(team):
    def set_threshold(actor, value):
        return client_of(actor).put("/api/v1/example-settings", {"threshold": value}, format="json").status_code

    assert found(team.omar, "average order amount in 2024") == [AVERAGE["question"]]
    assert found(team.omar, "order count by region") == []
    assert [set_threshold(*each) for each in ((team.sana, 0.3), (team.root, 2), (team.root, 0.3))] == [403, 400, 200]
    assert found(team.omar, "order count by region") == [AVERAGE["question"]]
    Column.objects.filter(name="amount").update(present=False)
    Revision.bump()
    assert found(team.omar, AVERAGE["question"]) == []
