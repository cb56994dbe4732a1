import pytest
from django.db.models import F
from django.test import Client

from governance.logins import WINDOW
from governance.models import AuditRecord, LoginAttempt, User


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
