"""The `sources`, `users` and `grants` sections."""

import math
import os
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.engines import ENGINES
from catalog.engines.files import FileEngine
from catalog.errors import StewardError
from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance import audit, curation
from governance.access.policies import GrantTerms
from governance.actors import Actor
from governance.curation.grants import closed_grants
from governance.curation.lookup import columns_of
from governance.identity.accounts import uses_provider
from governance.models import Grant, Identity, Role, User
from governance.models.grants import EVERYTHING
from governance.sources.services import Survey, survey_source, sync_source
from portal.transfer.workspace.run import Entries, Export, Run, at, filled, level_name
from portal.transfer.workspace.schema import (
    GrantEntry,
    SourceEntry,
    UserEntry,
)

_FILES = "|".join(name for name, engine in ENGINES.items() if issubclass(engine, FileEngine))
# A URL is written out only if it is plainly a file or an address: a login or any parameter may be a secret.
_HARMLESS_URL = re.compile(rf"({_FILES}):///[^$?]+|\w+://[\w.\-\[\]]*(:\d+)?(/[\w.\-/]*)?")
_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_RELATIVE_FILE = re.compile(r"(?P<scheme>\w+:///)(?P<path>[^/:].*)", re.DOTALL)


@dataclass(frozen=True)
class SurveyedSource:
    """A source as it was read, before the transaction."""

    entry: SourceEntry
    url: str = field(repr=False)
    survey: Survey


def read_source(run: Run, entry: SourceEntry, folder: Path) -> SurveyedSource:
    run.define((Source, entry.name.casefold()))
    known = run.sources.find(entry.name, "name")
    if entry.url:
        url = resolve_url(entry.url, folder)
    elif known:
        url = known.url
    else:
        raise ValidationError({"url": _("A new source needs a URL.")})
    try:
        survey = survey_source(url, known)
    except StewardError as error:
        raise ValidationError({"url": error.message}) from None
    return SurveyedSource(entry, url, survey)


def record_sampling(actor: Actor, surveyed: list[SurveyedSource]) -> None:
    """For a file that was not applied: its sources were read all the same, and no sync's record will say so."""
    for each in surveyed:
        if sampled := len(each.survey.verdicts):
            audit.record(actor, audit.Event.SOURCE_SAMPLED, source=each.entry.name, sampled=sampled, applied=False)


def apply_source(run: Run, surveyed: SurveyedSource) -> Source:
    name = surveyed.entry.name
    source = run.sources.find(name, "name") or run.sources.add(name, Source(name=name))
    run.save(source, surveyed.entry.given("description", "select_ai_profile", "functions") | {"url": surveyed.url})
    sync_source(run.actor, source, surveyed.survey)
    source.refresh_from_db()
    return source


def resolve_url(url: str, folder: Path) -> str:
    """Expand each `${VAR}`, and anchor a relative file path in `folder`."""
    url = expand(url, "url")
    if relative := _RELATIVE_FILE.fullmatch(url):
        return f"{relative['scheme']}{folder}/{relative['path']}"
    return url


def expand(text: str, key: str) -> str:
    return _VARIABLE.sub(lambda variable: _expand(variable, key), text)


def _expand(variable: re.Match[str], key: str) -> str:
    value = os.environ.get(variable[1])
    if not value:
        message = _("The environment variable %(name)s is not set, or is empty.")
        raise ValidationError({key: message % {"name": variable[1]}})
    before, after = variable.string[: variable.start()], variable.string[variable.end() :]
    in_login = re.fullmatch(r"[^/]+://[^/]*", before) and "@" in after
    in_parameter = re.search(r"[?&]\w+=[^&]*\Z", before)
    return quote(value, safe=":") if in_login or in_parameter else value


def export_sources(export: Export) -> Entries:
    taken: Counter[str] = Counter()
    for source in Source.objects.exclude(name=MART_STORE):
        url = source.url
        if not _HARMLESS_URL.fullmatch(url):
            stem = "_".join(["SOURCE", *re.findall("[A-Z0-9]+", source.name.upper()), "URL"])
            taken[stem] += 1
            variable = stem if taken[stem] == 1 else f"{stem}_{taken[stem]}"
            url = f"${{{variable}}}"
            message = _("Before applying the file, set %(variable)s to the URL of the source %(source)s.")
            export.notes.append(message % {"variable": variable, "source": source})
        stewards = User.objects.filter(pk__in=[user.pk for user in curation.related(source, "stewards")])
        names = [user.username for user in stewards.exclude(role=Role.USER)]
        optional = filled(description=source.description, select_ai_profile=source.select_ai_profile)
        yield {"name": source.name, "url": url, **optional, "functions": source.functions, "stewards": names}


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


def export_users(export: Export) -> Entries:
    # What decides access is spelt out even when empty: a key that is left out would keep a later value.
    for user in User.objects.select_related("identity").prefetch_related("groups"):
        yield {
            "name": user.username,
            "role": user.role,
            **filled(email=user.email, daily_tokens=user.daily_tokens),
            "groups": sorted(group.name for group in user.groups.all()),
            "attributes": dict(sorted(user.attributes.items())),
            "clearance": level_name(user.clearance),
            "active": user.is_active,
            "slack_id": user.slack_id,
            **filled(sso_subject=user.identity.subject if uses_provider(user) else ""),
        }


def apply_grants(run: Run, entries: list[GrantEntry]) -> list[Grant]:
    """Return the grants that stay although the file, which names their holder and source, does not list them.

    Grants add up, so an edited grant has to replace the old one, or it would tighten nothing.
    """
    wanted = run.each("grants", entries, _grant)
    # Of entries that differ only in their expiry, the one that lasts longest gives all that the others do.
    by_expiry = sorted(wanted, key=lambda grant: grant.expires_at.timestamp() if grant.expires_at else math.inf)
    contents = set({(_holding(grant), GrantTerms.of(grant)): _contents(grant) for grant in by_expiry}.values())
    holdings = set(map(_holding, wanted))
    tables = {(_holding(grant), grant.table_id) for grant in wanted}
    present, unlisted = set(), []
    for grant in Grant.objects.filter(source__in={grant.source_id for grant in wanted}):
        if _holding(grant) not in holdings:
            continue
        if _contents(grant) in contents and _contents(grant) not in present:
            present.add(_contents(grant))
        elif grant.table_id is None or (_holding(grant), grant.table_id) in tables:
            curation.delete(run.actor, grant)
        else:
            unlisted.append(grant)
    for number, grant in enumerate(wanted):
        if _contents(grant) in contents and _contents(grant) not in present:
            with at(f"grants[{number}]"):
                present.add(_contents(curation.save(run.actor, grant)))
    return unlisted


def _holding(grant: Grant) -> Hashable:
    return grant.group_id, grant.user_id, grant.source_id


def _contents(grant: Grant) -> Hashable:
    return _holding(grant), GrantTerms.of(grant), grant.expires_at


def _grant(run: Run, entry: GrantEntry) -> Grant:
    grant = Grant(
        group=run.group(entry.group, "group") if entry.group else None,
        user=run.user(entry.user, "user") if entry.user else None,
        source=run.sources.get(entry.source, "source"),
        table=None if entry.table == EVERYTHING else run.table_of(entry),
        rows=entry.rows,
        expires_at=entry.expires,
    )
    columns = columns_of(grant.table) if grant.table else None

    def spelt(name: str, key: str) -> str:
        return columns.get(name, key).name if columns else name

    grant.hide = [spelt(name, "hide") for name in entry.hide]
    grant.mask = {spelt(name, "mask"): mask for name, mask in entry.mask.items()}
    grant.reveal = [name if name == EVERYTHING else spelt(name, "reveal") for name in entry.reveal]
    if len(grant.mask) < len(entry.mask):
        raise ValidationError({"mask": _("A column is named twice. Keep one.")})
    return grant


def export_grants(export: Export) -> Entries:
    held = Grant.objects.select_related("group", "user", "source", "table__source")
    faults = closed_grants(held)
    # With a closed grant go its holder's others on that table: applying those alone would delete it.
    closed = {(grant.group, grant.user, grant.table): faults[grant.pk] for grant in held if grant.pk in faults}
    entries = {}
    for grant in held:
        if fault := closed.get((grant.group, grant.user, grant.table)):
            export.leave_out(grant, fault)
            continue
        entry = filled(
            group=grant.group and grant.group.name,
            user=grant.user and grant.user.username,
            source=grant.source.name,
            table=grant.table.short_name if grant.table else EVERYTHING,
            hide=grant.hide,
            mask=dict(sorted(grant.mask.items())),
            reveal=grant.reveal,
            rows=grant.rows,
            expires=grant.expires_at and grant.expires_at.astimezone(UTC).isoformat(),
        )
        entries[str(entry)] = entry
    yield from (entries[text] for text in sorted(entries))
