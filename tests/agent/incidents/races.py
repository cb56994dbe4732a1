"""Races people, the webhook and workers on one fix. `test_races.py` runs it with Steward's state on PostgreSQL."""

# ruff: noqa: E402

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import django

django.setup()

from django.core.management import call_command
from django.db import connection
from django.test import Client

from agent.incidents.delivery import decisions as handling
from agent.incidents.delivery import review
from agent.incidents.intake.formats import Report
from agent.incidents.intake.receiving import receive
from agent.incidents.models import Incident, Service
from catalog.errors import Conflict
from governance.actors import Actor, EntryPoint
from governance.models import AuditRecord, User
from governance.workbench.models.jobs import Job
from tests.agent.incidents.conftest import FILES, TRACE
from tests.agent.incidents.test_delivery import ANALYSIS
from tests.support.github import GitHub
from tests.support.jobs import run_jobs
from tests.support.repositories import make_repository
from tests.support.slack import Slack

RIVALS = [("accept", "accept"), ("accept", "reject"), ("accept", "again"), ("accept", "close"), ("again", "again")]


def together(actions):
    """Each then works off the jobs, so that workers race too."""
    start = threading.Barrier(len(actions))

    def run(action):
        connection.ensure_connection()
        start.wait()
        with suppress(Conflict):
            action()
        run_jobs()
        connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        list(pool.map(run, actions))
    run_jobs()


def race(number, rivals, service, admin, slack, github):
    trace = TRACE.replace("summary", f"summary_{number}")
    slack.messages.clear()
    Service.objects.update(hourly_analyses=0)
    together([lambda: receive(service, [Report(trace)])] * 3)
    incident = Incident.objects.get(trace=trace, count=3)
    Incident.objects.filter(pk=incident.pk).update(**ANALYSIS)
    review.announce(admin, Incident.objects.get(pk=incident.pk))
    run_jobs()
    buttons = slack.buttons
    actions = {
        "accept": lambda: slack.click(Client(SERVER_NAME="localhost"), buttons["accept"], "UADMIN"),
        "reject": lambda: slack.click(Client(SERVER_NAME="localhost"), buttons["reject"], "UADMIN", "No."),
        "again": lambda: handling.analyse_again(admin, incident.pk),
        "close": lambda: handling.close(admin, incident.pk),
    }
    together([*(actions[name] for name in rivals), *[lambda: receive(service, [Report(trace, f"{number}")])] * 2])

    fix = incident.fixes.get()
    pulls = [pull for pull in github.pulls if pull["head"]["label"] == f"acme:{fix.branch}"]
    decisions = AuditRecord.objects.filter(event__startswith="approval_", object_id=fix.pk)
    assert decisions.exclude(event="approval_requested").count() == 1
    assert [pull["html_url"] for pull in pulls] == ([fix.pull_url] if fix.state == "opened" else [])
    assert fix.state in (("opened", "dropped") if fix.accepted else ("proposed",)), fix.error
    assert sum(Incident.objects.filter(fingerprint=incident.fingerprint).values_list("count", flat=True)) == 4
    assert slack.buttons == {}  # of its only message
    assert not Job.objects.exclude(status="done").exclude(error_code="fix_withdrawn").exclude(status="cancelled")


def main(folder, rounds):
    call_command("migrate", verbosity=0)
    admin = Actor(User.objects.create(username="admin", role="admin", slack_id="UADMIN"), EntryPoint.REST)
    repository = make_repository(folder / "checkout", FILES)
    with Slack() as slack, GitHub(repository) as github:
        service = Service.objects.create(name="shop", repository=str(repository), **slack.settings, **github.settings)
        for number, rivals in enumerate(RIVALS * rounds):
            race(number, rivals, service, admin, slack, github)


main(Path(sys.argv[1]), int(sys.argv[2]))
