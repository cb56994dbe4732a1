import hashlib
import hmac
import io
import itertools
import json
import logging
import re
import subprocess
import sys
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.utils import timezone

from agent.incidents.code import traces
from agent.incidents.delivery import decisions
from agent.incidents.intake import receiving
from agent.incidents.intake.grouping import group_of
from agent.incidents.models import Incident, Service
from governance import curation, retention
from governance.models import AuditRecord
from governance.workbench.models.jobs import Job
from portal.demo import activity
from portal.transfer.workspace.exporting import export_workspace
from tests.agent.incidents.conftest import TRACE
from tests.support.asking import apply_workspace
from tests.support.paths import ROOT

URL = "/api/v1/webhook/error"
JAVA = """java.lang.IllegalStateException: order 17 has no lines
\tat com.acme.Orders.total(Orders.java:41)
\tat jdk.internal.reflect.GeneratedMethodAccessor12.invoke(Unknown Source)
\tat org.springframework.web.Servlet.service(Servlet.java:10)"""
SCRIPT = "TypeError: x is undefined\n    at pay (https://shop.example/app.3fa9c1d2.js:1:200)"


def post(service, body, **headers):
    body = body if isinstance(body, str | bytes) else json.dumps(body)
    headers = headers or {"Authorization": f"Bearer {service.webhook_secret}"}
    return Client().post(f"{URL}?service={service.name}", body, "application/json", headers=headers)


def from_sentry(service, event, resource="event_alert", secret="client-secret"):
    body = json.dumps({"data": {"event" if resource == "event_alert" else resource: event}}).encode()
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return post(service, body, **{"Sentry-Hook-Resource": resource, "Sentry-Hook-Signature": signature})


def test_a_thousand_copies_are_one_incident_and_one_analysis(service):
    copies = [{"message": f"request {n} failed", "trace": TRACE.replace("line 2", f"line {n}")} for n in range(999)]
    first, rest = post(service, {"trace": TRACE}), post(service, copies)
    incident = Incident.objects.get()
    assert (first.status_code, rest.json()) == (202, {"counted": 999, "ignored": 0, "incidents": [incident.pk]})
    assert (incident.count, incident.title, incident.trace) == (1000, "ZeroDivisionError: division by zero", TRACE)
    assert list(Job.objects.values_list("kind", "key", "door")) == [("incident", str(incident.pk), "webhook")]
    assert AuditRecord.objects.filter(event="incident_opened").count() == 1


def test_strangers_store_nothing_and_are_recorded_once(service):
    for headers in ({"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}, {"Accept": "*/*"}):
        assert post(service, {"trace": TRACE}, **headers).status_code == 401
    assert from_sentry(service, {"title": "x"}, secret="").status_code == 401
    assert (Incident.objects.count(), AuditRecord.objects.filter(door="webhook").count()) == (0, 1)


def test_bad_bodies_are_refused_and_odd_characters_are_not(service):
    for body in (
        "",
        "{",
        "3",
        "[1]",
        "[" * 50_000,
        {},
        {"message": {"a": 1}},
        {"trace": "\0"},
        [{"trace": "x"}] * 1001,
    ):
        assert post(service, body).status_code == 400
    assert post(service, {"trace": "x" * 1_000_000}).status_code == 413
    assert post(service, {"message": "a\0b \ud800", "event_id": "\udfff"}).status_code == 202
    assert Incident.objects.get().title == "ab ?"


def test_spring_boots_formats_are_one_error_and_lower_levels_are_ignored(service):
    error = {"type": "java.lang.IllegalStateException", "message": "order 17 has no lines", "stack_trace": JAVA}
    records = [
        {"level": "ERROR", "message": "Request failed", "stack_trace": JAVA},
        {"log.level": "ERROR", "message": "Request failed", **{f"error.{key}": error[key] for key in error}},
        {"log": {"level": "ERROR"}, "message": "Request failed", "error": error},
        {"level": "WARN", "message": "Slow"},
        {"log": {"level": "INFO"}, "message": "Started"},
    ]
    receipt = post(service, "\r\n".join(map(json.dumps, records))).json()
    assert (receipt["counted"], receipt["ignored"], Incident.objects.get().trace) == (3, 2, f"Request failed\n{JAVA}")


@pytest.mark.parametrize(
    ("platform", "file", "kind", "path"),
    [
        ("python", "shop/pay.py", "Declined", "shop/pay.py"),
        ("node", "app:///src/pay.js", "Declined", "/src/pay.js"),
        ("java", "Pay.java", "com.acme.Declined", "com/acme/Pay.java"),
    ],
)
def test_a_sentry_event_becomes_a_trace_counts_once_and_leaves_people_out(service, platform, file, kind, path):
    Service.objects.update(sentry_secret="client-secret")
    frame = {"filename": file, "abs_path": None, "module": "com.acme.Pay", "vars": {"name": "Mina"}}
    frames = [frame | {"function": "outer", "lineno": None}, frame | {"function": "inner", "lineno": 7}, None]
    values = [{"type": "Declined", "module": "com.acme", "value": "no", "stacktrace": {"frames": frames}}]
    event = {"event_id": "a1", "platform": platform, "exception": {"values": values}, "user": {"name": "Mina"}}
    receipts = [from_sentry(service, event, resource).json() for resource in ("event_alert", "error", "installation")]
    assert [receipt["counted"] for receipt in receipts] == [1, 0, 0]
    assert from_sentry(service, event, secret="other").status_code == 401
    incident = Incident.objects.get()
    trace = traces.parse_trace(incident.trace)
    assert (trace.error_type, trace.frames[0][:3], len(trace.frames)) == (kind, (path, "inner", 7), 2)
    assert (incident.count, "Mina" in incident.trace) == (1, False)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (TRACE.replace("/app", "/releases/20260101"), TRACE.replace("/app", "/releases/9f3ab21c"), True),
        (JAVA, JAVA.replace("17", "18").replace("sor12", "sor9").replace(":41", ":44"), True),
        (SCRIPT, SCRIPT.replace("3fa9c1d2", "0be77a41"), True),
        ("Job 12 for 'ann' failed at 2026-01-02T10:00Z", "Job 7f3a for 'bo b' failed at 2026-03-04T11:30Z", True),
        ("주문 12번 실패", "주문 345번 실패", True),
        ("주문 12번 실패", "결제 12번 실패", False),
        ("Job 12 failed", "Job 12 timed out", False),
        ("[billing] unreachable", "[search] unreachable", False),
        ("{'error': 'disk is full'}", "{'error': 'queue is closed'}", False),
        (TRACE, TRACE.replace("ZeroDivision", "Type"), False),
        (TRACE, TRACE.replace("in summary", "in export"), False),
        (TRACE.replace("shop", "v1"), TRACE.replace("shop", "v2"), False),
    ],
)
def test_grouping_ignores_values_and_tells_errors_apart(one, other, same):
    assert (group_of(one).fingerprint == group_of(other).fingerprint) == same


@pytest.mark.parametrize(
    "line",
    [
        "postgresql://app:hunter2x@db/shop",
        "DB_PASSWORD=hunter2x",
        "client_secret=hunterx",
        "GET /pay?sig=hunter2x&a=1",
        "https://hunter2xhunter2x@git/shop",
        "Authorization: ApiKey hunter2x",
        "{'Cookie': 'sid=hunter2x'}",
        "eyJhbGciOiJIUzI1.hunter2x.abc",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2x",
        "hunter@example.com has no password:",
    ],
)
def test_secrets_are_filtered_and_frames_are_not(line):
    title, trace = group_of(JAVA.replace("order 17 has no lines", line))[1:3]
    assert "hunter" not in title + trace
    assert traces.parse_trace(trace).frames == traces.parse_trace(JAVA).frames


def test_a_rejected_fix_stays_quiet_and_an_accepted_one_has_time_to_be_deployed(service, people):
    def repeat():
        return Incident.objects.get(pk=post(service, {"trace": TRACE}).json()["incidents"][0])

    def ago(**days):
        Incident.objects.update(**{name: timezone.now() - timedelta(days=count) for name, count in days.items()})

    first = repeat()
    first.settle(Incident.Status.REJECTED)
    ago(settled_at=30, last_seen=30)
    assert (repeat(), repeat().late_count) == (first, 2)
    first.settle(Incident.Status.ACCEPTED)
    ago(last_seen=30)
    assert repeat() == first
    ago(settled_at=2, last_seen=2)
    second = repeat()
    assert (second.regression_of, repeat()) == (first, second)
    second.settle(Incident.Status.ACCEPTED)
    ago(settled_at=8)
    third = decisions.close(people.approver, repeat().pk)
    assert (third.regression_of, repeat().regression_of) == (second, third)


def test_a_repeat_costs_few_queries(service, django_assert_max_num_queries):
    post(service, {"trace": JAVA})
    with django_assert_max_num_queries(6):  # two are the transaction's
        post(service, {"trace": JAVA})


def test_a_word_that_keeps_changing_is_a_value_and_the_first_variants_stay_apart(service):
    names = ["".join(letters) for letters in itertools.product("klmnop", repeat=3)]
    post(service, [{"message": f"User {name} not found"} for name in names[:3]])
    post(service, [{"message": f"User {name} not found"} for name in names[3:-1]])
    post(service, [{"message": text} for text in ("User ppp not found", "User ppp not paid", "Cart ppp not found")])
    assert sorted(Incident.objects.values_list("count", flat=True)) == [1] * 11 + [len(names) - 9]


def test_a_flood_of_distinct_errors_is_stored_and_analysed_within_the_cap(service):
    Service.objects.update(hourly_analyses=2)
    post(service, [{"message": f"{word} broke"} for word in ("one", "two", "six", "ten", "ten", "all")])
    receiving.start_waiting()
    assert (Incident.objects.count(), Job.objects.count()) == (5, 2)
    assert not Incident.objects.get(title="ten broke").waiting
    Incident.objects.exclude(queued_at=None).update(queued_at=timezone.now() - timedelta(minutes=61))
    receiving.start_waiting()
    assert Job.objects.count() == 4


def test_retention_spares_what_is_recent_or_in_review(service, people):
    old = timezone.now() - timedelta(days=40)
    for title, status, seen in [("a", "closed", old), ("b", "review", old), ("c", "closed", timezone.now())]:
        service.incidents.create(title=title, status=status, last_seen=seen)
    retention.set_rule(people.admin, "incidents", 30)
    list(retention.apply_rules(people.admin))
    assert sorted(Incident.objects.values_list("title", flat=True)) == ["b", "c"]


def test_the_manuals_python_sender_reports_a_traceback(service, monkeypatch):
    def send(request, timeout):
        assert post(service, request.data, **request.headers).status_code == 202
        return io.BytesIO()

    monkeypatch.setattr("urllib.request.urlopen", send)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setenv("STEWARD_HOOK_URL", f"http://localhost{URL}")
    monkeypatch.setenv("STEWARD_HOOK_SECRET", service.webhook_secret)
    manual = (ROOT / "docs/incidents.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    try:
        int("ten")
    except ValueError:
        logging.getLogger("shop").exception("Order %d failed", 7)
    incident = Incident.objects.get()
    assert incident.title == "ValueError: invalid literal for int() with base 10: 'ten'"
    assert incident.trace.startswith("Order 7 failed\nTraceback")


def test_a_workspace_file_sets_a_service_up_and_its_export_holds_no_secret(people, tmp_path, monkeypatch):
    monkeypatch.setenv("HIDDEN", "hunter2-hunter2-hunter2")
    entry = {"name": "pay", "repository": "https://u:${HIDDEN}@git.example/pay", "webhook_secret": "${HIDDEN}"}
    apply_workspace({"services": [entry | {"github_token": "${HIDDEN}", "approver_groups": ["backend"]}]}, tmp_path)
    service = Service.objects.get()
    assert (service.github_token, service.git_token) == ("hunter2-hunter2-hunter2", "")
    assert curation.related(service, "approver_groups") == [Group.objects.get(name="backend")]
    assert "hunter2" not in str([export_workspace(people.admin), *AuditRecord.objects.values()])


def test_the_demos_trace_is_what_its_service_prints_and_leads_to_the_faulty_file(db, tmp_path):
    activity.load_incident(tmp_path)
    folder = tmp_path / activity.NAME
    printed = subprocess.run([sys.executable, "-SB", folder / "main.py"], capture_output=True, text=True).stderr
    assert re.sub(r"\n *[~^]+(?=\n)", "", printed).replace(str(tmp_path), "/srv").strip() == activity.TRACE
    assert (Incident.objects.get().suspects[0], Job.objects.count()) == ("checkout/coupons.py", 0)
