"""Turns what a single sign-on provider has vouched for into a user, with the groups and the role that it maps to."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from catalog.errors import Refused
from governance import audit, curation
from governance.actors import Actor, EntryPoint
from governance.models import Identity, Role, User

Membership = User.groups.through


@dataclass(frozen=True)
class Person:
    issuer: str
    subject: str
    name: str
    email: str
    groups: frozenset[str]  # Steward's names
    role: Role | None  # none if roles are not the provider's to give


def admit(entry_point: EntryPoint, person: Person) -> User:
    """Return their user, made at the first login, or record a refusal and raise it. Call it outside any transaction."""
    provider = replace(Actor.stranger(entry_point), user=User(username="(single sign-on)", role=Role.ADMIN))
    user = None
    try:
        user = _user_of(provider, person)
        # One after the other, so that a refusal still takes away what the provider has taken away.
        _follow_groups(provider, user, person.groups)
        if person.role:
            _follow_role(provider, user, person.role)
        user.refresh_from_db()
        if not user.is_active:
            raise Refused(_("Your account has been deactivated. Ask an admin."), code="deactivated")
    except Refused as error:
        details = {"code": error.code, "issuer": person.issuer, "sub": person.subject, "name": person.name}
        audit.record(Actor.stranger(entry_point), audit.Event.LOGIN_FAILED, user, source_id=None, **details)
        raise
    return user


def _user_of(provider: Actor, person: Person) -> User:
    known = User.objects.filter(identity__issuer=person.issuer, identity__subject=person.subject)
    if not known.exists():
        with suppress(IntegrityError, ValidationError):  # a login in another tab, or a namesake's, was quicker
            _create(provider, person)
    if user := known.first():
        return user
    message = _(
        "Another account has your user name or e-mail address. If it is yours, ask an admin to link it to this"
        " subject: %(subject)s"
    )
    raise Refused(message % {"subject": person.subject}, code="account_exists")


@transaction.atomic
def _create(provider: Actor, person: Person) -> None:
    """Makes nothing if an account looks like theirs: a name or an address proves nothing, so an admin must say."""
    user = User(username=re.sub(r"[^\w.@+-]", "_", User.normalize_username(person.name))[:150])
    with suppress(ValidationError):
        validate_email(person.email)
        user.email = person.email if len(person.email) <= 254 else ""
    alike = Q(username__iexact=user.username)
    if user.email:
        alike |= Q(email__iexact=user.email) | Q(username__iexact=user.email)
    if not User.objects.filter(alike).exists():
        curation.save(provider, user)
        curation.save(provider, Identity(user=user, issuer=person.issuer, subject=person.subject))


def _locked(user: User) -> User:
    """In the order in which curation locks. Saving a copy read earlier could undo what an admin has just done."""
    if admins := curation.rule_for(User).lock:
        list(admins().select_for_update(no_key=True))
    return User.objects.select_for_update(no_key=True).get(pk=user.pk)


@transaction.atomic
def _follow_groups(provider: Actor, user: User, names: frozenset[str]) -> None:
    user = _locked(user)
    held = Membership.objects.filter(user=user)
    by_hand = [each.group for each in held.exclude(pk__in=user.identity.memberships).select_related("group")]
    mapped = [Group.objects.filter(name=name).first() or curation.save(provider, Group(name=name)) for name in names]
    curation.save(provider, user, relations={"groups": [*by_hand, *mapped]})
    given = held.exclude(group__in=by_hand).values_list("pk", flat=True)
    Identity.objects.filter(user=user).update(memberships=list(given))


@transaction.atomic
def _follow_role(provider: Actor, user: User, role: Role) -> None:
    user = _locked(user)
    user.role = role
    try:
        curation.save(provider, user)
    except ValidationError as error:
        message = _(
            "Your groups no longer make you an admin, but you are the last one. Someone else must be one first."
        )
        raise Refused(message, code="last_admin") from error


def _drop_password(actor: Actor, identity: Identity, stored: Identity | None) -> None:
    """A new unusable one, which also ends the account's logins and its set-password links."""
    user = _locked(identity.user)
    user.set_unusable_password()
    user.save(update_fields=["password"])


def register_rules() -> None:
    rule = curation.Rule(kept=("memberships",), lock=curation.rule_for(User).lock, after_save=_drop_password)
    curation.register(Identity, rule)
