"""From a webhook to a pull request, with a scripted model and the real SDKs talking to stand-ins on loopback."""

from governance.models import AuditRecord
from tests.agent.incidents.conftest import FILES, TRACE
from tests.agent.incidents.test_delivery import EDIT, later
from tests.support.jobs import run_jobs
from tests.support.model_server import call
from tests.support.repositories import commit, git


def test_an_error_becomes_one_reviewed_pull_request(
    client, people, service, repository, model, slack, github, settings
):
    settings.STEWARD_JUDGE, settings.STEWARD_JUDGE_URL = "openai:second", model.url
    model.script(
        call("read_file", path="shop/totals.py"),
        call("submit_analysis", cause="An empty cart has no average. <!channel>", edits=[EDIT]),
        call("submit_score", score=4, confidence="high", reason="It handles the empty cart."),
    )
    slack.faults = [(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 7})]
    secret = {"Authorization": f"Bearer {service.webhook_secret}"}
    for _again in range(2):
        sent = client.post("/api/v1/webhook/error", [{"trace": TRACE}] * 500, "application/json", headers=secret)
        run_jobs()
    [number] = sent.json()["incidents"]
    assert len(model.requests) == 3
    assert [int(wait) for wait in slack.waits] == [7]
    assert "An empty cart has no average. &lt;!channel&gt;" in slack.shown
    assert "+    return sum(amounts) / len(amounts) if amounts else 0" in slack.shown
    assert "4 of 5, with high confidence" in slack.shown

    # Meanwhile somebody changes the same file, and makes it executable.
    (repository / "shop/totals.py").chmod(0o755)
    head = commit(repository, {"shop/totals.py": "# Totals.\n" + FILES["shop/totals.py"]})
    calls = len(slack.calls)
    for _again in range(2):
        assert slack.click(client, slack.buttons["accept"], "UAPPROVER").status_code == 200
    assert (len(slack.calls), github.calls) == (calls, [])

    # The first try makes the branch and meets a limit. The second hears that a pull request exists already.
    github.faults["POST pulls"] = 429, {"message": "Too many requests"}, {"retry-after": 90}
    run_jobs()
    assert "rate limit" in slack.shown
    github.faults["POST pulls"] = lambda do: do() and do()
    later()

    [pull] = github.pulls
    branch = f"steward/fix-{number}"
    assert (pull["title"], pull["base"]["ref"]) == (f"Fix ZeroDivisionError (incident {number})", "main")
    assert (github.tip("main"), git(repository, "rev-parse", f"{branch}^")) == (head, head)
    assert git(repository, "diff", "--name-status", "main", branch) == "M\tshop/totals.py"
    assert git(repository, "ls-tree", branch, "shop/totals.py").startswith("100755")
    assert git(repository, "show", f"{branch}:shop/totals.py") == (
        "# Totals.\ndef average(amounts):\n    return sum(amounts) / len(amounts) if amounts else 0"
    )
    assert (f"<{pull['html_url']}|" in slack.shown, slack.buttons) == (True, {})
    assert ["closed already" in reply["text"] for reply in slack.replies] == [True]
    granted = AuditRecord.objects.get(event="approval_granted")
    assert (granted.actor, granted.door) == ("approver", "slack")
    assert AuditRecord.objects.filter(event="pull_request_opened").count() == 1
    client.force_login(people.admin.user)
    for page in (f"/incidents/{number}", f"/admin/governance/approvalrequest/{granted.object_id}/change/"):
        assert f'href="{pull["html_url"]}"' in client.get(page).text
