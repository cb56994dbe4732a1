import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from django.test import Client
from django.utils import timezone

from catalog.errors import Invalid
from catalog.models import Source, Table
from governance.models import AuditRecord, User
from governance.workbench import pipelines
from governance.workbench.models.jobs import Job, Schedule
from tests.support.asking import apply_workspace, client_of, command
from tests.support.jobs import run_jobs

FRIDAY_NOON_IN_SEOUL = datetime(2025, 1, 31, 3, 0, tzinfo=UTC)


@pytest.fixture
def sync(shop):
    return f"sync:{Source.objects.get(name='shop').pk}"


def fall_due():
    Schedule.objects.exclude(user=None).update(next_at=timezone.now() - timedelta(days=3))


@pytest.mark.parametrize(
    ("typed", "stored", "next_run"),
    [
        ("Hourly", "hourly", "01-31 13:00"),
        (" 매일 ", "daily 03:00", "02-01 03:00"),
        ("daily at 6:30", "daily 06:30", "02-01 06:30"),
        ("매주 09:00", "weekly 09:00", "02-03 09:00"),
        ("monthly", "monthly 03:00", "02-01 03:00"),
        ("weekdays 8:00", "weekdays 08:00", "02-03 08:00"),
        ("weekly Sunday at 9:00", "weekly sunday 09:00", "02-02 09:00"),
        ("weekly monday", "weekly 03:00", "02-03 03:00"),
        ("monthly 28 18:00", "monthly 28 18:00", "02-28 18:00"),
        ("monthly 1:30", "monthly 01:30", "02-01 01:30"),
        ("0  6 * * MON-FRI", "0 6 * * mon-fri", "02-03 06:00"),
    ],
)
def test_a_schedule_is_read_in_the_workspaces_zone(settings, typed, stored, next_run):
    settings.TIME_ZONE = "Asia/Seoul"
    assert pipelines.tidy(typed) == stored
    assert f"{timezone.localtime(pipelines.next_after(stored, FRIDAY_NOON_IN_SEOUL)):%m-%d %H:%M}" == next_run


@pytest.mark.parametrize(
    "typed",
    ["often", "monthly 31", "daily friday", "daily 25:00", "* * * * * *", "0 0 30 2 *", "*/0 * * * *", "² * * * *"],
)
def test_what_is_no_schedule_is_refused(typed):
    with pytest.raises(Invalid, match="no schedule"):
        pipelines.tidy(typed)


def test_a_runs_summary_is_in_the_language_of_its_reader(shop, sync):
    client, runs = client_of(shop.root), f"/api/v1/pipelines/{sync}/runs"
    client.post(runs, headers={"Accept-Language": "ko"})
    run_jobs()
    korean, english = (
        client.get(runs, headers={"Accept-Language": code}).json()["results"][0] for code in ("ko", "en")
    )
    assert english["summary"] == "Tables: 3. Added: 0. Removed: 0. Changed: 0."
    assert korean["summary"].startswith("테이블")


def test_missed_times_and_several_beats_give_one_run_that_does_the_work(shop, sync, tmp_path):
    assert client_of(shop.root).put(f"/api/v1/pipelines/{sync}", {"schedule": "hourly"}, "json").status_code == 200
    pipelines.start_due()
    assert not Job.objects.exists()
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE returns (id INTEGER)")
    fall_due()
    for _ in range(2):
        pipelines.start_due()
        run_jobs()
    (run,) = client_of(shop.root).get(f"/api/v1/pipelines/{sync}/runs").json()["results"]
    assert (run["status"], run["summary"]) == ("done", "Tables: 4. Added: 1. Removed: 0. Changed: 0.")
    assert Table.objects.filter(name="returns").exists()
    assert AuditRecord.objects.filter(event="source_synced", actor="root", door="schedule").count() == 1


@pytest.mark.parametrize("change", [{"role": "user"}, {"is_active": False}])
def test_a_schedule_stops_working_with_its_setters_rights(shop, sync, change):
    pipelines.set_schedule(shop.root, sync, "daily")
    User.objects.filter(username="root").update(**change)
    for _ in range(2):
        fall_due()
        pipelines.start_due()
    assert list(Job.objects.values_list("status", "error_code")) == [("failed", "schedule_orphaned")]


def test_a_steward_follows_the_sync_and_runs_the_scan_and_a_user_sees_neither(shop, sync, tmp_path):
    source = Source.objects.get(name="shop")
    people = {"users": [{"name": "sora", "role": "steward"}]}
    sora = apply_workspace(
        people | {"sources": [{"name": "shop", "url": source.url, "stewards": ["sora"]}]}, tmp_path
    ).sora
    scan = f"pii_scan:{source.pk}"
    posted = [
        client_of(who).post(f"/api/v1/pipelines/{each}/runs") for who in (sora, shop.omar) for each in (sync, scan)
    ]
    assert [each.status_code for each in posted] == [403, 202, 404, 404]
    assert [(job.kind, job.status) for job in run_jobs()] == [("pii_scan", "done")]
    assert client_of(shop.omar).get("/api/v1/pipelines").json()["results"] == []


def test_the_page_runs_stops_and_shows_the_error(shop, sync, tmp_path):
    browser = Client()
    browser.force_login(shop.root.user)
    browser.post("/pipelines", {"pipeline": sync})
    assert "Cancelled" in browser.post(f"/pipelines/{sync}", {"stop": ""}, follow=True).text
    (tmp_path / "shop.db").unlink()
    browser.post(f"/pipelines/{sync}")
    run_jobs()
    assert "shop.db" in browser.get(f"/pipelines/{sync}").text
    refused = browser.post(f"/pipelines/{sync}", {"when": "now and then"}).text
    assert "no schedule" in refused
    assert 'value="now and then"' in refused


def test_the_tools_read_runs_and_start_none(shop, sync):
    assert f"(/pipelines/{sync})" in command(shop.root, "run_pipeline", pipeline=sync)["text"]
    assert not Job.objects.exists()
    pipelines.run_now(shop.root, sync)
    run_jobs()
    listed = command(shop.root, "list_pipelines")["results"][0]["rows"]
    assert [row[-1] for row in listed if row[0] == sync] == ["done"]
    assert [row[2] for row in command(shop.root, "get_pipeline_runs", pipeline="Shop")["results"][0]["rows"]] == [
        "done"
    ]


def test_history_is_bounded_and_goes_with_its_source(shop, sync, monkeypatch):
    monkeypatch.setattr(pipelines, "RUNS_KEPT", 2)
    pipelines.set_schedule(shop.root, sync, "daily")
    for _ in range(3):
        pipelines.run_now(shop.root, sync)
        pipelines.stop_run(shop.root, sync)
    assert Job.objects.count() == 2
    Source.objects.all().delete()
    assert (Job.objects.count(), Schedule.objects.count()) == (0, 0)


def test_a_schedule_that_ends_with_its_deleted_setter_shows_as_a_failure(shop, sync):
    User.objects.filter(username="omar").update(role="admin")
    shop.omar.user.refresh_from_db()
    pipelines.set_schedule(shop.omar, sync, "daily")
    shop.omar.user.delete()
    pipeline = pipelines.get_pipeline(shop.root, sync)
    assert (pipeline.when, pipeline.failing) == ("", True)
    assert "omar" in pipeline.last_run.summary
