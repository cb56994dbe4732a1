"""Changes to the glossary: made at once for a steward of the term, and queued for anyone else.

Values are a term's fields by name, with `source` as a source's name or "". Errors are `StewardError`s.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.signals import post_save
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from catalog.errors import Conflict, Invalid, NotFound
from catalog.fields import Level
from catalog.models import Source, Term
from catalog.semantic.terms import describe_term
from catalog.snapshot import Snapshot
from catalog.text.normalize import tidy
from governance import approvals, curation
from governance.access import access_of
from governance.actors import Actor, require_unmanaged
from governance.approvals import Options, Review
from governance.curation.resources import TERM
from governance.curation.rules import check_author, fit_to_source
from governance.models import ApprovalRequest, Role

CREATE, UPDATE, DELETE = "term_create", "term_update", "term_delete"
FIELDS = TERM.editable
Values = Mapping[str, Any]


def readable_terms(actor: Actor) -> QuerySet[Term]:
    """The approved terms that they may see, and all that they curate."""
    curated = curation.visible(actor, Term).values("pk")
    return Term.objects.filter(Q(pk__in=[term.id for term in access_of(actor).terms]) | Q(pk__in=curated))


def find_term(actor: Actor, name: str, source: str | None = None) -> Term:
    named = readable_terms(actor).filter(name__iexact=tidy(name.replace("\0", ""))).select_related("source")
    found = [term for term in named if not source or _shown(term)["source"] == source]
    if not source and len(general := [term for term in found if term.source is None]) == 1:
        return general[0]  # there is no other way to name it
    if not found:
        raise NotFound(_("No term named %(name)s is available to you.") % {"name": name}, code="unknown_term")
    if len(found) > 1:
        message = _("Several terms are named %(name)s. Say which source you mean, or use the glossary page.")
        raise Invalid(message % {"name": name}, code="ambiguous_term")
    return found[0]


@curation.as_invalid()
def create_term(actor: Actor, values: Values, reason: str = "") -> Term | ApprovalRequest:
    term = Term(owner=actor.user.username, level=min(Level.INTERNAL, actor.user.clearance))
    _assign(actor, term, values)
    if _stewards(actor, term):
        return curation.save(actor, term)
    _check_proposal(actor, term, None)
    after = {name: value for name, value in _shown(term).items() if value}
    return approvals.submit(actor, _request(CREATE, term, reason, {}, after))


@curation.as_invalid()
@transaction.atomic
def update_term(actor: Actor, pk: int, values: Values, reason: str = "") -> Term | ApprovalRequest:
    stored = _readable(actor, pk)
    term = copy(stored)
    _assign(actor, term, values)
    if _stewards(actor, stored) and _stewards(actor, term):
        return curation.save(actor, term)
    if stored.source and term.source and stored.source != term.source:
        raise Invalid(_("Only a steward of both sources can move a term. Propose a new term instead."))
    _check_proposal(actor, term, stored)
    old, new = _shown(stored), _shown(term)
    if not (changed := [name for name in FIELDS if old[name] != new[name]]):
        raise Invalid(_("The term says this already. Give what should change."), code="no_change")
    request = _request(UPDATE, stored, reason, {n: old[n] for n in changed}, {n: new[n] for n in changed})
    request.source, request.level = stored.source or term.source, max(stored.level, term.level)
    return approvals.submit(actor, request)


@transaction.atomic
def delete_term(actor: Actor, pk: int, reason: str = "") -> ApprovalRequest | None:
    term = _readable(actor, pk)
    if not _stewards(actor, term):
        return approvals.submit(actor, _request(DELETE, term, reason, _shown(term), {}))
    curation.delete(actor, term)
    return None


def _stewards(actor: Actor, term: Term) -> bool:
    if term.source_id:
        return actor.stewarded_sources().filter(pk=term.source_id).exists()
    return actor.has_role(Role.STEWARD)


def _locked(terms: QuerySet[Term], pk: int) -> Term | None:
    """Lock its source first, as `curation` does."""
    Source.lock(*terms.filter(pk=pk).values_list("source", flat=True))
    return terms.select_for_update(of=["self"]).filter(pk=pk).first()


def _readable(actor: Actor, pk: int) -> Term:
    if term := _locked(readable_terms(actor), pk):
        return term
    raise NotFound(_("There is no such term."), code="unknown_term")


def _assign(actor: Actor, term: Term, values: Values) -> None:
    for name, value in values.items():
        setattr(term, name, _source(actor, value) if name == "source" else value)


def _source(actor: Actor, name: str) -> Source | None:
    if not name:
        return None
    stewarded = {source.name: source for source in actor.stewarded_sources()}
    source = stewarded.get(name) or Source.objects.get(pk=access_of(actor).policy(name).source.id)
    require_unmanaged(source)
    return source


def _check_proposal(actor: Actor, term: Term, stored: Term | None) -> None:
    """Against what the requester can see, so that an error tells them of nothing else."""
    term.clean_fields()
    term.clean()
    if term.source:
        access = access_of(actor)
        access.policy(term.source.name)
        fit_to_source(term, access.sources[term.source.name])
    check_author(actor, term, stored, readable_terms(actor))


def _shown(term: Term) -> dict[str, Any]:
    return {name: field.dump(term) for name, field in FIELDS.items()}


def _request(kind: str, term: Term, reason: str, before: Values, after: Values) -> ApprovalRequest:
    request = ApprovalRequest(kind=kind, subject=term.name, reason=reason, source=term.source, level=term.level)
    request.before, request.after, request.payload = before, after, after
    if term.pk:
        request.point_at(term)
    return request


def _target(reviewer: Actor, request: ApprovalRequest) -> Term:
    """Return the term as it is now, unless approving would undo an edit that the requester never saw."""
    if request.kind == CREATE:
        return Term()
    term = curation.editable(reviewer, Term).filter(pk=request.object_id).first()
    if term is None:
        raise Conflict(_("The term has been deleted or moved since. Reject the request."), code="stale_request")
    now = _shown(term)
    if edited := [str(TERM.labels[name]) for name, value in request.before.items() if now[name] != value]:
        message = _("The term has been edited since, in: %(fields)s. Reject the request, and ask for a new one.")
        raise Conflict(message % {"fields": ", ".join(edited)}, code="stale_request")
    return term


def _review(reviewer: Actor, request: ApprovalRequest, options: Options) -> Review:
    _target(reviewer, request)
    warnings = []
    if request.kind == UPDATE:
        before, after = request.before, request.after
        lowered = "level" in after and Level[after["level"].upper()] < Level[before["level"].upper()]
        unlinked = any(set(before[name]) - set(after[name]) for name in ("tables", "columns") if name in after)
        if lowered or unlinked or after.get("source") == "" or before.get("condition"):
            warnings.append(_("This change can show the term to people who do not see it now."))
    return Review(warnings=warnings)


def _apply(reviewer: Actor, request: ApprovalRequest, options: Options) -> Term | None:
    if request.object_id:
        _locked(Term.objects.all(), int(request.object_id))
    term = _target(reviewer, request)
    if request.kind == DELETE:
        curation.delete(reviewer, term)
        return None
    return curation.save(reviewer, _changed(reviewer, request, term))


def _suppose(reviewer: Actor, request: ApprovalRequest, catalog: Snapshot) -> Snapshot:
    term = _target(reviewer, request)
    terms = [each for each in catalog.terms if each.id != term.pk]
    if request.kind != DELETE and _changed(reviewer, request, term).state == Term.State.APPROVED:
        with curation.as_invalid():
            described = describe_term(term, catalog.sources[term.source.name] if term.source else None)
        terms.append(replace(described, id=term.pk or approvals.UNSAVED))
    return replace(catalog, terms=tuple(sorted(terms, key=lambda each: each.name)))


def _changed(reviewer: Actor, request: ApprovalRequest, term: Term) -> Term:
    values = dict(request.payload)
    if "level" in values:
        values["level"] = Level[values["level"].upper()]
    if "source" in values:  # by id, as it may have been renamed since
        term.source = request.source if values.pop("source") else None
    _assign(reviewer, term, values)
    return term


def _follow_level(instance: Term, **signal: Any) -> None:
    """Requests quote their term, so they must be as well hidden as it is."""
    about = ApprovalRequest.objects.filter(object_type=Term._meta.label_lower, object_id=instance.pk)
    about.filter(level__lt=instance.level).update(level=instance.level)


def register_kinds() -> None:
    fields, choices = TERM.labels, TERM.choices
    for name, label, title in (
        (CREATE, gettext_lazy("New term"), gettext_lazy("Add the term %(name)s")),
        (UPDATE, gettext_lazy("Change to a term"), gettext_lazy("Change the term %(name)s")),
        (DELETE, gettext_lazy("Deletion of a term"), gettext_lazy("Delete the term %(name)s")),
    ):
        kind = approvals.Kind(name, label, Role.STEWARD, partial(_title, title), _review, _apply, fields, choices)
        approvals.register(replace(kind, suppose=_suppose))
    post_save.connect(_follow_level, Term)


def _title(template: StrOrPromise, request: ApprovalRequest) -> str:
    return template % {"name": request.subject}
