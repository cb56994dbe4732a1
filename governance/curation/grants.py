"""What makes a grant sound, and what it really does beside the other grants of those who hold it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.core.exceptions import ValidationError
from django.db.models import QuerySet, TextChoices
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog import snapshot
from catalog.errors import StewardError
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.models import Column
from governance import curation, guard
from governance.access.policies import GrantTerms, build_policy, is_closed
from governance.guard.policy import Rule, openness
from governance.models import Grant, User
from governance.models.grants import EVERYTHING


class State(TextChoices):
    IN_FORCE = "in_force", gettext_lazy("In force")
    OVERRIDDEN = "overridden", gettext_lazy("Limits overridden")
    PARTLY_OVERRIDDEN = "partly_overridden", gettext_lazy("Limits partly overridden")
    DUPLICATE = "duplicate", gettext_lazy("Duplicate")
    IDLE = "idle", gettext_lazy("No effect")
    CLOSED = "closed", gettext_lazy("Closed by a sync")
    EXPIRED = "expired", gettext_lazy("Expired")


@dataclass(frozen=True)
class GrantStatus:
    state: State
    reason: str = ""
    overridden_by: Sequence[Grant] = ()


def statuses(grants: Iterable[Grant]) -> dict[int, GrantStatus]:
    """Say, by id, what each does now. The number of queries does not depend on theirs."""
    listed = list(grants)
    closed, sources = closed_grants(listed), {source.id: source for source in snapshot.current().sources.values()}
    neighbours = Neighbours(listed)

    def status(grant: Grant) -> GrantStatus:
        if grant.expired:
            return GrantStatus(State.EXPIRED)
        if grant.pk in closed:
            return GrantStatus(State.CLOSED, closed[grant.pk])
        source, others = sources[grant.source_id], neighbours.of(grant)
        if grant.user and not grant.user.is_active:
            return GrantStatus(State.IDLE, _("This account is no longer active."))
        if grant.user and grant.table_id and not _rule(grant, source, grant.table_id, grant.user.clearance):
            return GrantStatus(State.IDLE, _("The table is above this user's clearance."))
        if overridden := _overridden(grant, source, others, neighbours):
            return overridden
        if any(_same_access(grant, other) for other in others):
            return GrantStatus(State.DUPLICATE, _("Another grant gives the same. Deleting only one leaves the access."))
        return GrantStatus(State.IN_FORCE)

    return {grant.pk: status(grant) for grant in listed}


class Neighbours:
    """The unexpired grants that open the same tables to any of the same people as one of these."""

    def __init__(self, grants: Sequence[Grant]) -> None:
        self._by_table: dict[tuple[int, int | None], list[Grant]] = defaultdict(list)
        found = Grant.objects.unexpired().filter(source__in={grant.source_id for grant in grants})
        for other in found.select_related("group", "user", "source", "table__source"):
            self._by_table[other.source_id, other.table_id].append(other)
        self._members: dict[int, set[int]] = defaultdict(set)
        for group_id, user_id in User.groups.through.objects.filter(user__is_active=True).values_list("group", "user"):
            self._members[group_id].add(user_id)

    def people(self, grant: Grant) -> set[int]:
        return {grant.user_id} if grant.user_id else self._members[grant.group_id or 0]

    def of(self, grant: Grant) -> list[Grant]:
        """Of a grant of the whole source, only those of the whole source."""
        alike = (other for pk in {None, grant.table_id} for other in self._by_table[grant.source_id, pk])
        people = self.people(grant)
        shared = (other for other in alike if other.holder == grant.holder or people & self.people(other))
        return sorted((other for other in shared if other.pk != grant.pk), key=lambda other: other.pk)


def _overridden(grant: Grant, source: SourceInfo, others: list[Grant], neighbours: Neighbours) -> GrantStatus | None:
    if not (grant.restricts and grant.table_id and (rule := _rule(grant, source, grant.table_id))):
        return None
    limited = {*grant.hide, *grant.mask}
    lifting, freed, wholly = [], set(), False
    for other in others:
        if not (wider := _rule(other, source, grant.table_id)):
            continue
        opened = {column for column in limited if openness(wider.treatment(column)) > openness(rule.treatment(column))}
        # Two row filters add up, as they are meant to. Only a grant with none lifts one.
        if opened or (rule.rows and not wider.rows):
            lifting.append(other)
            if opened == limited and not wider.rows:
                freed |= neighbours.people(other)
                wholly |= other.holder == grant.holder
    if not lifting:
        return None
    people = neighbours.people(grant)
    reason = _("Grants add up, and these show what this one withholds: %(grants)s.") % {"grants": named(lifting)}
    return GrantStatus(
        State.OVERRIDDEN if wholly or (people and people <= freed) else State.PARTLY_OVERRIDDEN, reason, lifting
    )


def named(grants: Sequence[Grant], most: int = 5) -> str:
    return ", ".join([*map(str, grants[:most]), *["…"] * (len(grants) > most)])


def _rule(grant: Grant, source: SourceInfo, table_id: int, clearance: int = Level.RESTRICTED) -> Rule | None:
    terms = replace(GrantTerms.of(grant), table_id=table_id)
    seen = build_policy(source, [terms], {}, clearance).tables.get(table_id)
    return seen.rules[0] if seen else None


def twin_of(grant: Grant) -> Grant | None:
    """Return the same holder's unexpired grant of the very same access, whenever it expires."""
    return next((other for other in _holders_others(grant) if _same_access(grant, other)), None)


def _same_access(grant: Grant, other: Grant) -> bool:
    return grant.holder == other.holder and GrantTerms.of(grant) == GrantTerms.of(other)


def _holders_others(grant: Grant) -> QuerySet[Grant]:
    return (
        Grant.objects.unexpired().filter(source=grant.source, group=grant.group, user=grant.user).exclude(pk=grant.pk)
    )


def closed_grants(grants: Iterable[Grant]) -> dict[int, str]:
    """Return, by id, those that a sync has closed, each with the reason."""
    sources = {source.id: source for source in snapshot.current().sources.values()}
    reasons = {grant.pk: _closure(grant, sources[grant.source_id]) for grant in grants if grant.source_id in sources}
    return {pk: reason for pk, reason in reasons.items() if reason}


def _closure(grant: Grant, source: SourceInfo) -> str:
    if is_closed(GrantTerms.of(grant), source):
        return _("A name that it relies on may now mean other data. A steward can rule on that under Held data.")
    return " ".join(_misfits(grant, source).values())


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
    if not grant.expired:
        _refuse_duplicate(grant)
        _refuse_cancelled_restriction(grant)


def _refuse_duplicate(grant: Grant) -> None:
    """Or deleting the grant would leave the access. Saves take turns on the source's lock, so no two can both pass."""
    if twin := twin_of(grant):
        message = _("This grant exists already, with the id %(id)d. To change when it expires, change that one.")
        raise ValidationError(message % {"id": twin.pk})


def _validate_whole_source(grant: Grant) -> None:
    limits = {"hide": grant.hide, "mask": grant.mask, "rows": grant.rows, "reveal": set(grant.reveal) - {EVERYTHING}}
    message = _("A grant of the whole source cannot name columns or filter rows. Choose a table.")
    if faults := {field: message for field, value in limits.items() if value}:
        raise ValidationError(faults)


def _refuse_cancelled_restriction(grant: Grant) -> None:
    """Grants add up, so beside a grant of the whole source a restriction would only look as if it held."""
    others = _holders_others(grant)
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
