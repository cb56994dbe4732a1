import json
import sys
import threading

import pytest
from django.utils import timezone

from agent.incidents.analysis import investigation
from agent.incidents.analysis import job as analysis
from agent.incidents.delivery import decisions, review
from agent.incidents.delivery.decisions import analyse_again
from agent.incidents.models import Incident, Service
from agent.llm import tokens
from agent.models import ChatModel, ModelUse
from catalog.fields import Level
from governance.actors import Actor, EntryPoint
from governance.workbench import jobs
from governance.workbench.models import jobs as models_jobs
from tests.agent.incidents.conftest import FILES, TRACE
from tests.agent.llm.test_providers import event_stream, gemini_reply
from tests.support.jobs import run_jobs
from tests.support.model_server import Fail, Say, call
from tests.support.repositories import commit

EDIT = {"path": "shop/totals.py", "before": "len(amounts)", "after": "len(amounts) if amounts else 0"}
OPERATOR = Actor.operator(EntryPoint.WEBHOOK)


def submit(cause="The cart is empty.", **changes):
    return call("submit_analysis", cause=cause, edits=[EDIT | changes])


def opened(service, trace=TRACE, **fields):
    return Incident.objects.create(service=service, title=trace.split("\n")[-1], trace=trace, **fields)


def queue(incident):
    Incident.objects.filter(pk=incident.pk).update(status="new", queued_at=timezone.now())
    return jobs.start(OPERATOR, "incident", key=str(incident.pk))


def analysed(incident):
    queue(incident)
    run_jobs()
    return Incident.objects.get(pk=incident.pk)


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


@pytest.fixture
def announced(monkeypatch):
    ids, announce = [], review.announce
    monkeypatch.setattr(review, "announce", lambda actor, each: (ids.append(each.pk), announce(actor, each)))
    return ids


def test_the_agent_reads_and_its_fix_is_judged_with_nothing_filtered_leaving(service, repository, model, settings):
    totals = 'OWNER = "ada@example.com"\n' + FILES["shop/totals.py"]
    head = commit(repository, {"shop/totals.py": totals, ".env": "OWNER=hunter2\n"})
    settings.STEWARD_JUDGE, settings.STEWARD_JUDGE_URL = "openai:second", model.url
    paths = ["shop/totals.py", ".env", "../checkout/shop/views.py"]
    model.script(
        Say(calls=[("search_files", {"query": "OWNER"}), *(("read_file", {"path": path}) for path in paths)]),
        submit("Empty carts. Ask sky@example.com."),
        call("submit_score", score=4, confidence="high", reason="Right."),
    )
    incident = analysed(opened(service))
    outputs = [message["content"] for message in model.requests[1]["messages"] if message["role"] == "tool"]
    assert '1|OWNER = "[email]"' in outputs[0]
    assert "3|    return sum" in outputs[1]
    assert "may hold secrets" in outputs[2]
    assert "not a tracked file" in outputs[3]
    assert "3|    return sum" in model.requests[0]["messages"][1]["content"]
    assert (incident.status, incident.commit, incident.edits, incident.no_fix) == ("review", head, [EDIT], "")
    assert (incident.cause, incident.judgement["score"]) == ("Empty carts. Ask [email].", 4)
    assert incident.steps[:2] == [{"tool": "search_files", "query": "OWNER"}, {"tool": "read_file", "path": paths[0]}]
    assert "+    return sum(amounts) / len(amounts) if amounts else 0\n" in incident.diff
    assert not any(secret in model.seen() + incident.diff for secret in ("example.com", "hunter2"))
    assert ModelUse.objects.count() == 3


@pytest.mark.parametrize("why", ["No model is set", "security ceiling", "error (400)", "could not be read"])
def test_without_an_analysis_an_incident_keeps_what_needs_no_model(service, model, settings, announced, why):
    past = opened(service, status="closed")
    if why == "No model is set":
        settings.STEWARD_MODEL = ""
    service.level = Level.CONFIDENTIAL if why == "security ceiling" else service.level
    service.repository += "-gone" if why == "could not be read" else ""
    service.save()
    incident = analysed(opened(service))
    assert (incident.status, incident.similar, announced) == ("analysed", [past.pk], [incident.pk])
    assert why in incident.no_fix
    assert service.repository not in incident.no_fix
    assert incident.suspects[:1] == ([] if why == "could not be read" else ["shop/totals.py"])
    assert len(model.requests) == (why == "error (400)")


@pytest.mark.parametrize(("retry", "edits"), [(submit(), [EDIT]), (submit(after="len("), []), (Fail(400), [])])
def test_a_refused_fix_gets_one_retry_with_the_reason(service, model, retry, edits):
    model.script(submit(before="amounts"), retry, submit())
    incident = analysed(opened(service))
    assert "occurs more than once" in model.requests[-1]["messages"][-1]["content"]
    assert (len(model.requests), incident.cause, incident.edits) == (2, "The cart is empty.", edits)
    assert ("failed the self-check" in incident.no_fix) == (not edits)
    assert incident.judgement.get("score") is None


def test_memory_holds_this_service_s_like_incidents_and_the_incident_s_own_rejected_fix(service, people, model):
    opened(Service.objects.create(name="other", repository="/none"), cause="Another service's.")
    opened(service, 'File "mail.py", line 1, in send\nOSError: no route by mail', cause="Unrelated.")
    model.script(submit("No rows."), submit("Bad luck.", after="99"), submit())
    past, incident = analysed(opened(service)), analysed(opened(service))
    decisions.accept(people.approver, past.fixes.get().pk)
    decisions.reject(people.approver, incident.fixes.get().pk, "It hides the error, says ada@example.com.")
    analyse_again(people.approver, incident.pk)
    run_jobs()
    assert Incident.objects.get(pk=incident.pk).similar == [past.pk]
    own, earlier = json.loads(model.requests[2]["messages"][1]["content"].split("\n")[0])["past_cases"]
    assert (own["decision"], own["reviewer_said"]) == ("rejected", "It hides the error, says [email].")
    assert "+    return sum(amounts) / 99" in own["fix"]
    assert (earlier["decision"], earlier["cause"], earlier["fix"]) == ("accepted", "No rows.", past.diff)


@pytest.mark.parametrize(("context", "steps"), [(4096, range(10, 30)), (8192, [30])])
def test_after_thirty_steps_or_a_full_context_comes_one_attempt(service, repository, model, settings, context, steps):
    commit(repository, {"shop/long.py": "".join(f"name_{number} = {number}\n" for number in range(2000))})
    settings.STEWARD_MODEL_CONTEXT = context
    reads = Say(calls=[("read_file", {"path": "shop/long.py", "start_line": 1 + 100 * at}) for at in range(4)])
    model.script(*[lambda request: reads if len(offered(request)) > 1 else submit()] * 12)
    incident = analysed(opened(service, "Retrying\n" * 3000 + TRACE))
    assert (incident.edits, offered(model.requests[-1])) == ([EDIT], ["submit_analysis"])
    assert len(incident.steps[:-1]) in steps
    assert "|name_300 = 300" in model.requests[-1]["messages"][-1]["content"]
    for request in model.requests:
        assert sum(tokens.count(message.get("content") or "") for message in request["messages"]) < context * 0.8


def test_a_model_out_of_time_or_answering_in_prose_gets_one_structured_attempt(service, model, monkeypatch, settings):
    model.script("It is the empty cart.", "Still prose.", submit())
    assert "not give its analysis" in analysed(opened(service)).no_fix
    assert "It is the empty cart." in model.requests[1]["messages"][-1]["content"]

    held, clock = threading.Event(), [0]

    def slow(request):
        clock[0] += investigation.MAX_SECONDS + 1
        return Say("Thinking", hold=held)

    monkeypatch.setattr(investigation, "monotonic", lambda: clock[0])
    settings.STEWARD_JUDGE, settings.STEWARD_JUDGE_URL = "openai:second", model.url
    model.script(slow, submit(), slow)
    incident = analysed(opened(service))
    assert (incident.edits, offered(model.requests[1])) == ([EDIT], ["submit_analysis"])
    assert incident.judgement["reason"] == "The judge failed (analysis_timeout)."
    model.script(slow, slow)
    assert "The time for this analysis is over" in analysed(opened(service)).no_fix
    held.set()


def test_gemini_gets_its_thought_signature_back(service):
    read = {"functionCall": {"name": "read_file", "args": {"path": "shop/views.py"}}, "thoughtSignature": "c2lnbmVk"}
    done = {"functionCall": {"name": "submit_analysis", "args": {"cause": "Empty.", "edits": [EDIT]}}}
    with event_stream(gemini_reply(read), gemini_reply(done)) as (url, received):
        ChatModel.objects.create(provider="google", name="gemini-3-pro", base_url=url, api_key="from-admin")
        assert analysed(opened(service)).edits == [EDIT]
    assert received[1][2]["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


def test_a_job_whose_worker_died_is_taken_up_and_announced_once(service, model, monkeypatch, announced):
    incident = opened(service)
    job = queue(incident)
    with monkeypatch.context() as dying:
        dying.setattr(investigation.Investigation, "run", lambda self: sys.exit())
        with pytest.raises(SystemExit):
            run_jobs()
    analysis.settle_abandoned()
    assert Incident.objects.values_list("status", "suspects__0").get() == ("analysing", "shop/totals.py")
    models_jobs.Job.objects.filter(pk=job.pk).update(lease_until=timezone.now())
    jobs.sweep()
    model.script(submit())
    run_jobs()
    analysis.settle_abandoned()
    assert (Incident.objects.get().status, announced) == ("review", [incident.pk])


def test_a_cancelled_job_ends_its_incident_once_and_a_closed_incident_stays_closed(service, monkeypatch, announced):
    waiting, stopped, closed = (opened(service) for _each in range(3))
    job = queue(stopped)
    meanwhile = iter([lambda: jobs.stop(OPERATOR, job), lambda: closed.settle(Incident.Status.CLOSED)])
    monkeypatch.setattr(analysis.llm, "active_model", lambda: next(meanwhile)() and None)
    run_jobs()
    assert analysed(closed).status == "closed"
    for _sweep in range(2):
        analysis.settle_abandoned()
    statuses = dict(Incident.objects.values_list("pk", "status"))
    assert (statuses[waiting.pk], statuses[stopped.pk], announced) == ("new", "analysed", [stopped.pk])
