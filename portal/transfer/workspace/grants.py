"""The `grants` section. Grants add up, so an edited grant has to replace the old one, or it would tighten nothing."""

import math
from collections.abc import Hashable

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from governance import curation
from governance.access.policies import GrantTerms
from governance.models import Grant
from governance.models.grants import EVERYTHING
from portal.transfer.workspace.lookup import at
from portal.transfer.workspace.run import Run, columns_of
from portal.transfer.workspace.schema import GrantEntry


def apply_grants(run: Run, entries: list[GrantEntry]) -> list[Grant]:
    """Return the grants that stay although the file, which names their holder and source, does not list them."""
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
