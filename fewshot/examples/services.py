"""An example's life: drafted by a steward, approved through the queue, suspended by a schema change, retired."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Conflict, Invalid, NotFound, StewardError
from catalog.models import Source
from fewshot.examples.selectors import ExampleInfo, ExclusionReason, describe, examples_of, show
from fewshot.models import Example, ExampleSettings
from governance import approvals, audit, curation
from governance.access import Clearance, access_of
from governance.access.clearance import stewarded_by
from governance.actors import Actor, require_role, require_unmanaged
from governance.models import ApprovalRequest, Role
from governance.models.approvals import REASON_CHARS
from governance.workbench import schema_changes
from governance.workbench.models.changes import Breakage

KIND = "example"
State = Example.State
_STATE_FIELDS = ("state", "state_by", "state_at", "state_reason")
_ENDS_REVIEW = {State.APPROVED: Breakage.State.RESTORED, State.RETIRED: Breakage.State.RETIRED}


@transaction.atomic
def save_example(actor: Actor, example: Example, reason: str = "") -> Example:
    """Create or change it, and send it to review. Raise as `curation.save` does. If nothing differs, do nothing."""
    if draft(actor, example):
        _submit(actor, example, reason)
    return example


@transaction.atomic
def propose_example(actor: Actor, example: Example, reason: str = "") -> ApprovalRequest:
    """For anyone whose own answer it is, which the caller has checked. It is a draft until a steward approves it."""
    require_unmanaged(example.source)
    Source.lock(example.source_id)
    example.clean()
    with curation.as_invalid():
        example.clean_fields()
        _check(example)
    twins = Example.objects.filter(source=example.source, question__iexact=example.question)
    if twins.filter(Clearance.to_read(actor).covering()).exists():
        message = _("This question has been proposed already. If its example is wrong, give the answer a thumbs-down.")
        raise Conflict(message, code="already_proposed")
    _mark(actor, example, State.DRAFT, _("Proposed from an answer."))
    example.save()
    request = _submit(actor, example, reason)
    audit.record(actor, audit.Event.OBJECT_CREATED, example, after=request.after)
    return request


def draft(actor: Actor, example: Example) -> bool:
    """Save it, and say whether anything changed. If so it is a draft, and what was asked about it before is closed."""
    list(_pending(example).select_for_update())  # first, as a reviewer locks the request first
    stored = Example.objects.filter(pk=example.pk).first()
    curation.save(actor, example)
    if changed := (stored is None or stored.contents != example.contents):
        approvals.close(actor, _pending(example))
    return changed


@transaction.atomic
def submit_example(actor: Actor, pk: int, reason: str = "") -> ApprovalRequest:
    """Send a rejected, suspended or retired example to review again."""
    example = lock(actor, pk)
    if example.state == State.APPROVED or _pending(example).exists():
        raise Conflict(_("This example is approved or waiting for review already."), code="wrong_state")
    require_sound(example)
    if example.state != State.DRAFT:
        set_state(actor, example, State.DRAFT, reason)
    return _submit(actor, example, reason)


@transaction.atomic
def retire_example(actor: Actor, pk: int, reason: str) -> Example:
    list(_pending(Example(pk=pk)).select_for_update())
    example = lock(actor, pk)
    if not reason.strip() or len(reason) > REASON_CHARS or "\0" in reason:
        message = _("Give a reason for retiring it, of at most %(limit)d characters.")
        raise Invalid(message % {"limit": REASON_CHARS}, code="reason_required")
    if example.state == State.RETIRED:
        raise Conflict(_("This example is retired already."), code="wrong_state")
    approvals.close(actor, _pending(example))
    return set_state(actor, example, State.RETIRED, reason.strip())


@transaction.atomic
def delete_example(actor: Actor, example: Example) -> None:
    approvals.close(actor, _pending(example))
    curation.delete(actor, example)


@transaction.atomic
def import_example(actor: Actor, example: Example, state: str | None) -> None:
    """For a workspace file, whose author could grant anything, and so stands in for the reviewer.

    With no `state`, new contents are approved, while a retirement and unchanged contents stay as they are.
    Contents that a schema change broke are not approved by a file that merely still holds them.
    """
    require_role(actor, Role.ADMIN)
    was = example.state
    if draft(actor, example):
        state = state or (State.RETIRED if was == State.RETIRED else State.APPROVED)
    elif state == State.APPROVED and schema_changes.causes_of(KIND, [example.pk]):
        return
    if state and state != example.state:
        if state == State.APPROVED:
            _check(example)
        approvals.close(actor, _pending(example))
        set_state(actor, example, State(state), _("From a workspace file."))


def described(example: Example) -> ExampleInfo | None:
    """Return None if it names what has left its source."""
    return _described([example]).get(example.pk)


def annotate(listed: Iterable[Example]) -> None:
    """Give each `described`, and as `request` the id of its pending request or None."""
    known, requests = _described(listed), dict(_in_review().values_list("object_id", "pk"))
    for example in listed:
        vars(example).update(described=known.get(example.pk), request=requests.get(str(example.pk)))


def _described(listed: Iterable[Example]) -> dict[int, ExampleInfo]:
    wanted = {example.source_id for example in listed}
    sources = (source for source in snapshot.current().sources.values() if source.id in wanted)
    return {pk: each for source in sources for pk, each in examples_of(source).items()}


def _in_review() -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(kind=KIND, status=ApprovalRequest.Status.PENDING)


def lock(actor: Actor, pk: int) -> Example:
    """Lock its source first, as `curation` does."""
    require_role(actor, Role.STEWARD)
    Source.lock(*Example.objects.filter(pk=pk).values_list("source", flat=True))
    if example := curation.editable(actor, Example).select_for_update(of=["self"]).filter(pk=pk).first():
        return example
    raise NotFound(_("There is no such example, or it is not yours to change."), code="unknown_example")


def set_state(actor: Actor, example: Example, state: State, reason: str) -> Example:
    before = {"state": example.state}
    _mark(actor, example, state, reason)
    example.save(update_fields=_STATE_FIELDS)
    audit.record(actor, audit.Event.OBJECT_CHANGED, example, before=before, after={"state": state}, reason=reason)
    if state in _ENDS_REVIEW:
        schema_changes.settle(actor, KIND, example.pk, _ENDS_REVIEW[state])
    return example


def _mark(actor: Actor, example: Example, state: State, reason: str) -> None:
    example.state, example.state_reason = state, reason
    example.state_by, example.state_at = actor.user.username, timezone.now()


def _pending(example: Example) -> QuerySet[ApprovalRequest]:
    return _in_review().filter(object_id=str(example.pk))


def _submit(actor: Actor, example: Example, reason: str) -> ApprovalRequest:
    request = ApprovalRequest(
        kind=KIND, subject=str(example), reason=reason, source=example.source, level=example.level
    )
    request.payload = example.contents
    request.after = {"question": example.question, "sql": example.sql, "note": example.note}
    request.point_at(example)
    return approvals.submit(actor, request)


def require_sound(example: Example) -> None:
    with curation.as_invalid():
        _check(example)


def _check(example: Example) -> None:
    try:
        example.level = describe(example, snapshot.describe(example.source)).analysis.level
    except StewardError as error:
        raise ValidationError({"sql": error.message}) from error


def _validate(actor: Actor, example: Example, stored: Example | None) -> None:
    """Every save comes through here, so no entry point can change an example and leave it approved."""
    if stored and stored.contents == example.contents:
        return
    if not example.question:
        raise ValidationError({"question": _("This field cannot be blank.")})
    _check(example)
    if not Clearance.to_manage(actor).covers(example.level):
        raise ValidationError({"sql": _("It reads data above your clearance.")})
    twins = curation.visible(actor, Example).filter(source=example.source, question__iexact=example.question)
    if twins.exclude(pk=example.pk).exists():
        raise ValidationError({"question": _("This source has an example for this question already. Change that one.")})
    _mark(actor, example, State.DRAFT, _("Edited.") if stored else "")


def _stewarded(actor: Actor) -> Q:
    covers, sources = Clearance.to_manage(actor).covers, snapshot.current().sources.values()
    # A table's level may have been raised since the example was saved.
    raised = [pk for source in sources for pk, each in examples_of(source).items() if not covers(each.analysis.level)]
    return stewarded_by(actor) & ~Q(pk__in=raised)


def _withheld(actor: Actor) -> Q:
    """Those that someone else wrote, with values from data that the actor's grants do not show."""
    access, sources = access_of(actor), snapshot.current().sources.values()
    valued = (each for source in sources for each in examples_of(source).values() if each.analysis.has_values)
    unseen = {str(each.id) for each in valued if isinstance(show(access, each, list(each.entities)), ExclusionReason)}
    # The latest request is its last writer's. One from a workspace file has none: it is configuration, like a metric.
    requests = ApprovalRequest.objects.filter(kind=KIND, object_id__in=unseen).order_by("pk")
    writers = dict(requests.values_list("object_id", "requester"))
    return Q(pk__in=[int(pk) for pk, writer in writers.items() if writer != actor.user.pk])


def register_rules() -> None:
    curation.register(
        Example,
        curation.Rule(
            Role.STEWARD,
            "source",
            stewarded=_stewarded,
            withheld=_withheld,
            kept=(*_STATE_FIELDS, "level"),
            validate_for=_validate,
            confidential=lambda example: True,  # its constants are data, and levels change
        ),
    )
    curation.register(ExampleSettings, curation.Rule())
