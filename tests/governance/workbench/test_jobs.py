import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from catalog.errors import Cancelled, Conflict, NotFound, Unavailable
from governance.gateway import run_query
from governance.models import AuditRecord, Grant
from governance.workbench import jobs
from governance.workbench.models.jobs import Job
from tests.support.asking import client_of
from tests.support.jobs import run_jobs


@pytest.fixture
def kind(monkeypatch):
    def register(function):
        monkeypatch.setitem(jobs._functions, "test", function)
        return "test"

    return register


def lose_worker():
    Job.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    jobs.sweep()


def test_a_job_runs_once_as_its_asker_however_often_it_is_delivered(shop, kind):
    ran = []
    job = jobs.start(shop.mina, kind(lambda work: ran.append((work.actor.user, work.job.arguments))), {"n": 1})
    for _ in range(2):
        jobs.run_job(str(job.pk), 0)
    assert ran == [(shop.mina.user, {"n": 1})]
    assert client_of(shop.mina).get(f"/api/v1/jobs/{job.pk}").json()["status"] == "done"
    assert client_of(shop.root).get(f"/api/v1/jobs/{job.pk}").status_code == 404


def test_two_jobs_never_work_on_one_key(shop, kind):
    first = jobs.start(shop.mina, kind(lambda work: None), key="a")
    assert jobs.start(shop.omar, "test", key="a") == first
    run_jobs()
    assert jobs.start(shop.omar, "test", key="a") != first


def test_a_worker_that_was_taken_for_dead_cannot_commit(shop, kind):
    committed = []

    def work_slowly(work):
        if work.job.attempt == 1:
            lose_worker()
        with work.committing():
            committed.append(work.job.attempt)

    jobs.start(shop.mina, kind(work_slowly))
    assert (run_jobs()[-1].status, committed) == ("done", [2])


def test_a_job_that_keeps_killing_its_worker_is_given_up(shop, kind):
    jobs.start(shop.mina, kind(lambda work: lose_worker()))
    assert [job.error_code for job in run_jobs()] == ["", "", "", "worker_lost"]


def test_a_cancelled_job_is_interrupted_and_stays_cancelled(shop, kind):
    def cancel_myself(work):
        with pytest.raises(NotFound):
            jobs.cancel(shop.omar, work.job.pk)
        jobs.cancel(shop.mina, work.job.pk)
        jobs.watch(renew=True)
        assert work.cancellation.requested
        with pytest.raises(Cancelled):
            work.progress(1)

    job = jobs.start(shop.mina, kind(cancel_myself))
    assert run_jobs()[0].status == "cancelled"
    with pytest.raises(Conflict):
        jobs.cancel(shop.mina, job.pk)


def test_a_worker_that_is_leaving_hands_its_job_back_and_takes_no_other(shop, kind, monkeypatch):
    monkeypatch.setattr(jobs, "leaving", threading.Event())

    def meet_a_shutdown(work):
        jobs.leaving.set()
        jobs.watch(renew=True)
        work.progress(1)

    job = jobs.start(shop.mina, kind(meet_a_shutdown))
    for attempt in range(2):
        jobs.run_job(str(job.pk), attempt)
    job.refresh_from_db()
    assert (job.status, job.attempt, job.lease_until <= timezone.now()) == ("queued", 1, True)


def test_a_crash_ends_the_job_without_its_words(shop, kind):
    job = jobs.start(shop.mina, kind(lambda work: {}["secret"]))
    with pytest.raises(KeyError):
        run_jobs()
    job.refresh_from_db()
    assert (job.status, "secret" in job.error) == ("failed", False)
    assert AuditRecord.objects.first().event == "job_failed"


def test_an_error_is_read_by_its_asker_and_by_admins(shop, kind):
    def fail(work):
        raise Unavailable("db.internal is down")

    jobs.start(shop.mina, kind(fail))
    (job,) = run_jobs()
    assert ["db.internal" in jobs.error_for(who, job) for who in (shop.mina, shop.root, shop.omar)] == [1, 1, 0]


def test_an_error_that_quotes_data_is_its_askers_only_while_their_access_lasts(shop, kind):
    sql = "SELECT json_extract('{}', name) FROM customers WHERE id = 1"
    jobs.start(shop.omar, kind(lambda work: run_query(work.actor, "shop", sql)))
    (job,) = run_jobs()
    assert ["Ada" in jobs.error_for(who, job) for who in (shop.omar, shop.root)] == [True, False]
    Grant.objects.all().delete()
    assert "Ada" not in jobs.error_for(shop.omar, job)
