"""A file, and accounts that log in through single sign-on."""

import pytest
from django.core.management import CommandError

from governance.actors import EntryPoint
from governance.identity.sso import Person, admit
from governance.models import Grant, Identity, User


@pytest.fixture
def log_in(shop, provider):
    return lambda name, subject: admit(EntryPoint.REST, Person(provider.issuer, subject, name, "", frozenset(), None))


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("name", "users: [{name: joon, role: admin}]"),
        ("name", "users: [{name: joon, role: admin, sso_subject: the-real-one}]"),
        ("user", "grants: [{user: joon, source: shop, table: orders}]"),
        ("stewards", "sources: [{name: shop, stewards: [joon]}]"),
        ("approvers", "services: [{name: web, repository: 'https://git.example.com/a.git', approvers: [joon]}]"),
        ("owner", "quality_rules: [{source: shop, table: orders, column: id, kind: unique, owner: joon}]"),
    ],
)
def test_whoever_took_a_name_first_gets_nothing_from_a_file(apply, log_in, place, text):
    log_in("Joon", "someone-else")
    with pytest.raises(CommandError, match=rf"\[0\]\.{place}: Joon logs in through single sign-on.*sso_subject"):
        apply(text)
    assert (User.objects.get(username="Joon").role, Identity.objects.get().subject) == ("user", "someone-else")


def test_an_entry_with_the_subject_reaches_the_account(apply, log_in):
    joon = log_in("joon", "007")
    apply("users: [{name: joon, sso_subject: 007}]\ngrants: [{user: joon, source: shop, table: orders}]")
    assert Grant.objects.get().user == joon


@pytest.mark.parametrize("name", ["mina", "newcomer"])
def test_the_subject_links_a_local_or_new_account(apply, log_in, name):
    User.objects.update(password="pbkdf2$usable")
    text = f"users: [{{name: {name}, sso_subject: s1}}]\ngrants: [{{user: {name}, source: shop, table: orders}}]"
    assert "password" not in apply(text)
    user = log_in("another name", "s1")
    assert (user.username, user.has_usable_password()) == (name, False)
    with pytest.raises(CommandError, match="Another user has this identity"):
        apply("users: [{name: second, sso_subject: s1}]")


def test_a_link_needs_a_provider(apply):
    with pytest.raises(CommandError, match=r"users\[0\]\.sso_subject: Single sign-on is not set up"):
        apply("users: [{name: joon, sso_subject: s1}]")
