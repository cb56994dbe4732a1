"""Evaluation sets and their cases. A steward curates the cases of their sources, up to their clearance.

Cases are imported from JSON Lines, with `{id?, db, question, instructions?, gold_sql?, category?}` on each line.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Invalid, Refused, StewardError
from catalog.fields import Level
from catalog.info import SourceInfo, derived
from catalog.models import Source
from fewshot.examples.selectors import ExampleInfo, ExclusionReason, describe, show
from fewshot.models import EvaluationCase, EvaluationSet, Example
from governance import curation
from governance.access import Access, Clearance, access_of
from governance.access.clearance import stewarded_by
from governance.access.quoting import Redactor, open_policy
from governance.actors import Actor, require_role
from governance.guard import guard
from governance.models import Role

MOST_BYTES = 2_000_000
MOST_CASES = 2000
_TEXTS = {"id": "label", "question": "question", "instructions": "instructions", "category": "category"}
_KNOWN = {*_TEXTS, "db", "gold_sql"}


def read_cases(text: str, sources: Iterable[Source]) -> dict[int, EvaluationCase]:
    """Return unsaved cases that belong to no set, by line number."""
    named = {source.name: source for source in sources}
    if text.lstrip().startswith("["):
        raise Invalid(_("This is a JSON array. Write one object on each line, as `jq -c '.[]'` does."))
    # Not `splitlines`: JSON leaves U+2028 and the like unescaped.
    written = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = {number: line for number, line in enumerate(written, 1) if line.strip()}
    if not 0 < len(lines) <= MOST_CASES:
        raise Invalid(_("A file needs 1 to %(limit)d questions, one on each line.") % {"limit": MOST_CASES})
    cases, seen = {}, dict[tuple[str, str], int]()
    for number, line in lines.items():
        with on_line(number):
            case = cases[number] = _case(_object(line), named)
            if (first := seen.setdefault((case.source.name, case.label or case.message), number)) != number:
                raise Invalid(_("It repeats line %(line)d. Give each an id of its own.") % {"line": first})
    return cases


@contextmanager
def on_line(number: int) -> Iterator[None]:
    try:
        with curation.as_invalid():
            yield
    except Invalid as error:
        raise Invalid(_("Line %(line)d: %(fault)s") % {"line": number, "fault": error.message}) from error


def _object(line: str) -> dict[str, Any]:
    try:
        entry = json.loads(line)
        json.dumps(entry, ensure_ascii=False).encode()  # raises for half a surrogate pair
    except json.JSONDecodeError as error:
        message = _("This is not a JSON object, from column %(column)d. Write one on each line, and nothing else.")
        raise Invalid(message % {"column": error.colno}) from error
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        raise Invalid(_("This is not a JSON object. Write one whole object on each line."))
    return {key.strip().lower(): value for key, value in entry.items()}


def _case(entry: dict[str, Any], sources: Mapping[str, Source]) -> EvaluationCase:
    keys = entry.get("gold_sql")
    if keys is None and (unknown := sorted(entry.keys() - _KNOWN)):  # a misspelt key must not mean "unanswerable"
        message = _("It has %(field)s but no gold_sql. For a question that has no answer, give gold_sql as [].")
        raise Invalid(message % {"field": unknown[0][:100]})
    name = str(entry.get("db") or "").strip()
    if name not in sources:
        message = _("db must name a source that you steward (%(sources)s), and is “%(name)s”.")
        raise Invalid(message % {"name": name[:100], "sources": ", ".join(sorted(sources)[:20]) or "–"})
    case = EvaluationCase(source=sources[name], gold_sql=[keys] if isinstance(keys, str) else keys)
    if keys is None:
        case.gold_sql = []
    for key, field in _TEXTS.items():
        value = entry.get(key)
        if not isinstance(value, str | int | None):
            raise Invalid(_("%(field)s must be text.") % {"field": key})
        setattr(case, field, "" if value is None else str(value).strip())
    case.clean_fields(exclude=["set", "source"])
    case.clean()
    return case


def visible_cases(actor: Actor) -> QuerySet[EvaluationCase]:
    return curation.visible(actor, EvaluationCase).select_related("source")


def runnable_cases(actor: Actor) -> QuerySet[EvaluationCase]:
    """Also those whose values are withheld from the actor: a score tells nothing of them."""
    cases = EvaluationCase.objects.select_related("source")
    return cases if actor.has_role(Role.ADMIN) else cases.filter(within_reach(actor, cases))


def quotes_unseen_data(redactor: Redactor, access: Access, source_id: int, keys: Iterable[str]) -> bool:
    """The rule for an example's values holds for a key's too."""
    source = redactor.source(source_id)
    for sql in keys:
        if source is None or (example := _as_example(source, sql)) is None:
            if not redactor.sees_source(source):
                return True
        elif example.analysis.has_values and isinstance(show(access, example, list(example.entities)), ExclusionReason):
            return True
    return False


@derived(maxsize=8192)
def _as_example(source: SourceInfo, sql: str) -> ExampleInfo | None:
    try:
        return describe(Example(sql=sql), source)
    except StewardError:
        return None


def _withheld(actor: Actor) -> Q:
    redactor, access = Redactor(actor), access_of(actor)
    others = EvaluationCase.objects.exclude(written_by=actor.user.pk).values_list("pk", "source", "gold_sql")
    return Q(pk__in=[pk for pk, source_id, keys in others if quotes_unseen_data(redactor, access, source_id, keys)])


@transaction.atomic
def import_cases(actor: Actor, into: EvaluationSet, text: str) -> int:
    """All or nothing. A case with the same id, or with no id the same question, is replaced. Return how many."""
    require_role(actor, Role.STEWARD)
    stored = {_identity(case): case.pk for case in runnable_cases(actor).filter(set=into)}
    withheld = set(stored.values()) - set(visible_cases(actor).values_list("pk", flat=True))
    cases = read_cases(text, actor.stewarded_sources())
    for number, case in cases.items():
        case.set, case.pk = into, stored.get(_identity(case))
        case._state.adding = case.pk is None
        with on_line(number):
            if case.pk in withheld:
                raise Invalid(_("It would replace someone else's case, whose values your grants do not show."))
            curation.save(actor, case)
    return len(cases)


@transaction.atomic
def delete_set(actor: Actor, doomed: EvaluationSet) -> None:
    _require_whole(actor, doomed)
    curation.delete(actor, doomed)


def within_reach(actor: Actor, cases: QuerySet[Any]) -> Q:
    """Which of these cases, or copies of cases, a steward reads."""
    clearance, reach = Clearance.to_manage(actor), stewarded_by(actor)
    if clearance.covers(*Level):
        return reach
    sources = {source.id: source for source in snapshot.current().sources.values()}
    # A table's level may have been raised since the case was saved.
    listed = cases.filter(reach).values_list("pk", "source", "gold_sql")
    raised = [pk for pk, source, keys in listed if not clearance.covers(_level_now(sources[source], keys))]
    return reach & ~Q(pk__in=raised)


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
    case.written_by_id = actor.user.pk
    policy = open_policy(snapshot.current().sources[case.source.name])
    try:
        case.level = max((guard(sql, policy).level for sql in case.gold_sql), default=Level.PUBLIC)
    except StewardError as error:
        raise ValidationError({"gold_sql": error.message}) from error
    if not Clearance.to_manage(actor).covers(case.level):
        raise ValidationError({"gold_sql": _("It reads data above your clearance.")})


def _require_whole(actor: Actor, whole: EvaluationSet) -> None:
    if whole.cases.exclude(pk__in=runnable_cases(actor)).exists():
        raise Refused(_("This set holds cases that are not yours to change. Ask an admin."))


def _validate_set(actor: Actor, changed: EvaluationSet, stored: EvaluationSet | None) -> None:
    if stored and stored.name != changed.name:
        _require_whole(actor, stored)


def _stewarded_sets(actor: Actor) -> Q:
    return Q(pk__in=runnable_cases(actor).values("set")) | ~Q(pk__in=EvaluationCase.objects.values("set"))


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
            withheld=_withheld,
            kept=("level", "written_by"),
            validate_for=_validate_case,
            confidential=lambda case: True,  # a key's constants are data
        ),
    )
