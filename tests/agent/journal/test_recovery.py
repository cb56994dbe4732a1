"""Leases, fencing and checkpoints. tests/portal/entry_points/test_processes.py does the same to real processes."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agent.journal import leases
from agent.journal.writer import Journal, Superseded
from agent.models import Turn
from agent.routes import model as conversation
from agent.runner import MAX_STARTS, run_turn
from agent.turns import events as transcript
from agent.turns import services as turns
from governance.audit import Event
from governance.models import AuditRecord
from tests.support.model_server import sql


class Died(BaseException):
    pass


def start(actor, message="How much was ordered?"):
    return turns.start_turn(actor, turns.Question(message))


def expire_and_sweep():
    Turn.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    leases.sweep(run_turn)


def die_at(monkeypatch, name, nth):
    real, calls = getattr(conversation, name), []

    def dying(*args, **options):
        calls.append(name)
        if len(calls) == nth:
            raise Died
        return real(*args, **options)

    monkeypatch.setattr(conversation, name, dying)


@pytest.mark.parametrize(("name", "nth"), [("ask_one", 1), ("run_call", 1), ("ask_one", 2)])
def test_a_turn_goes_on_from_its_checkpoint_and_repeats_nothing(shop, model, monkeypatch, name, nth):
    model.script(sql("SELECT sum(amount) FROM orders"), "It is 220.")
    die_at(monkeypatch, name, nth)
    turn = start(shop.mina)
    with pytest.raises(Died):
        run_turn(turn.pk, 0)
    expire_and_sweep()

    events = transcript.events_after(shop.mina, turn.pk, 0)
    assert [e["type"] for e in events] == ["accepted", "tool_call", "result", "tool_result", "text", "done"]
    assert events[-1]["turn"]["text"] == "It is 220."
    assert len(model.requests) == 2
    assert AuditRecord.objects.filter(event=Event.QUERY_RUN).count() == 1


def test_a_task_delivered_twice_runs_once(shop):
    turn = start(shop.omar, "sales")
    assert leases.claim(turn.pk, 0) is not None
    assert leases.claim(turn.pk, 0) is None


def test_a_live_lease_is_not_swept(shop):
    leases.claim(start(shop.omar, "sales").pk, 0)
    swept = []
    leases.sweep(lambda *task: swept.append(task))
    assert swept == []


def test_a_slow_worker_cannot_write_once_another_has_taken_over(shop):
    slow = Journal(leases.claim(start(shop.omar, "sales").pk, 0))
    leases.claim(slow.turn.pk, 1)
    slow.text("late")
    with pytest.raises(Superseded):
        slow.save()
    assert Turn.objects.get().text == ""


def test_stopping_a_turn_cancels_the_work_that_holds_it(shop):
    turn = leases.claim(start(shop.omar, "sales").pk, 0)
    with leases.holding(turn) as cancellation:
        leases.watch(renew=True)
        assert not cancellation.requested
        turns.cancel_turn(shop.omar, turn.pk)
        leases.watch(renew=True)
        assert cancellation.requested


def test_a_turn_that_keeps_killing_its_worker_is_given_up(shop):
    turn = start(shop.omar, "sales")
    for attempt in range(MAX_STARTS):
        leases.claim(turn.pk, attempt)
    expire_and_sweep()
    assert transcript.show_turn(shop.omar, turn.pk)["error"]["code"] == "interrupted"


def test_a_turn_that_no_worker_takes_is_ended(shop, settings):
    settings.STEWARD_TURN_TIMEOUT = 2 * settings.STEWARD_LEASE_SECONDS
    turn, queued = start(shop.omar, "sales"), []
    for _ in range(3):
        Turn.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
        leases.sweep(lambda *task: queued.append(task))
    assert (len(queued), transcript.show_turn(shop.omar, turn.pk)["error"]["code"]) == (2, "no_worker")
