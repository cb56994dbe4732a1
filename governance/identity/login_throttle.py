"""Limits guesses at passwords, and the records that strangers can cause, whichever processes they reach."""

import json
import math
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from catalog.errors import TooMany
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.models import AuditHead, AuditRecord, LoginAttempt, User

WINDOW = timedelta(minutes=15)
ACCOUNTS_AN_ADDRESS = 10  # an office shares one address
REFUSED_ENTRIES = 50  # the most that are audited in one window


def count_attempt(entry_point: EntryPoint, typed_name: str, address: str) -> None:
    """Call it before checking the password, and outside any transaction. It counts as failed until `forgive`."""
    if not (limit := settings.STEWARD_LOGIN_ATTEMPTS):
        return
    now = timezone.now()
    LoginAttempt.objects.filter(at__lte=now - WINDOW).delete()
    # Stored before the others are counted, so that guesses sent at the same moment see each other.
    attempt = LoginAttempt.objects.create(account=_key(typed_name), address=_network(address), at=now)
    others = LoginAttempt.objects.exclude(pk=attempt.pk).order_by("-at")
    limits = {"account": limit, "address": limit * ACCOUNTS_AN_ADDRESS}
    recent = {by: list(others.filter(**{by: getattr(attempt, by)})[:most]) for by, most in limits.items()}
    if not (full := [by for by in limits if len(recent[by]) == limits[by]]):
        return
    attempt.delete()  # or further attempts would extend the lockout for ever
    by = max(full, key=lambda by: recent[by][-1].at)
    # Once a lockout: strangers must not be able to fill a trail that cannot be emptied.
    if LoginAttempt.objects.filter(pk=recent[by][0].pk, reported=False).update(reported=True):
        user = None if "\0" in typed_name else User.objects.filter(username=_name(typed_name)).first()
        audit.record(Actor.stranger(entry_point), audit.Event.LOGIN_THROTTLED, user, by=by, address=attempt.address)
    seconds = math.ceil((recent[by][-1].at + WINDOW - now).total_seconds())
    message = _("Too many logins have failed. Try again in %(minutes)d min, or ask an admin for a link.")
    raise TooMany(message % {"minutes": math.ceil(seconds / 60)}, retry_after=seconds, code="login_throttled")


def forgive(user: User) -> None:
    """They have shown who they are. Guesses at other accounts still count against their address."""
    LoginAttempt.objects.filter(account=_key(user.username)).delete()


def record_refused_entry(entry_point: EntryPoint, code: str, address: str) -> None:
    """For a bad token or origin. Once a window for each address: strangers must not be able to fill the trail."""
    details = {"code": code, "address": _network(address)}
    if _is_news(entry_point, details):  # asked without the lock first, so that a flood holds nobody up
        with transaction.atomic():
            AuditHead.objects.select_for_update().get_or_create(pk=1)
            if _is_news(entry_point, details):
                audit.record(Actor.stranger(entry_point), audit.Event.ENTRY_REFUSED, None, source_id=None, **details)


def _is_news(entry_point: EntryPoint, details: dict[str, str]) -> bool:
    latest = AuditRecord.objects.filter(event=audit.Event.ENTRY_REFUSED)[:REFUSED_ENTRIES]
    since = timezone.now() - WINDOW
    recent = [(each.door, json.loads(each.details)) for each in latest if each.at > since]
    return len(recent) < REFUSED_ENTRIES and (entry_point, details) not in recent


def _name(typed_name: str) -> str:
    return User.normalize_username(typed_name.strip()[:1000])  # as the login form reads it


def _key(typed_name: str) -> str:
    return salted_hmac("steward.login", _name(typed_name), algorithm="sha256").hexdigest()


def _network(address: str) -> str:
    """One IPv6 subscriber holds a whole /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return ""
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address
