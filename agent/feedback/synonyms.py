"""Proposes a synonym where someone's word was not understood, and they then chose one of the offered questions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain
from uuid import UUID

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils.translation import gettext as _

from agent.feedback.inbox import OPEN_MOST, close_turns
from agent.feedback.permissions import ReviewerAccess
from agent.models import Turn
from agent.models.traces import InboxItem
from agent.nlq.lexicon import WORDS
from catalog.errors import Conflict
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.models import Dimension, Metric, Source
from catalog.text.normalize import plural, spell
from governance import curation
from governance.access.policies import digest
from governance.actors import Actor, require_role
from governance.models import Role
from governance.pii.detector import redact

Definition = MetricInfo | DimensionInfo
_PUNCTUATION = ",.?!"


@dataclass(frozen=True)
class Synonym:
    word: str
    source: SourceInfo
    definition: Definition
    turn_ids: list[UUID]  # the declined turns that used the word
    askers: int

    @property
    def kind(self) -> str:
        return "metric" if isinstance(self.definition, MetricInfo) else "dimension"

    @property
    def id(self) -> str:
        return digest([self.kind, self.definition.id, spell(self.word).text])[:12]


def proposed_synonyms(actor: Actor) -> list[Synonym]:
    """Those of the open turns in this steward's inbox, the most often chosen first."""
    require_role(actor, Role.STEWARD)
    reviewer = ReviewerAccess(actor)
    later = Turn.objects.filter(thread=OuterRef("turn__thread"), created_at__gt=OuterRef("turn__created_at"))
    declined = reviewer.inbox_items().filter(kind=InboxItem.Kind.DECLINED, closed_at=None).order_by("-at")
    rows = declined.annotate(chosen=Subquery(later.order_by("created_at").values("message")[:1])).values_list(
        "turn_id", "turn__user", "turn__message", "turn__suggestions", "turn__source", "chosen", "tables"
    )
    uses = defaultdict(list)
    for turn_id, asker, asked, offered, picked, chosen, tables in rows[:OPEN_MOST]:
        if chosen in offered and reviewer.clears(tables):
            sources = [source for source in reviewer.sources.values() if picked in ("", source.name)]
            for word, source, definition in _replacements(redact(asked), chosen, sources):
                if word in asked and reviewer.clears([definition.table_id]):
                    uses[word.casefold(), source, definition].append((turn_id, asker))
    found = [Synonym(*key, [pk for pk, _asker in used], len({who for _pk, who in used})) for key, used in uses.items()]
    return sorted(found, key=lambda each: -len(each.turn_ids))


def _replacements(
    asked: str, chosen: str, sources: Sequence[SourceInfo]
) -> Iterator[tuple[str, SourceInfo, Definition]]:
    """Yield each unknown word of `asked` in whose place `chosen` has the name of just one definition."""
    before, after = ([word.strip(_PUNCTUATION) for word in text.split()] for text in (asked, chosen))
    names = [
        (form, source, each)
        for source in sources
        for each in chain[Definition](source.offered_metrics, source.dimensions)
        for name in (each.name, *each.synonyms)
        for form in {name.casefold(), plural(name).casefold()}
    ]
    known = {spell(name).text for name, _source, _each in names}
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if change != "replace":
            continue
        found = set()
        # A name of several words may have had just one of them wrong, and a Korean one may carry a particle.
        for left, right in ((1, 1), (1, 0), (0, 1), (0, 0)):
            old = " ".join(before[max(start - left, 0) : end + right])
            new = " ".join(after[max(new_start - left, 0) : new_end + right]).casefold()
            for name, source, each in names:
                particle = new.removeprefix(name)
                if particle != new and not any(map(str.isascii, particle)) and old.endswith(particle):
                    # The chosen question may have dropped a topic particle along with the word.
                    word = old.removesuffix(particle) if particle else re.sub("(?<=..)[은는]$", "", old)
                    found.add((word, source, each))
            if found:
                break
        longest = [each for each in found if len(each[0]) == max(len(word) for word, *_rest in found)]
        if len(longest) == 1 and (text := spell(longest[0][0]).text) and text not in known and text not in WORDS:
            yield longest[0]


@transaction.atomic
def accept_synonym(actor: Actor, synonym_id: str) -> Synonym:
    """Add it to its metric or dimension, and close the turns that used it."""
    found = next((each for each in proposed_synonyms(actor) if each.id == synonym_id), None)
    if found is None:
        raise Conflict(_("This synonym is no longer proposed. Reload the inbox."))
    Source.lock(found.source.id)
    model: type[Metric | Dimension] = Metric if found.kind == "metric" else Dimension
    row = curation.editable(actor, model).get(pk=found.definition.id)
    row.synonyms = list(dict.fromkeys([*row.synonyms, found.word]))
    with curation.as_invalid():
        curation.save(actor, row)
    close_turns(actor, found.turn_ids)
    return found
