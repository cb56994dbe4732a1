"""A draft as an approval request. Approving fills what is still empty, and overwrites nothing."""

from collections.abc import Mapping
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent.drafting.gaps import KIND, Curated, Subject, subjects_of
from agent.drafting.writing import Draft
from agent.models import ChatModel
from catalog.errors import Conflict
from catalog.models import Source, Table, Term
from catalog.models.glossary import TEXT_CHARS
from governance import approvals, curation
from governance.actors import Actor
from governance.approvals import Options, Review
from governance.models import ApprovalRequest, Role


class Filling(NamedTuple):
    subject: Subject
    description: str  # empty if it keeps the one that it has
    synonyms: list[str]


def request_for(actor: Actor, model: ChatModel, table: Table, drafts: Mapping[str, Draft]) -> ApprovalRequest | None:
    """Return an unsaved request for what the drafts would add, if anything."""
    curated = Curated(actor, table.source).with_requests()
    fillings = _fillings(curated, table, {name: draft for name, draft in drafts.items() if name not in curated.drafted})
    if not fillings:
        return None
    descriptions = {each.subject.name: each.description for each in fillings if each.description}
    synonyms = {each.subject.name: each.synonyms for each in fillings if each.synonyms}
    request = ApprovalRequest(
        kind=KIND,
        subject=table.short_name,
        source=table.source,
        level=max(each.level for each in subjects_of(table) if each.name in drafts),
        payload={"answered": list(drafts)},
        before={"descriptions": dict.fromkeys(descriptions, ""), "synonyms": {name: [] for name in synonyms}},
        after={"model": str(model), "descriptions": descriptions, "synonyms": synonyms},
    )
    request.point_at(table)
    return request


def _fillings(curated: Curated, table: Table, drafts: Mapping[str, Draft]) -> list[Filling]:
    fillings = []
    for subject in subjects_of(table):
        if draft := drafts.get(subject.name):
            description = "" if subject.description else draft.description
            # The description is also the term's definition, which it must have.
            synonyms = curated.claim(subject, draft.synonyms) if subject.description or description else []
            if description or synonyms:
                fillings.append(Filling(subject, description, synonyms))
    return fillings


def _drafts(request: ApprovalRequest) -> dict[str, Draft]:
    descriptions, synonyms = request.after["descriptions"], request.after["synonyms"]
    return {name: Draft(descriptions.get(name, ""), synonyms.get(name, [])) for name in descriptions | synonyms}


def _still_open(reviewer: Actor, request: ApprovalRequest) -> list[Filling]:
    table = curation.editable(reviewer, Table).filter(pk=request.object_id).first()
    if table and (fillings := _fillings(Curated(reviewer, table.source), table, _drafts(request))):
        return fillings
    message = _("All of this has been curated since, or has left the source. Reject the request.")
    raise Conflict(message, code="stale_request")


def _review(reviewer: Actor, request: ApprovalRequest, options: Options) -> Review:
    kept = {each.subject.name: (each.description, each.synonyms) for each in _still_open(reviewer, request)}
    warnings = [_("A model wrote this from names and types. It saw no rows, and may have guessed wrong.")]
    if changed := [name for name, draft in _drafts(request).items() if kept.get(name) != draft]:
        message = _("These have changed since, so only what is still missing will be added: %(names)s.")
        warnings.append(message % {"names": ", ".join(changed)})
    effects = [
        _("The glossary term %(term)s, linked to %(name)s") % {"term": words[0], "name": name}
        for name, (_description, words) in kept.items()
        if words
    ]
    return Review(effects, warnings)


def _apply(reviewer: Actor, request: ApprovalRequest, options: Options) -> None:
    # Locked first, as `curation` does, so that no edit gets in between the check and the save.
    Source.lock(request.source_id)
    for subject, description, synonyms in _still_open(reviewer, request):
        if description:
            subject.stored.description = description
            curation.save(reviewer, subject.stored)
        if synonyms:
            term = Term(name=synonyms[0], synonyms=synonyms[1:], source=request.source, level=subject.level)
            term.definition, term.owner = subject.description[:TEXT_CHARS], request.asker.username
            (term.tables if isinstance(subject.stored, Table) else term.columns).append(subject.name)
            curation.save(reviewer, term)


def _title(request: ApprovalRequest) -> str:
    return _("A model's draft for the table %(table)s") % {"table": request.subject}


def register_kind() -> None:
    fields = {
        "model": gettext_lazy("Drafted by the model"),
        "descriptions": gettext_lazy("Description"),
        "synonyms": gettext_lazy("Synonyms"),
    }
    approvals.register(approvals.Kind(KIND, gettext_lazy("Model draft"), Role.STEWARD, _title, _review, _apply, fields))
