"""Evaluation sets and their cases. A steward curates the cases of their sources, up to their clearance."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.derived import derived
from catalog.errors import Refused, StewardError
from catalog.fields import Level
from catalog.info import SourceInfo
from fewshot.case_files import on_line, read_cases
from fewshot.models.evaluation import EvaluationCase, EvaluationSet
from governance import curation
from governance.actors import Actor, require_role
from governance.guard import guard
from governance.models import Role
from governance.quoting import open_policy


def visible_cases(actor: Actor) -> QuerySet[EvaluationCase]:
    return curation.visible(actor, EvaluationCase).select_related("source")


@transaction.atomic
def import_cases(actor: Actor, into: EvaluationSet, text: str) -> int:
    """All or nothing. A case with the same id, or with no id the same question, is replaced. Return how many."""
    require_role(actor, Role.STEWARD)
    stored = {_identity(case): case.pk for case in visible_cases(actor).filter(set=into)}
    cases = read_cases(text, actor.stewarded_sources())
    for number, case in cases.items():
        case.set, case.pk = into, stored.get(_identity(case))
        case._state.adding = case.pk is None
        with on_line(number):
            curation.save(actor, case)
    return len(cases)


@transaction.atomic
def delete_set(actor: Actor, doomed: EvaluationSet) -> None:
    _require_whole(actor, doomed)
    curation.delete(actor, doomed)


def within_reach(actor: Actor, cases: QuerySet[Any]) -> Q:
    """Which of these cases, or copies of cases, a steward reads."""
    clearance = actor.user.clearance
    reach = Q(source__in=actor.stewarded_sources(), level__lte=clearance)
    if clearance >= max(Level):
        return reach
    sources = {source.id: source for source in snapshot.current().sources.values()}
    # A table's level may have been raised since the case was saved.
    listed = cases.filter(reach).values_list("pk", "source", "gold_sql")
    return reach & ~Q(pk__in=[pk for pk, source, keys in listed if _level_now(sources[source], keys) > clearance])


def _identity(case: EvaluationCase) -> tuple[int, str]:
    return case.source_id, case.label or case.message


def _level_now(source: SourceInfo, keys: Iterable[str]) -> int:
    return max((level for sql in keys if isinstance(level := _level(source, sql), int)), default=Level.PUBLIC)


@derived(maxsize=8192)
def _level(source: SourceInfo, sql: str) -> int | None:
    """None if nobody could run it."""
    try:
        return guard(sql, open_policy(source)).level
    except StewardError:
        return None


def _validate_case(actor: Actor, case: EvaluationCase, stored: EvaluationCase | None) -> None:
    if stored and (stored.source_id, stored.gold_sql) == (case.source_id, case.gold_sql):
        return
    policy = open_policy(snapshot.current().sources[case.source.name])
    try:
        case.level = max((guard(sql, policy).level for sql in case.gold_sql), default=Level.PUBLIC)
    except StewardError as error:
        raise ValidationError({"gold_sql": error.message}) from error
    if case.level > actor.user.clearance and not actor.has_role(Role.ADMIN):
        raise ValidationError({"gold_sql": _("It reads data above your clearance.")})


def _require_whole(actor: Actor, whole: EvaluationSet) -> None:
    if whole.cases.exclude(pk__in=visible_cases(actor)).exists():
        raise Refused(_("This set holds cases that are not yours to change. Ask an admin."))


def _validate_set(actor: Actor, changed: EvaluationSet, stored: EvaluationSet | None) -> None:
    if stored and stored.name != changed.name:
        _require_whole(actor, stored)


def _stewarded_sets(actor: Actor) -> Q:
    return Q(pk__in=visible_cases(actor).values("set")) | ~Q(pk__in=EvaluationCase.objects.values("set"))


def register_rules() -> None:
    curation.register(
        EvaluationSet,
        curation.Rule(Role.STEWARD, "cases__source", stewarded=_stewarded_sets, validate_for=_validate_set),
    )
    curation.register(
        EvaluationCase,
        curation.Rule(
            Role.STEWARD,
            "source",
            stewarded=lambda actor: within_reach(actor, EvaluationCase.objects.all()),
            kept=("level",),
            validate_for=_validate_case,
            confidential=lambda case: True,  # a key's constants are data
        ),
    )
