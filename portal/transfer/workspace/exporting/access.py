"""The `sources`, `users` and `grants` sections."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC

from django.utils.translation import gettext as _

from catalog.models.schema import MART_STORE, Source
from governance import curation
from governance.curation.grants import closed_grants
from governance.identity.accounts import uses_provider
from governance.models import Grant, Role, User
from governance.models.grants import EVERYTHING
from portal.transfer.workspace.exporting.entries import Entry, Export, filled, level_name

# A URL is written out only if it is plainly a file or an address: a login or any parameter may be a secret.
_HARMLESS_URL = re.compile(r"(sqlite|duckdb):///[^$?]+|\w+://[\w.\-\[\]]*(:\d+)?(/[\w.\-/]*)?")


def sources(export: Export) -> Iterator[Entry]:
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


def users(export: Export) -> Iterator[Entry]:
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


def grants(export: Export) -> Iterator[Entry]:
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
