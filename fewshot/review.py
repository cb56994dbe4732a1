"""Examples in the approval queue."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Conflict, Refused
from catalog.snapshot import Snapshot
from fewshot import examples
from fewshot.library import ExampleInfo, describe, with_approved
from fewshot.likeness import clashes
from fewshot.models import Example
from fewshot.showing import Why, show
from governance import approvals, curation, gateway
from governance.access import access_of
from governance.actors import Actor
from governance.approvals import Options, Review
from governance.models import ApprovalRequest, Role


def _reviewed(reviewer: Actor, request: ApprovalRequest) -> ExampleInfo:
    example = Example.objects.filter(pk=request.object_id).first()
    if example is None or example.contents != request.payload or example.state != Example.State.DRAFT:
        raise Conflict(_("The example has been changed or deleted since. Reject the request."), code="stale_request")
    return runnable(reviewer, example)


def runnable(reviewer: Actor, example: Example) -> ExampleInfo:
    access = access_of(reviewer)
    readable = curation.editable(reviewer, Example).filter(pk=example.pk).exists()
    if readable and (policy := access.policies.get(example.source.name)):
        described = describe(example, policy.source)
        if show(access, described, list(described.entities)) != Why.HIDDEN:
            return described
    message = _("Approving runs the SQL under your own grants, and they do not show all that it reads.")
    raise Refused(message, code="reviewer_lacks_grants")


def _review(reviewer: Actor, request: ApprovalRequest, options: Options) -> Review:
    example = _reviewed(reviewer, request)
    effects = [_("If the SQL runs under your grants, it guides the model on similar questions.")]
    warnings = list(clashes(reviewer, example))
    if example.roles:
        roles = ", ".join(f"{table} = {role}" for table, role in example.named_roles.items())
        effects.append(_("It guides SQL on other entities too, by these roles: %(roles)s.") % {"roles": roles})
    elif example.entities and request.payload["portable"]:
        warnings.append(_("It cannot guide other entities: it reads or names several, or its SQL names its own."))
    if example.reading.has_values:
        warnings.append(_("Its SQL holds values, so it is kept from people who see only some rows of its tables."))
    if example.reading.personal:
        warnings.append(_("Its SQL holds personal values. Readers and models get it without them."))
    return Review(effects, warnings)


def _run(reviewer: Actor, request: ApprovalRequest) -> None:
    gateway.run_query(reviewer, _reviewed(reviewer, request).source.name, request.payload["sql"])


def _apply(reviewer: Actor, request: ApprovalRequest, options: Options) -> Example:
    example = examples.lock(reviewer, int(request.object_id))
    _reviewed(reviewer, request)
    return examples.set_state(reviewer, example, Example.State.APPROVED, request.decision_reason)


def _suppose(reviewer: Actor, request: ApprovalRequest, catalog: Snapshot) -> Snapshot:
    example = _reviewed(reviewer, request)
    return catalog.with_source(
        with_approved(catalog.sources[example.source.name], Example(example.id, **request.payload))
    )


def register_kinds() -> None:
    fields = {"question": gettext_lazy("Question"), "sql": gettext_lazy("SQL"), "note": gettext_lazy("Review note")}
    approvals.register(
        approvals.Kind(
            examples.KIND,
            gettext_lazy("Example"),
            Role.STEWARD,
            lambda request: _("Use the example “%(question)s”") % {"question": request.subject},
            _review,
            _apply,
            fields,
            trial=_run,
            suppose=_suppose,
        )
    )
