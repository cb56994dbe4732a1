"""Boards in the lineage graph, and in the review of schema changes."""

from collections import defaultdict
from collections.abc import Iterator

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.info import SourceInfo
from governance.access import Access
from governance.actors import Actor
from governance.runtime.links import Link
from governance.workbench.boards import services, tiles
from governance.workbench.boards.questions import as_written
from governance.workbench.lineage import Dependent, Kind, Trace, register_kind, trace_sql
from governance.workbench.models.boards import Board, Tile


def _traces(source: SourceInfo) -> Iterator[tuple[int, Trace]]:
    traces: dict[int, Trace] = defaultdict(Trace)
    for tile in Tile.objects.filter(source=source.id).select_related("source"):
        if question := as_written(tile, timezone.localdate(), source):
            traces[tile.board_id] |= trace_sql(question.sql, source)
    yield from traces.items()


def _shown(actor: Actor, access: Access) -> Iterator[Dependent]:
    """Only through the tiles that the viewer can run."""
    for board in services.visible(actor):
        trace = Trace()
        for each in tiles.previews(actor, board, access):
            if each.question:
                trace |= trace_sql(each.question.sql, each.question.source)
        name, link = tiles.name_of(actor, board, access), Link.BOARD.to(board.pk)
        yield Dependent(board.pk, name, trace, link, has_values=not board.name, owner=board.owner.username)


def register() -> None:
    register_kind(Kind("board", _("Board"), Board, _traces, services.owned, Link.BOARD.to, _shown, private=True))
