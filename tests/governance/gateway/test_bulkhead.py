import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import SimpleNamespace

import pytest

from catalog.cancellation import Cancellation
from catalog.errors import Cancelled, TooMany
from catalog.models import Source
from governance import gateway
from governance.gateway import bulkhead
from governance.models import AuditRecord
from governance.workbench import jobs
from tests.support.asking import ask, client_of
from tests.support.programs import wait_until

SLOW, OTHER = SimpleNamespace(id=-1, name="slow"), SimpleNamespace(id=-2, name="other")


def query(source, cancellation=None):
    with bulkhead.place_on(source, cancellation or Cancellation()):
        return "ran"


def until_waiting(count):
    wait_until(lambda: len(bulkhead._lanes[SLOW.id, ""]._line) == count)


def test_many_on_a_healthy_source_all_run_and_never_more_than_the_limit_at_once(settings):
    settings.STEWARD_SOURCE_QUERIES, running, seen, go = 3, [], [], threading.Event()

    def run(number):
        with bulkhead.place_on(SLOW, Cancellation()):
            running.append(number)
            seen.append(len(running))
            go.wait()
            running.remove(number)

    query(SLOW)
    with ThreadPoolExecutor(40) as pool:
        done = pool.map(run, range(40))
        until_waiting(37)
        go.set()
        assert (len(list(done)), max(seen)) == (40, 3)


def test_a_slow_source_keeps_a_short_line_which_can_be_left_and_holds_up_no_other(settings, monkeypatch):
    settings.STEWARD_SOURCE_QUERIES, stop = 3, Cancellation()
    monkeypatch.setattr(bulkhead, "SLOW_SECONDS", 0)
    held = bulkhead.place_on
    with ThreadPoolExecutor() as pool, held(SLOW, stop), held(SLOW, stop), held(SLOW, stop):
        waiting = pool.submit(query, SLOW, stop)
        until_waiting(1)
        with pytest.raises(TooMany, match="slow is busy"):
            query(SLOW)
        assert query(OTHER) == "ran"
        stop.request()
        assert isinstance(waiting.exception(), Cancelled)
    assert query(SLOW) == "ran"


def test_a_wait_ends_with_an_error_on_record(shop, settings):
    settings.STEWARD_SOURCE_QUERIES, settings.STEWARD_QUERY_TIMEOUT = 1, 0
    with bulkhead.place_on(Source.objects.get(name="shop"), Cancellation()):
        answer = client_of(shop.omar).post("/api/v1/query", {"source": "shop", "sql": "SELECT 1"}, format="json")
        assert (answer.status_code, answer.json()["code"]) == (429, "source_busy")
        assert "shop is busy" in ask(shop.omar, "sales")["text"]
    assert [record.event for record in AuditRecord.objects.filter(event__contains="query")] == ["query_refused"] * 2


def test_a_job_on_a_slow_source_gives_up_its_thread_and_not_an_attempt(shop, settings, monkeypatch):
    settings.STEWARD_JOB_THREADS = 2
    monkeypatch.setattr(bulkhead, "SLOW_SECONDS", 0)
    monkeypatch.setitem(jobs._functions, "ask", lambda work: gateway.run_query(work.actor, "shop", "SELECT 1").sql)
    job = jobs.start(shop.omar, "ask")

    def run():
        jobs.run_job(str(job.pk), 0)
        job.refresh_from_db()
        return job.status, job.attempt

    with bulkhead.as_job("jobs"):
        query(Source.objects.get(name="shop"))
        assert run() == ("queued", 0)
        assert Context().run(query, Source.objects.get(name="shop")) == "ran"  # chat has places of its own
    assert run() == ("done", 1)
