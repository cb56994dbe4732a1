"""Examples in the approval queue, with the approved examples that a proposed one repeats or contradicts."""

import re
from collections.abc import Iterator

import sqlglot
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from catalog.engines import dialect_of
from catalog.errors import Conflict, Refused
from catalog.info import TermInfo, derived
from catalog.snapshot import Snapshot
from fewshot.examples import services
from fewshot.examples.selectors import ExampleInfo, ExclusionReason, describe, examples_of, show, with_approved
from fewshot.models import Example
from fewshot.question_key import normalise
from governance import approvals, curation, gateway
from governance.access import access_of
from governance.actors import Actor
from governance.approvals import Options, Review
from governance.models import ApprovalRequest, Role

# Only what cannot change the meaning. Any other word, and the order of the words, can.
_COURTESY = re.compile(
    r"^(?:(?:please|can you|could you|show|list|tell|give|get|find|me|us|what's|what|is|are)\b[ ,]*)+"
    r"|\b(?:the|please)\b|,(?!\d)"
    r"|[은는이가을를]?(?:좀)?(?:(?:알려|보여|구해)(?:줘|주세요)|(?:얼마|뭐|무엇)(?:야|예요|인가요|입니까))(?=\0|$)"
    r"|[은는](?=\0|$)"
)


def clashes(reviewer: Actor, example: ExampleInfo) -> Iterator[str]:
    """Yield a warning for each, among those that the reviewer may see."""
    access = access_of(reviewer)
    curated = set(curation.visible(reviewer, Example).filter(source=example.source.id).values_list("pk", flat=True))
    question, sql = _gist(example.question, access.terms), _meaning(example)
    for other in examples_of(example.source).values():
        if other.id == example.id or other.state != Example.State.APPROVED or other.id not in curated:
            continue
        asks_same, runs_same = _gist(other.question, access.terms) == question, _meaning(other) == sql
        if not (asks_same or runs_same) or show(access, other, list(other.entities)) == ExclusionReason.HIDDEN:
            continue
        if not runs_same:
            sentence = _("Contradiction: the approved example “%(question)s” asks the same, with other SQL.")
        elif asks_same:
            sentence = _("Duplicate: the approved example “%(question)s” asks the same, with the same SQL.")
        else:
            sentence = _("Duplicate: the approved example “%(question)s” has the same SQL, under another wording.")
        yield sentence % {"question": other.question}


def _gist(question: str, terms: tuple[TermInfo, ...]) -> list[str]:
    text, *values = normalise(question, terms).split("\0")
    return [*_COURTESY.sub(" ", text).split(), *(" ".join(value.split()) for value in values)]


@derived(maxsize=4096)
def _meaning(example: ExampleInfo) -> str:
    """Its SQL, whatever its layout, case, quoting and aliases, and the order of its conditions."""
    source, dialect = example.source, dialect_of(example.source).name
    schema: dict[str, dict[str, dict[str, str]]] = {}
    for table in (source.tables[pk] for pk in example.analysis.columns):
        columns = {exp.to_identifier(name, quoted=True).sql(dialect): "text" for name in table.column_named}
        schema.setdefault(f'"{table.schema}"', {})[exp.to_identifier(table.name, quoted=True).sql(dialect)] = columns
    try:
        tree = sqlglot.parse_one(example.analysis.text, dialect)
        tree = qualify(tree, dialect, db=source.default_schema, schema=dict(schema), canonicalize_table_aliases=True)
        if isinstance(tree, exp.Select):
            _drop_output_names(tree)
        for node in reversed(list(tree.find_all(exp.And, exp.Or, exp.EQ, exp.NEQ, exp.Join))):
            _put_in_order(node)
        return tree.sql(dialect)
    except SqlglotError:  # the guard reads more than sqlglot can qualify
        return " ".join(example.analysis.text.split())


def _drop_output_names(select: exp.Select) -> None:
    outputs = {each.alias_or_name: each.unalias() for each in select.selects}
    for ordered in select.args["order"].expressions if select.args.get("order") else ():
        if isinstance(key := ordered.this, exp.Column) and not key.table and key.name in outputs:
            key.replace(outputs[key.name].copy())
    select.set("expressions", [each.unalias() for each in select.selects])


def _put_in_order(node: exp.Expr) -> None:
    if isinstance(node, exp.Join):
        if node.kind in ("INNER", "OUTER"):  # both go without saying
            node.set("kind", None)
    elif isinstance(node, exp.And | exp.Or):
        combine = exp.and_ if isinstance(node, exp.And) else exp.or_
        node.replace(combine(*sorted(node.flatten(), key=lambda each: each.sql())))
    else:
        first, second = sorted([node.this, node.expression], key=lambda each: each.sql())
        node.set("this", first)
        node.set("expression", second)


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
        if show(access, described, list(described.entities)) != ExclusionReason.HIDDEN:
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
    if example.analysis.has_values:
        warnings.append(_("Its SQL holds values, so it is kept from people who see only some rows of its tables."))
    if example.analysis.personal:
        warnings.append(_("Its SQL holds personal values. Readers and models get it without them."))
    return Review(effects, warnings)


def _run(reviewer: Actor, request: ApprovalRequest) -> None:
    gateway.run_query(reviewer, _reviewed(reviewer, request).source.name, request.payload["sql"])


def _apply(reviewer: Actor, request: ApprovalRequest, options: Options) -> Example:
    example = services.lock(reviewer, int(request.object_id))
    _reviewed(reviewer, request)
    return services.set_state(reviewer, example, Example.State.APPROVED, request.decision_reason)


def _suppose(reviewer: Actor, request: ApprovalRequest, catalog: Snapshot) -> Snapshot:
    example = _reviewed(reviewer, request)
    return catalog.with_source(
        with_approved(catalog.sources[example.source.name], Example(example.id, **request.payload))
    )


def register_kinds() -> None:
    fields = {"question": gettext_lazy("Question"), "sql": gettext_lazy("SQL"), "note": gettext_lazy("Review note")}
    approvals.register(
        approvals.Kind(
            services.KIND,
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
