"""The `users` section, and the stewards of sources."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from governance.identity.accounts import uses_provider
from governance.models import Identity, Role, User
from portal.transfer.workspace.lookup import at
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import SourceEntry, UserEntry


def apply_users(run: Run, entries: list[UserEntry]) -> list[User]:
    users = {}
    # Admins first, so that one file can hand over from the last admin to a new one.
    for number, entry in sorted(enumerate(entries), key=lambda pair: not (pair[1].role == "admin" and pair[1].active)):
        with at(f"users[{number}]"):
            users[number] = _apply_user(run, entry)
    return [users[number] for number in sorted(users)]


def _apply_user(run: Run, entry: UserEntry) -> User:
    user = run.declare_user(entry.name, entry.sso_subject)
    values = entry.given("role", "email", "attributes", "clearance", "daily_tokens", "slack_id")
    if entry.given("active"):
        values["is_active"] = entry.active
    relations = {"groups": [run.group(name, "groups") for name in entry.groups]} if entry.given("groups") else {}
    run.define(run.save(user, values, **relations))
    if entry.sso_subject and not uses_provider(user):
        _link(run, user, entry.sso_subject)
    return user


def _link(run: Run, user: User, subject: str) -> None:
    if not settings.STEWARD_OIDC:
        message = _("Single sign-on is not set up. Set STEWARD_OIDC_ISSUER for this command, or remove this key.")
        raise ValidationError({"sso_subject": message})
    run.save(Identity(user=user), {"issuer": settings.STEWARD_OIDC.issuer, "subject": subject})


def apply_stewards(run: Run, entry: SourceEntry) -> None:
    if not entry.given("stewards"):
        return
    stewards = [run.user(name, "stewards") for name in entry.stewards]
    if plain := next((user for user in stewards if user.role == Role.USER), None):
        message = _("%(user)s cannot steward a source. Give them the steward role.")
        raise ValidationError({"stewards": message % {"user": plain.username}})
    run.save(run.sources.get(entry.name, "name"), {}, stewards=stewards)
