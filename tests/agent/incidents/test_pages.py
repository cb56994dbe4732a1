import re

import pytest
from django.contrib.auth.models import Group

from agent.incidents.delivery import review
from agent.incidents.intake.formats import Report
from agent.incidents.intake.receiving import receive, service_with_secret
from agent.incidents.models import Incident, Service
from agent.tool_registry import TOOLS, ToolContext
from agent.turns import events
from catalog.errors import Refused
from catalog.fields import Level
from governance import curation
from governance.access.effective import access_of
from governance.models import ApprovalRequest, AuditRecord
from tests.agent.incidents.conftest import TRACE
from tests.support.asking import client_of, command
from tests.support.jobs import run_jobs


@pytest.fixture
def incident(service):
    receive(service, [Report(f"{TRACE} <script>")])
    return Incident.objects.get()


def test_an_incident_shows_as_text_live_until_it_has_its_suspects(incident, people, client):
    client.force_login(people.viewer.user)
    assert "data-live" in client.get(f"/incidents/{incident.pk}").text
    run_jobs()
    page = client.get(f"/incidents/{incident.pk}").text
    assert all(text in page for text in ("<code>shop/totals.py</code>", "No model is set", "zero &lt;script&gt;"))
    assert f"incident={incident.pk}" in page  # for Ask AI
    assert not any(text in page for text in ("data-live", "Analyse again"))
    assert "zero &lt;script&gt;" in client.get("/incidents?status=open&search=zero").text
    assert "No incident matches" in client.get("/incidents?search=other").text


def test_only_a_services_people_with_the_clearance_see_it(incident, service, people, client):
    def seen(actor):
        api = client_of(actor)
        client.force_login(actor.user)
        pages = [api.get(f"/api/v1/incidents/{incident.pk}"), client.get(f"/incidents/{incident.pk}")]
        return api.get("/api/v1/incidents").json()["count"], *(page.status_code for page in pages)

    assert (seen(people.viewer), seen(people.outsider)) == ((1, 200, 200), (0, 404, 404))
    group = people.outsider.user.groups.create(name="backend")
    curation.save(people.admin, service, relations={"viewer_groups": [group]})
    assert seen(people.outsider) == (1, 200, 200)
    Service.objects.update(level=Level.CONFIDENTIAL)
    assert seen(people.approver) == (0, 404, 404)


def test_approvers_analyse_again_and_close_which_withdraws_the_fix(incident, people, client):
    api, address = client_of(people.approver), f"/api/v1/incidents/{incident.pk}"
    assert api.post(f"{address}/analyse").status_code == 409
    run_jobs()
    Incident.objects.update(edits=[{"path": "a", "before": "b", "after": "c"}], diff="-b\n+c")
    review.announce(people.admin, Incident.objects.get())
    client.force_login(people.approver.user)
    assert all(text in client.get(f"/incidents/{incident.pk}").text for text in ("Not judged", "diff-added"))
    assert [client_of(people.viewer).post(f"{address}/{verb}").status_code for verb in ("analyse", "close")] == [
        403
    ] * 2
    again = api.post(f"{address}/analyse").json()
    assert (again["status"], again["diff"], ApprovalRequest.objects.get().status) == ("new", "", "withdrawn")
    client.post(f"/incidents/{incident.pk}", {"close": ""})
    assert (run_jobs(), api.get(address).json()["status"], api.post(f"{address}/close").status_code) == (
        [],
        "closed",
        409,
    )


def test_tools_keep_to_the_ceiling_and_their_answers_are_withheld_later(incident, service, people):
    turns = [command(people.viewer, "list_incidents"), command(people.viewer, "get_incident", incident_id=incident.pk)]
    assert all("ZeroDivisionError" in str(turn["results"]) for turn in turns)
    assert command(people.outsider, "list_incidents")["results"][0]["rows"] == []
    context = ToolContext(people.viewer, access_of(people.viewer), ceiling=Level.PUBLIC)
    assert TOOLS["list_incidents"].function(context).level == Level.INTERNAL
    with pytest.raises(Refused, match="ceiling"):
        TOOLS["get_incident"].function(context, incident.pk)
    curation.save(people.admin, service, relations={"viewers": []})
    assert not any("ZeroDivision" in str(events.show_turn(people.viewer, turn["turn_id"])) for turn in turns)


def test_admin_shows_the_secret_once_and_a_token_never_follows_its_address(people, client):
    client.force_login(people.admin.user)
    form = {
        name: getattr(Service(), name) for name in ("branch", "level", "hourly_analyses", "slack_url", "github_url")
    }
    form |= {"name": "pay", "approver_groups": [Group.objects.create(name="backend").pk]}
    hidden = {"repository": "https://me:hunter2@git.example/pay", "github_token": "hunter3", "slack_token": "hunter4"}
    added = client.post("/admin/incidents/service/add/", form | hidden).text
    service = service_with_secret(re.search(r"stw_hook_[\w-]+", added)[0])
    address = f"/admin/incidents/service/{service.pk}/change/"
    shown = client.get(address).text
    assert "https://git.example/pay" in shown
    assert not re.search("hunter|stw_hook", shown + str(list(AuditRecord.objects.values())))
    assert client.post(address, form | {"github_url": "https://git.example/api/v3"}).status_code == 302
    assert list(Service.objects.values_list(*hidden)) == [(hidden["repository"], "", "hunter4")]
    assert 'name="remove" value="slack_token"' in shown
    assert client.post(address, form | {"remove": ["slack_token"]}).status_code == 302
    assert list(Service.objects.values_list(*hidden)) == [(hidden["repository"], "", "")]


def test_rest_sets_a_service_up_for_admins_only(people, repository):
    api = client_of(people.admin)
    made = api.post("/api/v1/services", {"name": "pay", "repository": str(repository), "slack_token": "hunter"}, "json")
    address = f"/api/v1/services/{made.json()['id']}"
    assert service_with_secret(made.json()["webhook_secret"]).name == "pay"
    assert "Files: 3" in api.post(f"{address}/test").json()["message"]
    assert not re.search("hunter|stw_hook", api.patch(address, {"slack_url": "http://localhost/"}, "json").text)
    assert api.post(f"{address}/secret").json()["webhook_secret"] == Service.objects.get().webhook_secret
    assert (service_with_secret(made.json()["webhook_secret"]), Service.objects.get().slack_token) == (None, "")
    for fault in (
        {"branch": "--x"},
        {"repository": "here"},
        {"webhook_secret": "short"},
        {"github_url": "http://a:b@c"},
    ):
        assert api.patch(address, fault, "json").status_code == 400
    assert client_of(people.approver).get("/api/v1/services").status_code == 403
