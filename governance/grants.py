"""What makes a grant sound: on saving it, and after a sync has changed its table."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import StewardError
from catalog.info import SourceInfo
from catalog.models import Column
from governance import curation, guard
from governance.models import Grant
from governance.models.grants import EVERYTHING


def closed_grants(grants: Iterable[Grant]) -> dict[int, str]:
    """Return, by id, those that a sync has closed, each with the reason."""
    sources = {source.id: source for source in snapshot.current().sources.values()}
    faults = {grant.pk: _misfits(grant, sources[grant.source_id]) for grant in grants if grant.source_id in sources}
    return {pk: " ".join(found.values()) for pk, found in faults.items() if found}


def _misfits(grant: Grant, source: SourceInfo) -> dict[str, str]:
    """Return, by field, why the grant does not fit its table as last synced. Such a grant shows nothing."""
    if grant.table_id is None:
        return {}
    table = source.tables.get(grant.table_id)
    if table is None:
        return {"table": _("This table is no longer in the source.")}
    faults = {}
    for field, names in {"hide": grant.hide, "mask": grant.mask, "reveal": set(grant.reveal) - {EVERYTHING}}.items():
        if missing := sorted(set(names) - table.column_named.keys()):
            message = _("%(table)s has no column named %(column)s.")
            faults[field] = message % {"table": table.name, "column": ", ".join(missing)}
    if grant.hide and table.column_named.keys() <= set(grant.hide):
        faults["hide"] = _("Every column is hidden. Show at least one, or delete the grant.")
    if grant.rows:
        try:
            guard.bound_row_filter(grant.rows, source, table, {})
        except StewardError as error:
            faults["rows"] = error.message
    return faults


def validate_grant(grant: Grant, stored: Grant | None) -> None:
    if grant.source.managed:
        raise ValidationError({"source": _("A mart cannot be granted. Its owner can ask to share it, on its page.")})
    grant.rows = grant.rows.strip()
    if not isinstance(grant.mask, dict) or not all(mask in Column.Mask.values for mask in grant.mask.values()):
        raise ValidationError({"mask": _("Give each masked column one of the masks “full” and “partial”.")})
    if grant.table is None:
        _validate_whole_source(grant)
    elif grant.table.source_id != grant.source_id:
        raise ValidationError({"table": _("Choose a table of the source %(source)s.") % {"source": grant.source}})
    elif faults := _misfits(grant, snapshot.current().sources[grant.table.source.name]):
        raise ValidationError(faults)
    _refuse_cancelled_restriction(grant)


def _validate_whole_source(grant: Grant) -> None:
    limits = {"hide": grant.hide, "mask": grant.mask, "rows": grant.rows, "reveal": set(grant.reveal) - {EVERYTHING}}
    message = _("A grant of the whole source cannot name columns or filter rows. Choose a table.")
    if faults := {field: message for field, value in limits.items() if value}:
        raise ValidationError(faults)


def _refuse_cancelled_restriction(grant: Grant) -> None:
    """Grants add up, so beside a grant of the whole source a restriction would only look as if it held."""
    now = timezone.now()
    if grant.expires_at and grant.expires_at <= now:
        return
    others = Grant.objects.filter(
        Q(expires_at=None) | Q(expires_at__gt=now), source=grant.source, group=grant.group, user=grant.user
    ).exclude(pk=grant.pk)
    holder = grant.group or grant.user
    if grant.table is None:
        if restricted := next((other.table for other in others if other.restricts), None):
            message = _(
                "%(holder)s has a restricted grant on %(table)s, which a grant of the whole source would cancel. "
                "Grant the other tables one by one, or delete that grant."
            )
            raise ValidationError({"table": message % {"holder": holder, "table": restricted}})
    elif grant.restricts and others.filter(table=None).exists():
        message = _(
            "%(holder)s has a grant of the whole source, which would cancel this restriction. "
            "Replace that grant with grants of single tables first."
        )
        raise ValidationError({"table": message % {"holder": holder}})


def register_rules() -> None:
    curation.register(Grant, curation.Rule(validate=validate_grant))
