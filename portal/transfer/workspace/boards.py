"""The `boards` section."""

from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from catalog.models.schema import MART_STORE
from catalog.semantic.records import RecordRequest
from catalog.semantic.requests import MetricRequest
from governance.workbench.boards import questions, services
from governance.workbench.boards.questions import Selection
from governance.workbench.models.boards import Board, Tile
from portal.transfer.workspace.run import Entries, Export, Run, filled
from portal.transfer.workspace.schema import BoardEntry, TileEntry


def apply_board(run: Run, entry: BoardEntry) -> None:
    owner = run.user(entry.owner, "owner")
    run.define((Board, owner.pk, entry.name))
    tiles: list[Tile] = []
    for number, each in enumerate(entry.tiles):
        tiles.append(tile := _tile(each, f"tiles[{number}]"))
        if "y" not in each.model_fields_set:
            tile.x, tile.y = services.next_place(tiles[:-1], tile)
    services.define(
        run.actor,
        owner,
        entry.name,
        contents=tiles,
        selection=Selection(**entry.given(*Selection.model_fields)),
        users=[run.user(name, "users") for name in entry.users],
        groups=[run.group(name, "groups") for name in entry.groups],
        official_by=run.user(entry.official_by, "official_by") if entry.official_by else None,
    )


def _tile(entry: TileEntry, place: str) -> Tile:
    contents = entry.given(*TileEntry.model_fields)
    try:
        if query := entry.query:
            contents["query"] = (RecordRequest if "list" in query else MetricRequest).model_validate(query)
        return services.new_tile(questions.open_access(), **contents)
    except pydantic.ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()]
        raise ValidationError({f"{place}.query": faults}) from None
    except StewardError as error:
        raise ValidationError({place: error.message}) from None


def export_boards(export: Export) -> Entries:
    """Those that are shared or official. A private one is its owner's alone, as a saved query is."""
    known = Q(users__isnull=False) | Q(groups__isnull=False) | Q(official_by__isnull=False)
    for board in Board.objects.filter(known).exclude(name="").distinct().order_by("owner__username", "name", "pk"):
        tiles = [_written(tile) for tile in board.tiles.select_related("source")]
        if None in tiles:
            export.leave_out(board, _("One of its tiles is broken, or has a query that a file cannot hold."))
            continue
        yield {
            "name": board.name,
            "owner": board.owner.username,
            **filled(**services.audience(board), official_by=board.official_by and board.official_by.username),
            **board.selection,
            "tiles": tiles,
        }


def _written(tile: Tile) -> dict[str, Any] | None:
    asked: dict[str, Any] = {}
    if tile.source:
        question = questions.as_written(tile, timezone.localdate())
        query = questions.written(question.query) if question and question.query else None
        if not question or tile.source.name == MART_STORE or (question.query and not query):
            return None
        asked = {"query": query} if query else {"source": tile.source.name, "sql": tile.sql}
    place = {name: getattr(tile, name) for name in services.PLACE}
    return filled(title=tile.title, text=tile.text, **asked, chart=tile.chart) | place
