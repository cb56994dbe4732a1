"""A board on a schedule. It runs as each of its recipients, and each gets only the tiles that they can run."""

from collections.abc import Iterable, Iterator

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from markdown_it import MarkdownIt

from catalog.errors import NotFound, Refused
from catalog.fields import Level
from governance import audit
from governance.access import Fingerprint, access_of
from governance.actors import Actor
from governance.gateway import access_changed
from governance.workbench import pipelines
from governance.workbench.boards import services as boards
from governance.workbench.boards import tiles
from governance.workbench.boards.constants import Hidden
from governance.workbench.boards.running import Outcome, run_board
from governance.workbench.delivery import inbox, runs
from governance.workbench.delivery.channels.letters import Section
from governance.workbench.models.delivery import Subscription
from governance.workbench.models.jobs import Job

USUAL_SCHEDULE = "weekly 09:00"
HIDDEN = "tile_hidden"


def visible(actor: Actor) -> QuerySet[Subscription]:
    """Their own and those that are addressed to them, on the boards that they can open."""
    on_their_boards = Subscription.objects.filter(board__in=boards.visible(actor).values("pk"))
    return on_their_boards.filter(Q(owner=actor.user.pk) | Q(to_readers=True)).select_related("owner", "board__owner")


def get(actor: Actor, pk: int) -> Subscription:
    if found := visible(actor).filter(pk=pk).first():
        return found
    raise NotFound(_("There is no such subscription."))


def get_own(actor: Actor, pk: int) -> Subscription:
    if (found := get(actor, pk)).owner_id != actor.user.pk:
        raise Refused(_("Only its owner can change it. You can unsubscribe."), code="not_owner")
    return found


def describe(actor: Actor, some: Iterable[Subscription]) -> list[runs.View[Subscription]]:
    access = access_of(actor)
    return runs.describe(actor, {each: tiles.name_of(actor, each.board, access) for each in some})


@transaction.atomic
def subscribe(
    actor: Actor, board_id: int, *, schedule: str = USUAL_SCHEDULE, to_readers: bool = False, by: Actor | None = None
) -> Subscription:
    """Each person has one subscription to a board, so calling it again changes that one. `by` is as for an alert."""
    board, schedule = boards.get(actor, board_id), pipelines.tidy(schedule)
    if to_readers and board.owner_id != actor.user.pk:
        raise Refused(_("Only a board's owner can send it to all of its readers."), code="not_owner")
    subscription, made = Subscription.objects.get_or_create(board=board, owner=actor.user)
    before = {"to_readers": subscription.to_readers}
    if made:
        runs.require_room(subscription)
    subscription.to_readers, by = to_readers, by or actor
    subscription.save(update_fields=["to_readers"])
    runs.schedule(actor, subscription, schedule, by)
    if made:
        audit.record(by, audit.Event.OBJECT_CREATED, subscription, after={"to_readers": to_readers})
    elif before["to_readers"] != to_readers:
        audit.record(by, audit.Event.OBJECT_CHANGED, subscription, before=before, after={"to_readers": to_readers})
    return subscription


@transaction.atomic
def delete(actor: Actor, pk: int) -> None:
    subscription = get_own(actor, pk)
    Subscription.objects.filter(pk=pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, subscription, before={"to_readers": subscription.to_readers})


def run_now(actor: Actor, pk: int) -> Job:
    return pipelines.run_now(actor, get_own(actor, pk).pipeline_id)


def _serve(run: runs.Run[Subscription], reader: Actor) -> bool:
    if inbox.own(reader).filter(key=run.key).exists():
        return True
    board = run.origin.board
    ran, access = run_board(reader, board, labels=runs.labels()), access_of(reader)
    # One fingerprint stands for all tiles, so none may be from before a change of access.
    outcomes = [
        Outcome(each.id, error=access_changed())
        if each.result and not access.matches(each.result.fingerprint)
        else each
        for each in ran
    ]
    if run.patient and any(runs.is_passing(each.error) for each in outcomes):
        raise runs.Outage
    if not any(each.result or (each.error and each.error.code != HIDDEN) for each in outcomes):
        return False  # there is nothing on it for this reader
    fingerprint: Fingerprint = {}
    for each in outcomes:
        fingerprint |= each.result.fingerprint if each.result else {}
    sections = list(_sections(outcomes))
    # A shared answer goes by its tile's title, but not if the tile failed: nothing then gives the title's level.
    level = Level.INTERNAL if board.name else max(each.level for each in sections)
    name = board.name or sections[0].title or _("A shared answer")
    with run.work.committing():
        return run.notify(reader, sections, title=name, link=run.origin.link, level=level, fingerprint=fingerprint)


def _sections(outcomes: list[Outcome]) -> Iterator[Section]:
    for each in outcomes:
        if result := each.result:
            filters = (_filter_text(text, each.personal) for text in each.filters)
            yield Section(
                each.personal.text(each.title),
                " · ".join(filter(None, [runs.days_text(each.period) if each.period else "", *filters])),
                inbox.rows_of(result),
                each.chart,
                [*each.notes, *result.caveats],
                level=result.level,
                personal=result.personal,
            )
        elif not each.error:
            yield Section(each.title, _plain(each.text))
    hidden = sum(1 for each in outcomes if each.error and each.error.code == HIDDEN)
    failed = sum(1 for each in outcomes if each.error) - hidden
    notes = []
    if hidden:
        message = ngettext(
            "You do not have access to %(count)d tile of this board.",
            "You do not have access to %(count)d tiles of this board.",
            hidden,
        )
        notes.append(message % {"count": hidden})
    if failed:  # an error can quote data, and so is left to the board's page
        message = ngettext(
            "%(count)d tile could not be computed. Open the board to see why.",
            "%(count)d tiles could not be computed. Open the board to see why.",
            failed,
        )
        notes.append(message % {"count": failed})
    if notes:
        yield Section(notes=notes, level=Level.PUBLIC)


def _filter_text(text: str, personal: Hidden) -> str:
    name, _sign, value = text.partition("=")
    return f"{name}=[personal]" if value in personal.values else text


def _plain(markdown: str) -> str:
    """A text tile's words without their marks, since a message shows people's text only as text."""
    lines, bullet = [], ""
    for token in MarkdownIt("commonmark", {"html": False}).parse(markdown):
        if token.type == "list_item_open":
            bullet = f"{token.info}. " if token.info else "• "
        elif token.content:
            words = ("\n" if each.type.endswith("break") else each.content for each in token.children or [token])
            lines.append(bullet + "".join(words).rstrip())
            bullet = ""
    return "\n".join(lines)


def _names(actor: Actor) -> list[tuple[int, str]]:
    own = visible(actor).filter(owner=actor.user.pk)
    return [(each.pk, each.board.name or _("A shared answer")) for each in own]


def register() -> None:
    runs.register(Subscription, gettext_lazy("Subscription"), _names, _serve)
