import json

import pytest
from django.db.models import F
from django.test import Client

from governance.identity import login_throttle
from governance.identity.login_throttle import WINDOW
from governance.models import AuditRecord, LoginAttempt, User
from portal.websocket.consumer import Caller


@pytest.fixture(autouse=True)
def _mina(db, settings):
    settings.STEWARD_LOGIN_ATTEMPTS = 2
    User.objects.create_user("mina", password="right")


def attempt(name, password="wrong", address="192.0.2.1"):
    return Client().post("/login", {"username": name, "password": password}, REMOTE_ADDR=address)


@pytest.mark.parametrize("name", ["mina", "nobody"])
def test_an_account_is_throttled_from_any_address_whether_or_not_it_exists(name):
    assert [attempt(name).status_code, attempt(f" {name}", address="192.0.2.2").status_code] == [200, 200]
    for _ in range(2):
        refused = attempt(name, "right", "192.0.2.3")
        assert (refused.status_code, "Too many logins" in refused.text) == (429, True)
        assert 0 < int(refused["Retry-After"]) <= WINDOW.total_seconds()
    assert AuditRecord.objects.filter(event="login_throttled").count() == 1
    assert "nobody" not in str([*AuditRecord.objects.values(), *LoginAttempt.objects.values()])
    LoginAttempt.objects.update(at=F("at") - WINDOW)
    assert attempt(name, "right").status_code == (302 if name == "mina" else 200)


def test_a_login_forgives_its_own_account_but_not_its_address(settings):
    for _ in range(2):
        assert [attempt("mina").status_code, attempt("mina", "right").status_code] == [200, 302]
    settings.STEWARD_LOGIN_ATTEMPTS = 1
    for n in range(10):
        assert attempt("mina", "right", "2001:db8::1").status_code == 302
        assert attempt(f"guess{n}", address=f"2001:db8::{n}").status_code == 200
    assert attempt("mina", "right", "2001:db8::ffff").status_code == 429
    assert attempt("mina", "right", "2001:db8:1::1").status_code == 302


def test_guesses_at_the_old_password_count_as_failed_logins(client):
    client.force_login(User.objects.get())

    def change(old):
        new = dict.fromkeys(["new_password1", "new_password2"], "a long new phrase")
        return client.post("/account", {"form": "password", "old_password": old, **new})

    assert [change("wrong").status_code for _ in range(2)] == [200, 200]
    refused = change("right")
    assert (refused.status_code, "Too many logins" in refused.text, "Retry-After" in refused) == (429, True, True)
    assert User.objects.get().check_password("right")
    assert AuditRecord.objects.filter(event="login_failed", actor="mina").count() == 2
    LoginAttempt.objects.update(at=F("at") - WINDOW)
    assert (change("right").status_code, LoginAttempt.objects.count()) == (302, 0)


def refused_entries():
    records = AuditRecord.objects.filter(event="entry_refused").reverse()
    return [(record.actor, record.door, *json.loads(record.details).values()) for record in records]


def test_bad_tokens_are_recorded_once_an_address_and_only_so_many_in_a_window(client, monkeypatch):
    monkeypatch.setattr(login_throttle, "REFUSED_ENTRIES", 2)

    def knock(host):
        headers = {"Authorization": "Bearer stw_wrong"}
        assert client.get("/api/v1/tokens", headers=headers, REMOTE_ADDR=f"192.0.2.{host}").status_code == 401

    assert client.get("/api/v1/tokens").status_code == 401
    for host in (1, 1, 2, 3):
        knock(host)
    assert refused_entries() == [("(anonymous)", "rest", "bad_token", f"192.0.2.{host}") for host in (1, 2)]
    monkeypatch.setattr(login_throttle, "WINDOW", WINDOW * 0)
    knock(1)
    assert len(refused_entries()) == 3


@pytest.mark.parametrize(
    ("headers", "codes"),
    [
        ({b"authorization": b"Bearer stw_wrong"}, ["bad_token"]),
        ({b"origin": b"https://elsewhere.example"}, ["bad_origin"]),
        ({b"origin": b"http://localhost"}, []),
        ({}, []),
    ],
)
def test_a_handshake_with_a_bad_token_or_origin_is_recorded(headers, codes):
    scope = {"path": "/ws/chat/", "client": ("192.0.2.1", 1), "headers": [(b"host", b"localhost"), *headers.items()]}
    assert [Caller(scope).admit(), Caller(scope).admit()] == [None, None]
    assert refused_entries() == [("(anonymous)", "websocket", code, "192.0.2.1") for code in codes]
