"""The whole login, against a provider on loopback. No live provider is used."""

import json
import re
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from django.conf import settings as current
from django.contrib.auth.models import Group
from django.test import Client
from django.urls import clear_url_caches, include, path

from catalog.errors import Conflict
from governance import curation
from governance.access.effective import access_of
from governance.actors import Actor, EntryPoint
from governance.identity import accounts
from governance.models import AuditRecord, Identity, User
from portal import urls
from portal.http.login_links import invitation_path
from portal.settings import sso
from tests.support.asking import client_of
from tests.support.oidc import Provider, new_key

pytestmark = pytest.mark.django_db
GROUPS = {"CN=North,O=Shop": "north", "bi": ["analysts", "finance"]}
OPERATOR = Actor.operator()


@pytest.fixture(scope="module")
def provider():
    """Adds to this process the addresses that the variables add at start-up."""
    with ExitStack() as stack:
        stack.callback(clear_url_caches)
        routes = [*urls.urlpatterns, path("sso/", include("portal.sso.views"))]
        stack.enter_context(mock.patch.object(urls, "urlpatterns", routes))
        clear_url_caches()
        yield stack.enter_context(Provider())


@pytest.fixture(autouse=True)
def configure(provider, settings, monkeypatch):
    def configure(**more):
        for name, value in (provider.variables | {f"STEWARD_OIDC_{name}": more[name] for name in more}).items():
            monkeypatch.setenv(name, value if isinstance(value, str) else json.dumps(value))
        settings.STEWARD_OIDC = sso.read()

    configure(GROUPS=GROUPS)
    return configure


@pytest.fixture
def log_in(provider, client):
    def log_in(**claims):
        """Return the user who is then logged in, if anyone is."""
        client.cookies.clear()
        there = client.get("/sso/login").url
        client.get(provider.authorize(there, **{"sub": "s-1", "preferred_username": "mina"} | claims))
        return User.objects.filter(pk=client.session.get("_auth_user_id")).first()

    return log_in


def groups_of(user):
    return sorted(user.groups.values_list("name", flat=True))


def last_record():
    record = AuditRecord.objects.first()
    return record.event, json.loads(record.details).get("code")


def test_the_button_is_a_link_and_a_first_login_makes_a_plain_user_with_no_grants(provider, client, configure):
    configure(NAME="Acme <ID>")
    page = client.get("/login?next=/account").text
    assert "Acme &lt;ID&gt;" in page
    there = client.get(re.search(r'<a [^>]*href="(/sso/login[^"]*)"', page)[1]).url
    back = client.get(provider.authorize(there, sub="s-1", email="mina@example.com", groups=["admin", "north"]))
    user = User.objects.get()
    assert (back.url, client.get("/account").status_code) == ("/account", 200)
    assert (user.username, user.role, groups_of(user), user.has_usable_password()) == (
        "mina@example.com",
        "user",
        [],
        False,
    )
    assert not access_of(Actor(user, EntryPoint.PAGE)).sources
    record = AuditRecord.objects.first()
    assert (record.event, record.actor, provider.issuer in record.details) == ("user_logged_in", user.username, True)
    assert 0 < client.session.get_expiry_age() <= 12 * 3600


def test_a_login_never_leads_on_to_another_site(provider, client):
    there = client.get("/sso/login", {"next": "//example.com/"}).url
    assert client.get(provider.authorize(there, sub="s-1")).url == "/ai/chat"


def test_a_person_is_their_issuer_and_subject_whatever_their_name(log_in):
    user = log_in(preferred_username="김 하늘 (BI)")
    assert user.username == "김_하늘__BI_"
    assert log_in(preferred_username="renamed", iat=int(time.time()) + 20) == user
    Identity.objects.update(issuer="https://earlier.example.com")
    assert log_in() not in (user, None)


@pytest.mark.parametrize(
    "claims", [{"preferred_username": "Root"}, {"email": "ROOT@example.com", "email_verified": True}]
)
def test_a_local_account_is_not_taken_over(log_in, client, claims):
    root = User.objects.create_superuser("root", "root@example.com", "a password")
    assert log_in(**claims) is None
    assert last_record() == ("login_failed", "account_exists")
    assert "link it to this subject: s-1" in client.get("/login").text
    assert list(User.objects.all()) == [root]
    assert client.post("/login", {"username": "root", "password": "a password"}).url == "/ai/chat"


def test_an_admin_links_an_account_which_then_loses_its_password_and_its_links(log_in, provider):
    mina, browser = User.objects.create_user("mina", password="a password"), Client()
    invitation = invitation_path(OPERATOR, mina)
    browser.force_login(User.objects.create_superuser("root"))
    page = f"/admin/governance/user/{mina.pk}/change/"
    assert f'value="{provider.issuer}"' in browser.get(page).text
    identity = {"TOTAL_FORMS": 1, "INITIAL_FORMS": 0, "0-issuer": provider.issuer, "0-subject": "s-1"}
    form = {"username": "mina", "role": "user", "is_active": "on", "clearance": 1}
    assert browser.post(page, form | {f"identity-{name}": value for name, value in identity.items()}).status_code == 302
    assert AuditRecord.objects.get(object_type="governance.identity").actor == "root"
    assert Client().get(invitation).status_code == 200  # a good link redirects to its form
    assert Client().post("/login", {"username": "mina", "password": "a password"}).status_code == 200
    assert log_in() == mina


def test_an_account_of_the_provider_cannot_come_by_a_password(log_in, client, configure):
    configure(ROLES={"ops": "admin"})
    token = accounts.setup_token()
    user = log_in(groups=["ops"])
    assert "new_password1" not in client.get("/account").text
    words = {"old_password": user.password, "new_password1": "correct horse 9", "new_password2": "correct horse 9"}
    client.post("/account", {"form": "password", **words})
    with pytest.raises(Conflict, match="single sign-on"):
        accounts.invite_user(OPERATOR, user)
    with pytest.raises(Conflict, match="single sign-on"):
        accounts.set_own_password(Actor(user, EntryPoint.PAGE), "correct horse 9")
    assert not accounts.setup_is_open(token)
    current.STEWARD_OIDC = None  # now no admin can log in
    with pytest.raises(Conflict, match="single sign-on"):
        accounts.set_up_admin(EntryPoint.PAGE, token, "mina", "correct horse 9")
    assert not User.objects.get().has_usable_password()


def test_a_deactivated_user_stays_out_and_so_do_their_tokens(log_in):
    program = client_of(Actor(log_in(), EntryPoint.PAGE))
    admin_program = client_of(Actor(User.objects.create_superuser("root"), EntryPoint.PAGE))
    assert program.get("/api/v1/tokens").status_code == 200
    mina = User.objects.get(username="mina")
    assert admin_program.patch(f"/api/v1/users/{mina.pk}", {"is_active": False}, format="json").status_code == 200
    assert log_in() is None
    assert last_record() == ("login_failed", "deactivated")
    assert program.get("/api/v1/tokens").status_code == 401


def test_groups_follow_the_provider_but_for_those_given_by_hand(log_in):
    user = log_in(groups=["bi", "unmapped"])
    assert groups_of(user) == ["analysts", "finance"]
    analysts, finance = user.groups.order_by("name")
    north = Group.objects.create(name="north")
    for groups in ([analysts], [analysts, finance, north]):  # finance is the admin's from here on
        curation.save(OPERATOR, user, relations={"groups": groups})
    assert groups_of(log_in(groups=["bi", "CN=North,O=Shop"])) == ["analysts", "finance", "north"]
    assert groups_of(log_in(groups=[])) == ["finance", "north"]
    change = AuditRecord.objects.filter(event="object_changed").first()
    assert (change.actor, json.loads(change.details)["after"]) == ("(single sign-on)", {"groups": ["finance", "north"]})


@pytest.mark.parametrize("claim", [None, {"bi": True}, [["bi"]]])
def test_a_missing_or_malformed_claim_takes_groups_and_role_away(log_in, configure, claim):
    configure(ROLES={"bi": "steward"})
    user = log_in(groups="bi")
    assert (user.role, user.is_staff, groups_of(user)) == ("steward", True, ["analysts", "finance"])
    user = log_in(groups=claim)
    assert (user.role, user.is_staff, groups_of(user)) == ("user", False, [])


def test_groups_may_come_with_the_user_info_of_the_same_person(log_in):
    assert groups_of(log_in(userinfo={"groups": ["CN=North,O=Shop"]})) == ["north"]
    assert log_in(userinfo={"groups": ["bi"], "sub": "s-2"}) is None


def test_a_role_is_the_admins_to_give_unless_roles_are_mapped(log_in):
    user = log_in()
    user.role = "steward"
    curation.save(OPERATOR, user)
    assert log_in().role == "steward"


def test_the_last_admin_is_refused_rather_than_kept_an_admin(log_in, configure):
    configure(ROLES={"ops": "admin", "bi": "steward"})
    user = log_in(groups=["ops", "bi"])
    assert user.role == "admin"
    assert log_in(groups=[]) is None
    assert (last_record(), groups_of(user)) == (("login_failed", "last_admin"), [])


@pytest.mark.parametrize(
    "fault",
    [
        {"iss": "https://other.example.com"},
        {"aud": "another client"},
        {"azp": "another client"},
        {"exp": 1_000_000},
        {"exp": None},
        {"nonce": "another login's"},
        {"nonce": None},
        {"sub": ""},
        {"sub": 7},
        {"signed": (None, "none")},
        {"signed": ("a shared secret, of thirty-two bytes", "HS256")},
    ],
    ids=str,
)
def test_a_token_that_is_not_right_lets_nobody_in(log_in, fault):
    assert log_in(**fault) is None
    assert (last_record(), User.objects.count()) == (("entry_refused", "sso_unverified"), 0)


def test_a_token_that_another_key_signed_lets_nobody_in(log_in):
    assert log_in(signed=(new_key(), "RS256")) is None


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider, client):
    back = provider.authorize(client.get("/sso/login").url, sub="s-1")
    assert "began in another browser" in Client().get(back, follow=True).text
    assert [client.get(back).url for _ in range(2)] == ["/ai/chat", "/login"]
    assert AuditRecord.objects.filter(event="entry_refused").count() == 1


def test_a_code_of_another_login_fails_at_pkce(provider, client):
    mine, theirs = (provider.authorize(each.get("/sso/login").url, sub="s-1") for each in (client, Client()))
    assert client.get(f"{theirs.partition('&')[0]}&{mine.partition('&')[2]}").url == "/login"
    assert not User.objects.exists()


def test_a_refusal_or_an_outage_at_the_provider_is_told_on_the_login_page(provider, client, settings):
    back = provider.authorize(client.get("/sso/login").url, sub="s-1").replace("code=", "error=")
    assert "The provider did not log you in" in client.get(back, follow=True).text
    settings.STEWARD_OIDC = replace(settings.STEWARD_OIDC, issuer=f"{provider.issuer}/gone")
    assert "cannot be reached" in client.get("/sso/login", follow=True).text
    assert "cannot be reached" not in client.get("/login").text


@pytest.mark.parametrize(
    "fault",
    [
        {"ISSUER": "http://login.example.com"},
        {"CLIENT_ID": ""},
        {"GROUPS": "a=b"},
        {"GROUPS": {"a": 1}},
        {"ROLES": {"a": "root"}},
    ],
    ids=str,
)
def test_a_bad_variable_stops_the_start_and_is_named(configure, fault):
    with pytest.raises(SystemExit, match=f"STEWARD_OIDC_{next(iter(fault))}"):
        configure(**fault)


def test_every_variable_is_documented():
    read = re.findall(r'_(?:variable|mapping)\("(\w+)"', Path(sso.__file__).read_text())
    manual = (current.STEWARD_MANUAL / "configuration.md").read_text()
    assert set(read) == set(re.findall(r"^\| `STEWARD_OIDC_(\w+)`", manual, re.M))
