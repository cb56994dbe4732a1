"""What a reader may know of a board before any tile has run: its name, its layout and the titles."""

from dataclasses import dataclass

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from governance.access import Access, access_of
from governance.actors import Actor
from governance.workbench.boards.constants import hidden_in
from governance.workbench.boards.questions import Question, question_of
from governance.workbench.models.boards import Board, Tile


@dataclass(frozen=True)
class Preview:
    tile: Tile  # show only its id, its place and its text
    title: str
    question: Question | None = None  # if the reader can run it
    error: StewardError | None = None


def previews(actor: Actor, board: Board, access: Access | None = None) -> list[Preview]:
    access = access or access_of(actor)
    return [preview(actor, tile, access) for tile in board.tiles.select_related("source")]


def preview(actor: Actor, tile: Tile, access: Access) -> Preview:
    """Its owner wrote the title, and keeps it when a grant ends."""
    own, today = tile.board.owner_id == actor.user.pk, timezone.localdate()
    if not tile.source_id:
        return Preview(tile, tile.title)
    try:
        question = question_of(access, tile, today)
    except StewardError as error:
        return Preview(tile, tile.title if own else "", error=error)
    return Preview(tile, tile.title if own else hidden_in(access, question, today).text(tile.title), question)


def name_of(actor: Actor, board: Board, access: Access | None = None) -> str:
    """A shared answer goes by its tile's title, which not every reader may see."""
    if board.name:
        return board.name
    titles = (each.title for each in previews(actor, board, access))
    return next(titles, "") or _("An answer shared by %(owner)s") % {"owner": board.owner.username}
