import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agent.models import DraftRun, ModelUse
from agent.onboarding import drafting
from agent.onboarding.drafting import runs, writing
from catalog.errors import Refused
from catalog.fields import Level
from catalog.models import Column, Source, Table
from governance import approvals
from governance.access.effective import access_of
from governance.models import ApprovalRequest
from governance.workbench import jobs
from governance.workbench.models import jobs as models_jobs
from tests.support.asking import client_of
from tests.support.model_server import Fail, call


@pytest.fixture
def workspace(workspace):
    return workspace | {"glossary": [{"name": "fiscal year", "definition": "It starts in March."}]}


@pytest.fixture
def work(monkeypatch, django_capture_on_commit_callbacks):
    """Does something, and then the tasks that it leads to, each delivered twice."""
    queue = []
    monkeypatch.setattr(jobs, "enqueue", lambda task, *arguments: queue.extend([arguments] * 2))

    def work(start):
        with django_capture_on_commit_callbacks(execute=True):
            start()
        while queue:
            with django_capture_on_commit_callbacks(execute=True):
                jobs.run_job(*queue.pop(0))
        return DraftRun.objects.first()

    return work


@pytest.fixture
def press(people, work):
    return lambda: work(lambda: [drafting.start_drafting(people.sam, Source.objects.get(name="shop")) for _ in "12"])


def asked(request):
    return [item["name"] for item in json.loads(request["messages"][-1]["content"])["draft"]]


def everything(request):
    drafts = [{"name": n, "description": f"About {n}.", "synonyms": [f"{n} word", f"{n} 말"]} for n in asked(request)]
    return call("submit_drafts", drafts=drafts)


def test_drafts_take_effect_only_when_a_second_person_approves_and_are_made_once(people, model, press):
    model.fallback = everything
    run = press()
    assert (run.status, run.requests, len(model.requests), ModelUse.objects.count()) == ("done", 3, 3, 3)
    assert not models_jobs.Job.objects.exists()
    assert press().tables == 0
    assert not Column.objects.exclude(description="").exists()

    request = ApprovalRequest.objects.get(subject="customers")
    with pytest.raises(Refused):
        approvals.approve(people.sam, request.pk)
    Column.objects.filter(name="name").update(description="By hand.")
    assert "customers.name" in approvals.review(people.root, request).warnings[1]
    approvals.approve(people.root, request.pk)
    assert Table.objects.get(name="customers").description == "About customers."
    terms = {term.name: term for term in access_of(people.mina).terms}
    assert terms["customers word"].tables == ("customers",)
    term = terms["customers.name word"]
    assert (term.synonyms, term.columns, term.definition) == (("customers.name 말",), ("customers.name",), "By hand.")
    assert not {"customers.audit_note word", "customers.region word"} & terms.keys()  # hidden, and a dimension
    assert (press().tables, len(model.requests)) == (0, 3)


def test_the_model_gets_no_rows_no_personal_values_and_nothing_above_its_ceiling(people, model, press):
    Table.objects.filter(name="marker_payroll").update(level=Level.CONFIDENTIAL)
    Column.objects.filter(name="audit_note").update(level=Level.CONFIDENTIAL)
    Column.objects.filter(name="email").update(comment="Such as ada@example.com", type="ENUM('marker')")
    model.fallback = everything
    assert press().requests == 2
    assert "Such as" in model.seen()
    assert not any(word in model.seen().lower() for word in ("marker", "audit_note", "ada@", "north"))
    assert "customers.email" not in ApprovalRequest.objects.get(subject="customers").after["descriptions"]


def test_model_output_is_checked_and_shown_as_text(people, model, press, client):
    words = ["Fiscal Year", "buyer", "BUYER", "x" * 51, 7, "ada@example.com", "구매\0자\u202e"]
    drafts = [
        {"name": "customers", "description": "<b>bold</b>\n" + "long " * 200, "synonyms": words},
        {"name": "customers.name", "description": ["no text"], "synonyms": ["undefined"]},
        {"name": "customers.invented", "description": "None such.", "synonyms": []},
        {"name": "orders", "description": "Not asked.", "synonyms": []},
        "no entry",
    ]
    model.script(call("submit_drafts", drafts=drafts), "I would rather not.", everything)
    run = press()
    assert (run.status, run.requests, run.unusable) == ("done", 2, 1)
    request = ApprovalRequest.objects.get(subject="customers")
    assert {name: len(text) for name, text in request.after["descriptions"].items()} == {"customers": 300}
    assert request.after["synonyms"] == {"customers": ["buyer", "구매자"]}
    client.force_login(people.root.user)
    page = client.get(f"/admin/governance/approvalrequest/{request.pk}/change/").text
    assert all(part in page for part in ("&lt;b&gt;bold", "openai:scripted", "Before", "Description: customers"))


def test_a_failure_midway_is_told_and_the_next_run_does_the_rest(people, model, work, client, monkeypatch):
    monkeypatch.setattr(writing, "MOST_AT_ONCE", 4)
    page = f"/admin/catalog/source/{Source.objects.get(name='shop').pk}"
    client.force_login(people.sam.user)
    model.script(everything, everything, Fail(400))
    work(lambda: client.post(f"{page}/draft/"))
    shown = client.get(f"{page}/change/").text
    assert all(part in shown for part in ("Draft descriptions", "Stopped after 1 of 3 tables", "an error (400)"))
    assert f"{page}/sync/" not in shown
    model.fallback = everything
    assert work(lambda: client.post(f"{page}/draft/")).status == "done"
    names = [name for request in ApprovalRequest.objects.all() for name in request.after["descriptions"]]
    assert len(names) == len(set(names)) == 14


def test_a_lost_step_is_resumed_and_the_budget_stops_a_run(people, model, work, settings):
    settings.STEWARD_DAILY_TOKENS, model.fallback = 1, everything
    drafting.start_drafting(people.sam, Source.objects.get(name="shop"))
    models_jobs.Job.objects.update(status="running", attempt=1, lease_until=timezone.now() - timedelta(seconds=1))
    run = work(jobs.sweep)
    assert (run.status, run.error_code, run.requests, len(model.requests)) == ("failed", "token_budget", 1, 1)


def test_a_step_that_is_taken_over_during_its_model_call_makes_no_request(people, model, press, monkeypatch):
    model.fallback, write = everything, runs.write_drafts

    def taken_over(*arguments):
        models_jobs.Job.objects.update(attempt=2)
        return write(*arguments)

    monkeypatch.setattr(runs, "write_drafts", taken_over)
    run = press()
    assert (run.status, run.tables_done, len(model.requests), ApprovalRequest.objects.count()) == ("running", 0, 1, 0)


def test_rest_is_for_the_sources_stewards_and_needs_a_model(people, request):
    url, sam = f"/api/v1/sources/{Source.objects.get(name='shop').pk}/drafting", client_of(people.sam)
    assert [client_of(other).post(url).status_code for other in (people.mina, people.tess)] == [403, 404]
    assert (sam.post(url).json()["code"], sam.get(url).status_code) == ("no_model", 404)
    request.getfixturevalue("model")
    started = sam.post(url)
    assert (started.status_code, started.json()["status"], started.json()["tables"]) == (202, "running", 3)
    assert sam.get(url).json() == sam.post(url).json() == started.json()
