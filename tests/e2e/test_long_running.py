"""What a process does about long outages, a chore that fails, and a listener that stays for days."""

import asyncio
import json
import time

import pytest
from asgiref.testing import ApplicationCommunicator
from django.db import OperationalError
from kombu import Connection

from portal.runtime import scheduler
from portal.runtime.embedded import ThreadSafeChannelLayer
from portal.runtime.workers import RECONNECT_SECONDS, Consumer
from portal.websocket import websocket
from portal.websocket.consumer import Caller
from tests.support.programs import Redis


@pytest.mark.slow
def test_a_worker_tries_redis_every_few_seconds_however_long_it_is_away(monkeypatch, caplog):
    slept = []

    def sleep(seconds):
        if sum(slept) < 300 <= sum(slept) + seconds:
            redis.start()
        slept.append(seconds)

    monkeypatch.setattr("kombu.utils.functional.sleep", sleep)
    with Redis() as redis, Connection(redis.url) as broker:
        redis.stop()
        assert Consumer.ensure_connected(None, broker).connected
    assert sum(slept) <= 300 + RECONNECT_SECONDS
    assert caplog.text.count("The broker is down") >= 300 / RECONNECT_SECONDS


@pytest.mark.django_db(transaction=True)
def test_a_chore_that_fails_does_not_stop_the_next(caplog):
    done = []
    scheduler.do_each(lambda: 1 / 0, lambda: done.append("next"))
    assert done == ["next"]
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.django_db(transaction=True)
def test_a_websocket_that_comes_while_the_database_is_down_is_told_to_retry(monkeypatch):
    def down(caller):
        raise OperationalError("at db.internal")

    async def shake_hands():
        socket = ApplicationCommunicator(websocket, {"type": "websocket", "path": "/ws/chat/", "headers": []})
        await socket.send_input({"type": "websocket.connect"})
        return await socket.receive_output(30), await socket.receive_output(30)

    monkeypatch.setattr(Caller, "admit", down)
    start, rest = asyncio.run(shake_hands())
    assert (start["status"], dict(start["headers"])[b"Retry-After"]) == (503, b"10")
    assert json.loads(rest["body"])["code"] == "database_down"


def test_a_listener_still_hears_after_a_week(monkeypatch):
    async def listen():
        layer, later = ThreadSafeChannelLayer(), time.time() + 7 * 86400
        await layer.group_add("group", "channel")
        monkeypatch.setattr("channels.layers.time.time", lambda: later)
        await layer.group_send("group", {"type": "notification"})
        return await asyncio.wait_for(layer.receive("channel"), 30)

    assert asyncio.run(listen()) == {"type": "notification"}
