import hashlib
import json
import re
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from agent.incidents.delivery import decisions, outbox, pull_requests, review
from agent.incidents.intake import scrubbing
from agent.incidents.models import Fix, Incident, Service, SlackMessage
from governance import approvals
from governance.actors import Actor
from governance.models import ApprovalRequest, AuditRecord, User
from governance.workbench import jobs
from governance.workbench.models import jobs as models_jobs
from tests.agent.incidents.conftest import TRACE
from tests.support.asking import apply_workspace, client_of
from tests.support.github import invalid
from tests.support.jobs import run_jobs
from tests.support.repositories import commit, git
from tests.support.slack import interact

EDIT = {"path": "shop/totals.py", "before": "len(amounts)", "after": "len(amounts) if amounts else 0"}
ANALYSIS = {"title": "ZeroDivisionError: division by zero", "cause": "Empty.", "edits": [EDIT], "diff": "-a\n+<b>\n"}
HOSTILE = "<!channel> <https://example.com|x> ``````\n@octocat fixes #1, GH-2, a/b/issues/3 & ada@example.com\n"


def announced(service, **changes):
    incident = Incident.objects.create(service=service, trace=TRACE, **ANALYSIS | changes)
    review.announce(Actor.operator(), incident)
    run_jobs()
    return review.current_fix(incident)


def accepted(people, service):
    fix = announced(service)
    decisions.accept(people.approver, fix.pk)
    return fix


def settled(fix):
    run_jobs()
    return Fix.objects.get(pk=fix.pk)


def later():
    """Let the time come for whatever is to be tried again."""
    for model in (Fix, SlackMessage):
        model.objects.exclude(due_at=None).update(due_at=timezone.now())
    outbox.resume_due()
    run_jobs()


def test_only_the_services_approvers_find_and_decide_a_fix_in_the_queue(people, service, client):
    fix = announced(service)
    steward = Actor(User.objects.create(username="steward", role="steward", clearance=3), people.admin.entry_point)
    for other in (people.viewer, people.outsider, steward):
        assert client_of(other).get("/api/v1/approvals").json()["count"] == 0
        assert client_of(other).post(f"/api/v1/approvals/{fix.pk}/approve", {}, "json").status_code == 404
    assert [client_of(each).get("/api/v1/fixes").json()["count"] for each in (people.viewer, steward)] == [1, 0]
    assert (approvals.count_waiting(people.admin), approvals.mine(Actor.operator()).count()) == (1, 0)
    client.force_login(people.admin.user)
    assert '"diff-added">+&lt;b&gt;' in client.get(f"/admin/governance/approvalrequest/{fix.pk}/change/").text
    answer = client_of(people.approver).post(f"/api/v1/approvals/{fix.pk}/approve", {}, "json").json()
    assert (answer["requester"], answer["self_approved"], answer["after"]["judgement"]) == (None, False, "Not judged")
    assert (Incident.objects.get().status, review.decision_of([fix.incident])) == (
        "accepted",
        {fix.incident_id: (True, "")},
    )
    service.delete()
    assert not ApprovalRequest.objects.exists()


def test_a_plain_user_rejects_on_the_page_with_a_reason_and_slack_follows(people, service, slack, client):
    fix = announced(service)
    client.force_login(people.viewer.user)
    assert 'value="accept"' not in client.post(f"/fixes/{fix.pk}", {"do": "accept"}, follow=True).text
    client.force_login(people.approver.user)
    assert "Give a reason" in client.post(f"/fixes/{fix.pk}", {"do": "reject"}, follow=True).text
    client.post(f"/fixes/{fix.pk}", {"do": "reject", "reason": "It hides the error."})
    run_jobs()
    assert review.decision_of([fix.incident]) == {fix.incident_id: (False, "It hides the error.")}
    assert ("approver rejected this fix.\nIt hides the error." in slack.shown, slack.buttons) == (True, {})


def test_a_reason_comes_with_the_click_or_after_it(service, slack, client):
    first = announced(service)
    slack.click(client, slack.buttons["reject"], "UAPPROVER", "Wrong file.")
    run_jobs()
    slack.messages.clear()
    second = announced(service)
    slack.click(client, slack.buttons["reject"], "UAPPROVER")
    run_jobs()
    assert review.decision_of([second.incident]) == {second.incident_id: (False, "")}
    slack.click(client, slack.buttons["explain"], "UADMIN", "Not theirs to give.")
    slack.click(client, slack.buttons["explain"], "UAPPROVER", "Too broad.")
    assert review.decision_of(Incident.objects.all()) == {
        first.incident_id: (False, "Wrong file."),
        second.incident_id: (False, "Too broad."),
    }


def test_an_old_button_cannot_accept_a_new_fix_and_closing_takes_the_buttons_away(people, service, slack, client):
    old = announced(service)
    button = slack.buttons["accept"]
    review.announce(Actor.operator(), old.incident)
    slack.click(client, button, "UAPPROVER")
    run_jobs()
    assert list(ApprovalRequest.objects.values_list("status", flat=True)) == ["pending", "withdrawn"]
    assert "Withdrawn" in slack.replies[0]["text"]
    assert slack.buttons["accept"]["value"] != button["value"]
    decisions.close(people.approver, old.incident_id)
    run_jobs()
    assert slack.buttons == {}


def test_anyone_else_is_refused_audited_and_told_alone(people, service, slack, client):
    fix = announced(service)
    Service.objects.create(name="other", **slack.settings | {"slack_signing_secret": "another-app"})
    User.objects.filter(username="admin").update(is_active=False)
    for member in ("UVIEWER", "UOUTSIDER", "UADMIN", "UNOBODY"):
        assert slack.click(client, slack.buttons["accept"], member).status_code == 200
    slack.click(client, slack.buttons["accept"], "UAPPROVER", secret="another-app")
    assert settled(fix).request.pending
    assert [(reply["response_type"], reply["replace_original"]) for reply in slack.replies] == [
        ("ephemeral", False)
    ] * 5
    assert AuditRecord.objects.filter(event="request_refused", door="slack").count() == 5


def test_a_reply_goes_only_to_slacks_own_host(service, slack, github, client):
    announced(service)
    for url in (f"{github.url}/actions/1", f"{slack.url}@{github.url.removeprefix('http://')}/", ""):
        slack.click(client, slack.buttons["accept"], "UNOBODY", response_url=url)
    assert (run_jobs(), github.calls) == ([], [])


def test_only_a_fresh_signature_of_the_raw_body_is_believed(service, slack, client, monkeypatch):
    fix = announced(service)
    for wrong in ({"secret": "guess"}, {"secret": ""}, {"age": 310}, {"age": -310}):
        assert slack.click(client, slack.buttons["accept"], "UAPPROVER", **wrong).status_code == 401
    assert settled(fix).request.pending
    monkeypatch.setattr("slack_sdk.signature.Clock.now", lambda self: 1700000000)
    signature = "v0=3adaa439b2e87f96ff898dfa0c869ce3ecdb37c3975a181ad16ff33356236ce1"
    assert interact(client, "payload=%7B%7D", 1700000000, signature).json()["code"] == "invalid"  # signed, but no click
    assert interact(client, "payload=%7b%7d", 1700000000, signature).json()["code"] == "bad_signature"
    assert interact(client, b"\xff", "soon", "é").status_code == 401


@pytest.mark.parametrize("edits", [[EDIT], []])
def test_hostile_and_long_text_stays_text_in_slack(service, slack, edits):
    texts = dict.fromkeys(["cause", "no_fix"], HOSTILE * 50 + "&" * 4000)
    texts["diff"] = scrubbing.scrub(texts["cause"])  # a diff is made from filtered files
    announced(service, title=HOSTILE, edits=edits, judgement={"reason": HOSTILE}, suspects=[HOSTILE], **texts)
    assert not re.search("[<>]|ada@", json.dumps(slack.message))
    assert "octocat" not in slack.message["text"]
    for text in (block["text"] for block in slack.message["blocks"] if "text" in block):
        if text["type"] == "mrkdwn" and "octocat" in text["text"]:
            assert (text["verbatim"], text["text"].split("```")[::2]) == (True, ["", ""])
    assert ("The diff goes on" in slack.shown, "accept" in slack.buttons) == (bool(edits), bool(edits))


def test_hostile_text_stays_text_in_the_pull_request(service):
    fix = announced(service, title=HOSTILE, cause=HOSTILE)
    assert pull_requests.title(fix) == f"Fix incident {fix.incident_id}"
    body = pull_requests.body(fix)
    assert not re.search(r"@\w|#\d|GH-\d|/issues/|ada@", body)
    assert "octocat" not in re.sub(r"(?ms)^(`{3,})text\n.*?^\1`*$", "", body)
    assert body.count("```````text") == 2


def test_slack_being_down_blocks_nothing_and_is_tried_again(people, service, slack, client):
    limit = (429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 900})
    outside = (200, {"ok": False, "error": "not_in_channel"})
    slack.faults = [None, (503, "Down"), outside, outside, limit]
    fix = announced(service)
    outbox.resume_due()
    assert run_jobs() == []  # not yet
    later()
    decisions.accept(people.approver, fix.pk)
    run_jobs()
    client.force_login(people.approver.user)
    assert "not_in_channel" in client.get(f"/incidents/{fix.incident_id}").text
    client.post(f"/incidents/{fix.incident_id}/slack")
    run_jobs()
    assert SlackMessage.objects.get().due_at > timezone.now() + timedelta(seconds=800)
    assert slack.waits == []  # no worker sleeps for so long
    later()
    assert "approver accepted this fix." in slack.shown
    assert SlackMessage.objects.values_list("due_at", "error").get() == (None, "")


@pytest.mark.parametrize(("may_read", "messages"), [(True, 1), (False, 2)])
def test_a_post_whose_answer_was_lost_is_found_and_kept_current(people, service, slack, may_read, messages):
    slack.faults = [lambda do: do() and None, *([] if may_read else [(200, {"ok": False, "error": "missing_scope"})])]
    accepted(people, service)
    later()
    assert len(slack.messages) == messages
    assert "approver accepted" in str(slack.messages[SlackMessage.objects.get().ts])


def test_the_audit_trail_identifies_a_fix_and_keeps_none_of_its_text(service):
    announced(service)
    trail = str(list(AuditRecord.objects.values()))
    assert hashlib.sha256(ANALYSIS["diff"].encode()).hexdigest() in trail
    assert not re.search("Empty|<b>|ZeroDivision", trail)


@pytest.mark.parametrize("step", ["git/commits", "git/refs", "pulls"])
def test_a_lost_answer_still_gives_one_commit_and_one_pull_request(people, service, repository, github, step):
    github.faults[f"POST {step}"] = lambda do: do() and None
    fix = settled(accepted(people, service))
    assert fix.state == "opening"
    commit(repository, {"README": "The head moves on."})
    later()
    [pull] = github.pulls
    assert (settled(fix).pull_url, git(repository, "rev-list", "--count", f"main..{fix.branch}")) == (
        pull["html_url"],
        "1",
    )


def test_a_worker_that_died_does_not_reopen_what_was_merged_since(people, service, repository, github, monkeypatch):
    fix = accepted(people, service)
    with monkeypatch.context() as patched, pytest.raises(SystemExit):  # noqa: PT012
        patched.setattr(pull_requests, "_link", lambda url: exit())
        run_jobs()
    github.pulls[0]["state"] = "closed"
    git(repository, "branch", "-D", fix.branch)
    models_jobs.Job.objects.update(lease_until=timezone.now())
    jobs.sweep()
    assert (settled(fix).state, len(github.pulls), github.tip(fix.branch)) == ("opened", 1, "")


@pytest.mark.parametrize("racing", [False, True])
def test_somebody_elses_branch_is_left_alone(people, service, repository, github, racing):
    fix = accepted(people, service)
    if racing:
        github.faults["POST git/refs"] = lambda do: git(repository, "branch", fix.branch) or do()
    else:
        git(repository, "branch", fix.branch)
    assert (settled(fix).state, github.tip(fix.branch), github.pulls) == ("failed", github.tip("main"), [])
    git(repository, "branch", "-m", fix.branch, "theirs")
    assert client_of(people.viewer).post(f"/api/v1/fixes/{fix.pk}/retry").status_code == 403
    assert client_of(people.approver).post(f"/api/v1/fixes/{fix.pk}/retry").status_code == 202
    assert settled(fix).state == "opened"


def test_githubs_refusals_are_explained_and_its_limits_obeyed(people, service, slack, github, client):
    fix = accepted(people, service)
    call = f"GET git/ref/heads/{service.branch}"
    refusals = {
        "is empty": (409, {"message": "Git Repository is empty."}),
        "does not show": (404, {"message": "Not Found"}),
        "write access": (403, {"message": "Resource not accessible by personal access token"}),
        "Something else": invalid("Something else"),
    }
    for told, github.faults[call] in refusals.items():
        assert (settled(fix).state, told in slack.shown) == ("failed", True)
        slack.click(client, slack.buttons["retry"], "UAPPROVER")
    limits = {
        5000: (403, {}, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 5000}),
        7000: (429, {}, {"retry-after": 7000}),
        240: (403, {"message": "You have exceeded a secondary rate limit."}),
    }
    for seconds, github.faults[call] in limits.items():
        later()
        assert (settled(fix).due_at - timezone.now()).total_seconds() == pytest.approx(seconds, abs=50)
    for _each in range(3):
        github.faults[call] = 502, {}
        later()
    assert (settled(fix).state, settled(fix).due_at) == ("failed", None)


def test_a_fix_that_no_longer_fits_says_so_and_can_be_analysed_again(people, service, repository, github, client):
    fix = accepted(people, service)
    commit(repository, {"shop/totals.py": "from statistics import mean as average\n"})
    assert (settled(fix).state, github.tip(fix.branch)) == ("stale", "")
    client.force_login(people.approver.user)
    assert "no longer fits" in client.get(f"/incidents/{fix.incident_id}").text
    assert decisions.analyse_again(people.approver, fix.incident_id).status == "new"


def test_analysing_again_drops_an_unopened_pull_request_and_closing_does_not(people, service, github):
    dropped = accepted(people, service)
    decisions.analyse_again(people.approver, dropped.incident_id)
    assert (settled(dropped).state, github.calls) == ("dropped", [])
    kept = accepted(people, service)
    decisions.close(people.approver, kept.incident_id)
    assert settled(kept).state == "opened"


def test_a_failure_does_not_give_away_the_repositorys_address(people, service, github, tmp_path):
    fix = accepted(people, service)
    Service.objects.update(repository=str(tmp_path / "private"))
    assert settled(fix).error == "The repository could not be read. An admin can test it on the service's page."


def test_without_github_an_approver_gets_a_patch_that_applies(people, service, repository, client):
    fix = announced(service)
    address = f"/api/v1/fixes/{fix.pk}/patch"
    assert client_of(people.approver).get(address).json()["code"] == "not_accepted"
    decisions.accept(people.approver, fix.pk)
    assert [client_of(each).get(address).status_code for each in (people.viewer, people.outsider)] == [403, 404]
    git(repository, "apply", input=client_of(people.approver).get(address, HTTP_ACCEPT="text/x-diff").text)
    assert (repository / "shop/totals.py").read_text().endswith("len(amounts) if amounts else 0\n")
    commit(repository, {"shop/totals.py": ""})
    client.force_login(people.approver.user)
    assert "no longer fits" in client.get(f"/fixes/{fix.pk}/patch", follow=True).text


def test_an_admin_gives_a_slack_id_to_one_user_only(people, tmp_path):
    def patch(actor, user, slack_id):
        return client_of(actor).patch(f"/api/v1/users/{user.user.pk}", {"slack_id": slack_id}, "json").status_code

    assert (
        apply_workspace({"users": [{"name": "approver", "slack_id": "U01"}]}, tmp_path).approver.user.slack_id == "U01"
    )
    assert [patch(people.admin, people.viewer, each) for each in ("U01", "@viewer", "U02", "")] == [400, 400, 200, 200]
    assert patch(people.viewer, people.viewer, "U03") == 403
