"""The inbox: questions that went wrong, in groups, for those who can fix them.

Questions are grouped by their words and, with an embedding model, by their meaning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import Q, TextChoices
from django.db.models.functions import Left
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent.feedback.permissions import ReviewerAccess, withheld_words
from agent.models.traces import InboxItem, Rating
from catalog.errors import NotFound
from catalog.search import embedding
from catalog.text.normalize import CASE_PARTICLE
from catalog.text.words import terms
from governance import audit
from governance.access.quoting import Redactor, without
from governance.actors import Actor, require_role
from governance.models import Role
from governance.pii.detector import redact

SHARED_WORDS = 0.7  # the cosine of two sets of words; two words of three in common are not enough
SAME_MEANING = 0.8  # with MiniLM, questions that differ only in their subject come close to this
EMBEDDED_AT_ONCE = 20  # the others are embedded in the background, and go by their words until then
# Korean ways to ask, and particles, whose bigrams would outweigh a short question's subject.
FILLER = re.compile(
    r"\bplease\b|\btell\b|(?:알려|보여|말해|구해) ?(?:줘|주세요|줄래)\w*|\b(?:얼마|뭐|무엇|어떻게|몇|좀)\w*"
    rf"|(?<=[가-힣]{{2}}){CASE_PARTICLE}\b",
    re.IGNORECASE,
)


def group_numbers(questions: Sequence[str]) -> list[int]:
    """Give each the number of its group, which its first question starts. All are compared with that one."""
    texts = list(dict.fromkeys(questions))
    words = [{term for term in terms(FILLER.sub(" ", text)) if not term.isdigit()} for text in texts]
    holders = defaultdict(list)
    for place, held in enumerate(words):
        for word in held:
            holders[word].append(place)
    places = {word: np.array(held) for word, held in holders.items()}
    sizes = np.array([max(len(held), 1) for held in words])
    vectors = _vectors(texts)

    groups = np.full(len(texts), -1)
    for place, held in enumerate(words):
        if groups[place] >= 0:
            continue
        shared = np.zeros(len(texts))
        for word in held:
            shared[places[word]] += 1
        alike = shared / np.sqrt(sizes * sizes[place]) >= SHARED_WORDS
        if vectors is not None:
            alike[place:] |= np.einsum("ij,j->i", vectors[place:], vectors[place]) >= SAME_MEANING
        alike[place] = True
        groups[alike & (groups < 0)] = place
    numbers = dict(zip(texts, groups.tolist(), strict=True))
    return [numbers[question] for question in questions]


def _vectors(texts: list[str]) -> np.ndarray | None:
    """A text that has none yet gets zeros, and so is like no other."""
    embedder = embedding.embedder()
    if not embedder or not embedder.loaded:
        return None
    named = {embedder.digest(text): text for text in texts if embedder.reads(text)}
    found = embedding.stored(list(named))
    missing = ((digest, text) for digest, text in named.items() if digest not in found)
    found |= embedder.embed_and_store(dict(islice(missing, EMBEDDED_AT_ONCE)))
    if later := dict(missing):
        embedder.jobs.put(partial(_embed_later, embedder, later))
    if not found:
        return None
    zeros = np.zeros_like(next(iter(found.values())))
    return np.stack([found.get(embedder.digest(text), zeros) for text in texts])


def _embed_later(embedder: embedding.Embedder, texts: dict[str, str]) -> None:
    embedder.embed_and_store(texts)


OPEN_MOST, CLOSED_MOST = 2000, 1000  # the newest that are grouped; older ones come up as these are dealt with
QUESTION_CHARS = 500
TURNS_SHOWN = 10
DAYS_MOST = 3650


class State(TextChoices):
    OPEN = "open", gettext_lazy("Open")
    CLOSED = "closed", gettext_lazy("Dealt with")


class Order(TextChoices):
    LARGEST = "largest", gettext_lazy("Largest first")
    NEWEST = "newest", gettext_lazy("Newest first")


@dataclass(frozen=True)
class Entry:
    turn_id: UUID
    kind: str
    at: datetime
    closed_at: datetime | None
    closed_by: str
    asker: str
    asked: str
    reason: str
    comment: str
    withheld: Collection[str] = ()  # words of the question that are data

    @property
    def question(self) -> str:
        return without(self.withheld, redact(self.asked))[:QUESTION_CHARS]

    @property
    def label(self) -> str:
        return str((Rating.Reason(self.reason) if self.reason else InboxItem.Kind(self.kind)).label)


@dataclass(frozen=True)
class Group:
    entries: list[Entry]  # open ones first, then the newest first

    @property
    def latest(self) -> Entry:
        return self.entries[0]

    @property
    def turns(self) -> list[Entry]:
        return self.entries[:TURNS_SHOWN]

    @property
    def open_ids(self) -> list[UUID]:
        return [entry.turn_id for entry in self.entries if not entry.closed_at]

    @property
    def state(self) -> State:
        return State.CLOSED if self.latest.closed_at else State.OPEN

    @property
    def reopened(self) -> bool:
        return self.state == State.OPEN and self.entries[-1].closed_at is not None

    @property
    def count(self) -> int:
        return len(self.entries)

    @property
    def askers(self) -> int:
        return len({entry.asker for entry in self.entries})

    @property
    def kinds(self) -> dict[str, int]:
        return dict(Counter(entry.kind for entry in self.entries))


@dataclass(frozen=True)
class Inbox:
    groups: list[Group]
    partial: bool  # there are older turns than those that were grouped


def read_inbox(
    actor: Actor,
    *,
    state: str = State.OPEN,
    kind: str = "",
    reason: str = "",
    source: str = "",
    q: str = "",
    days: int | None = None,
    order: str = Order.LARGEST,
) -> Inbox:
    require_role(actor, Role.STEWARD)
    reviewer = ReviewerAccess(actor)
    wanted = Q(kind=kind) if kind else Q()
    wanted &= Q(turn__rating__reason=reason) if reason else Q()
    wanted &= Q(at__gte=timezone.now() - timedelta(days=days)) if days else Q()
    if source:
        pk = next((each.id for each in reviewer.sources.values() if each.name == source), 0)
        wanted &= Q(sources__regex=f"(^|,){pk}(,|$)")
    filed = reviewer.inbox_items().filter(wanted).order_by("-at")
    # Twice what is shown, so that a personal value on the edge is still whole when it is looked for.
    rows = filed.annotate(asked=Left("turn__message", 2 * QUESTION_CHARS)).values_list(
        *("tables", "turn_id", "kind", "at", "closed_at", "closed_by", "turn__user__username", "asked"),
        *("turn__rating__reason", "turn__rating__comment"),
    )
    opened, closed = list(rows.filter(closed_at=None)[:OPEN_MOST]), rows.filter(closed_at__isnull=False)[:CLOSED_MOST]
    entries = [
        Entry(*row, why or "", comment or "")  # type: ignore[call-arg]
        for tables, *row, why, comment in [*opened, *closed]
        if reviewer.clears(tables)
    ]
    words = withheld_words(Redactor(actor), [entry.turn_id for entry in entries])
    entries = [replace(e, comment=without(words[e.turn_id], e.comment), withheld=words[e.turn_id]) for e in entries]
    # Searched as it is shown: a match on the stored text would confirm a guess at a personal value.
    for word in q.casefold().split():
        entries = [entry for entry in entries if word in entry.asked.casefold() and word in entry.question.casefold()]

    members = defaultdict(list)
    for entry, number in zip(entries, group_numbers([entry.asked for entry in entries]), strict=True):
        members[number].append(entry)
    groups = [group for group in map(Group, members.values()) if group.state == state]
    groups.sort(key=lambda group: (group.count if order == Order.LARGEST else 0, group.latest.at), reverse=True)
    return Inbox(groups, len(opened) == OPEN_MOST if state == State.OPEN else len(closed) == CLOSED_MOST)


def count_open(actor: Actor) -> int:
    """Turns, not groups, and no more than the inbox reads."""
    require_role(actor, Role.STEWARD)
    reviewer = ReviewerAccess(actor)
    opened = reviewer.inbox_items().filter(closed_at=None).order_by("-at").values_list("tables", flat=True)
    return sum(map(reviewer.clears, opened[:OPEN_MOST]))


@transaction.atomic
def close_turns(actor: Actor, turn_ids: Collection[UUID]) -> int:
    """Mark them as dealt with. By their ids, so that a turn that came after the reviewer looked stays open."""
    require_role(actor, Role.STEWARD)
    reviewer = ReviewerAccess(actor)
    found = reviewer.inbox_items().filter(pk__in=turn_ids).values_list("pk", "tables")
    if not (theirs := [pk for pk, tables in found if reviewer.clears(tables)]):
        raise NotFound(_("These turns are no longer in your inbox. Reload it."))
    still_open = InboxItem.objects.filter(pk__in=theirs, closed_at=None)
    if count := still_open.update(closed_at=timezone.now(), closed_by=actor.user.username):
        audit.record(actor, audit.Event.FEEDBACK_CLOSED, count=count, turns=theirs[:TURNS_SHOWN])
    return count
