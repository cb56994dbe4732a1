import re
import uuid
from datetime import timedelta

import polib
import pytest
from django.contrib.auth.tokens import default_token_generator
from django.template.loader import render_to_string
from django.test import Client

from agent.models import Thread
from catalog.errors import Conflict, Refused
from governance.actors import Actor, EntryPoint
from governance.identity import api_tokens
from governance.models import AuditRecord, Role, User
from portal.http.login_links import invitation_path, setup_path
from tests.support.paths import ROOT

pytestmark = pytest.mark.django_db

PORTAL = ROOT / "portal"
OLD, NEW = "an old pass phrase", "a new pass phrase"


@pytest.fixture
def mina():
    return User.objects.create_user("mina", password=OLD)


@pytest.fixture
def boss():
    return Actor(User.objects.create_user("boss", password=OLD, role=Role.ADMIN), EntryPoint.ADMIN)


@pytest.fixture
def as_mina(client, mina):
    client.force_login(mina)
    return client


def trail():
    return list(AuditRecord.objects.order_by("number").values_list("event", "actor", "object_name"))


def can_log_in(name, password):
    return Client().login(username=name, password=password)


def set_up(client, link, name, password=NEW):
    return client.post(link, {"username": name, "password1": password, "password2": password})


def accept(client, link, password=NEW):
    form_url = client.get(link).headers.get("Location", link)
    return client.post(form_url, {"new_password1": password, "new_password2": password})


@pytest.mark.parametrize(
    ("path", "then"),
    [("/", "/ai/chat"), ("/account", "/account"), ("/admin/", "/admin/"), ("/admin/login/", "/admin/")],
)
def test_a_visitor_is_sent_to_the_one_login_page(client, path, then):
    assert client.get(path, follow=True).redirect_chain[-1][0] == f"/login?next={then}"


@pytest.mark.parametrize("logout", ["/logout", "/admin/logout/"])
def test_login_and_logout_are_audited(client, mina, logout):
    assert client.post("/login", {"username": "mina", "password": OLD}).url == "/ai/chat"
    assert client.get(logout).status_code == 405
    assert client.post(logout).url == "/login"
    assert client.cookies["steward_left"].value == str(User.objects.get(username="mina").pk)
    assert trail() == [("user_logged_in", "mina", ""), ("user_logged_out", "mina", "")]


def test_login_does_not_lead_to_another_site(client, mina):
    response = client.post("/login?next=https://elsewhere.invalid/", {"username": "mina", "password": OLD})
    assert response.url == "/ai/chat"


@pytest.mark.parametrize(("typed", "kept"), [("mina", "mina"), (OLD, ""), ("nul\0", "")])
def test_a_failed_login_keeps_only_a_real_name(client, mina, typed, kept):
    assert client.post("/login", {"username": typed, "password": "wrong"}).status_code == 200
    assert trail() == [("login_failed", "(anonymous)", kept)]
    assert AuditRecord.objects.get().details == "{}"


def test_only_the_owner_opens_a_thread(as_mina, mina, boss):
    mine, theirs = (Thread.objects.create(user=user, title="t").pk for user in (mina, boss.user))
    statuses = [as_mina.get(f"/ai/chat?thread={pk}").status_code for pk in (mine, theirs, uuid.uuid4(), "junk")]
    assert statuses == [200, 404, 404, 404]


@pytest.mark.parametrize(("role", "linked"), [(Role.USER, False), (Role.STEWARD, True), (Role.ADMIN, True)])
def test_the_sidebar_links_admin_for_staff(client, role, linked):
    client.force_login(User.objects.create_user("someone", role=role))
    assert ('href="/admin/"' in client.get("/ai/chat").text) == linked


@pytest.mark.parametrize(
    ("role", "path", "unfolded"),
    [(Role.USER, "/ai/chat", False), (Role.USER, "/lineage", True), (Role.STEWARD, "/ai/chat", True)],
)
def test_the_engineering_pages_are_folded_away_for_a_user(client, role, path, unfolded):
    client.force_login(User.objects.create_user("someone", role=role))
    before, _mark, rest = client.get(path).text.partition('<details id="data-tools"')
    folded = rest.partition("</details>")[0]
    assert folded.startswith(" open>") == unfolded
    assert all(f"</i>{each}</a>" in folded for each in ("SQL editor", "Lineage", "Pipelines", "CDC"))
    assert all(f"</i>{each}</a>" in before for each in ("Chat", "Explore", "Catalog"))


def test_errors_have_pages_of_their_own(as_mina):
    assert "You cannot open this page" in as_mina.get("/admin/", follow=True).text
    assert "There is nothing here" in as_mina.get("/nowhere").text
    assert "This form has expired" in Client(enforce_csrf_checks=True).post("/login").text
    assert "Something went wrong" in render_to_string("500.html")


@pytest.mark.parametrize("path", ["/ai/chat", "/account", "/nowhere"])
def test_pages_have_no_inline_code_and_load_nothing_from_elsewhere(as_mina, path):
    assert not re.search(
        r"<script(?![^>]* src=)|<style| style=| on\w+=|(src|href)=\"(https?:)?//", as_mina.get(path).text
    )


def test_changing_the_password_ends_other_logins_only(as_mina, mina):
    elsewhere = Client()
    elsewhere.force_login(mina)
    change = {"form": "password", "new_password1": NEW, "new_password2": NEW}
    as_mina.post("/account", {**change, "old_password": "wrong"})
    assert can_log_in("mina", OLD)
    as_mina.post("/account", {**change, "old_password": OLD})
    assert can_log_in("mina", NEW)
    assert (as_mina.get("/account").status_code, elsewhere.get("/account").status_code) == (200, 302)
    assert trail() == [("login_failed", "mina", "mina"), ("password_set", "mina", "mina")]


def test_a_token_is_shown_once_and_can_be_revoked(as_mina, mina):
    response = as_mina.post("/account", {"form": "token", "name": "laptop"})
    secret = response.context["secret"]
    assert f"Bearer {secret}" in response.text
    assert "no-store" in response["Cache-Control"]
    assert api_tokens.token_user(secret) == mina
    later = as_mina.get("/account").text
    assert "laptop" in later
    assert secret not in later
    as_mina.post(f"/account/tokens/{mina.tokens.get().pk}/revoke")
    assert api_tokens.token_user(secret) is None


def test_another_users_token_cannot_be_revoked(as_mina, boss):
    token, secret = api_tokens.create_token(boss, boss.user, "theirs")
    assert as_mina.post(f"/account/tokens/{token.pk}/revoke").status_code == 404
    assert api_tokens.token_user(secret) == boss.user


def test_an_invitation_works_once(client, boss):
    link = invitation_path(boss, User.objects.create_user("jun"))
    assert accept(client, link, "123").status_code == 200
    assert accept(client, link).url == "/ai/chat"
    assert "no longer works" in accept(Client(), link, OLD).text
    assert can_log_in("jun", NEW)
    assert trail() == [("user_invited", "boss", "jun"), ("password_set", "jun", "jun"), ("user_logged_in", "jun", "")]


def test_an_invitation_expires(client, boss, mina, monkeypatch):
    link = invitation_path(boss, mina)
    later = default_token_generator._now() + timedelta(days=4)
    monkeypatch.setattr(default_token_generator, "_now", lambda: later)
    assert "no longer works" in accept(client, link).text


def test_a_deactivated_user_has_no_invitation(client, boss, mina):
    link = invitation_path(boss, mina)
    mina.is_active = False
    mina.save()
    assert "no longer works" in accept(client, link).text
    with pytest.raises(Conflict):
        invitation_path(boss, mina)


def test_only_an_admin_invites(mina):
    with pytest.raises(Refused):
        invitation_path(Actor(User.objects.create_user("curator", role=Role.STEWARD), EntryPoint.ADMIN), mina)


def test_the_setup_link_makes_one_admin(client):
    link = setup_path()
    assert set_up(client, link + "x", "first").status_code == 410
    assert set_up(client, link, "first", "123").status_code == 200
    assert set_up(client, link, "first").url == "/admin/"
    assert set_up(Client(), link, "second").status_code == 410
    assert list(User.objects.values_list("username", "role")) == [("first", "admin")]
    assert trail() == [("admin_set_up", "first", "first"), ("user_logged_in", "first", "")]
    User.objects.update(is_active=False)
    assert client.get(link).status_code == 410
    assert client.get(setup_path()).status_code == 200


def test_the_setup_link_is_dead_while_an_admin_can_log_in(client, boss):
    assert set_up(client, setup_path(), "second").status_code == 410


def test_setup_claims_an_admin_without_a_password_but_nobody_else(client, mina):
    User.objects.create(username="root", role=Role.ADMIN)
    assert "belongs to another account" in set_up(client, setup_path(), "mina").text
    assert set_up(client, setup_path(), "root").url == "/admin/"
    assert can_log_in("root", NEW)
    assert can_log_in("mina", OLD)


def test_every_message_in_the_scripts_has_its_korean():
    scripts = "".join(path.read_text(encoding="utf-8") for path in (PORTAL / "static/steward/js").rglob("*.js"))
    compiled = polib.mofile(str(PORTAL / "locale/ko/LC_MESSAGES/djangojs.mo"))
    assert set(re.findall(r'gettext\(\s*"(.+?)"[,)]', scripts)) == {entry.msgid for entry in compiled}
