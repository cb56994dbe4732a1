"""Boards: their tiles, their readers and their results."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse
from django.utils import translation
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder

from agent.nlq.language import language_named
from agent.turns import pinning
from catalog.semantic.records import RecordRequest
from catalog.semantic.requests import Dates, MetricRequest
from catalog.sql.tokens import MAX_LENGTH
from governance.access import access_of
from governance.actors import Actor
from governance.workbench.boards import running, services, sharing, tiles
from governance.workbench.boards.questions import Chosen, Selection, written
from governance.workbench.models.boards import (
    GRID_COLUMNS,
    MAX_HEIGHT,
    MAX_ROW,
    NAME_CHARS,
    TEXT_CHARS,
    TITLE_CHARS,
    Board,
    Tile,
)
from portal.api.errors import ErrorSerializer
from portal.api.routes import DOWNLOAD, Call, Routes
from portal.api.serializers import Body, QueryResultSerializer, parsed, validated
from portal.http.downloads import file_stream

api = Routes("boards")
Json = dict[str, Any]
NDJSON = "application/x-ndjson"


def _names(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=150), **options)


class BoardSerializer(Body):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=NAME_CHARS)
    kind = serializers.CharField(read_only=True, help_text="board, or answer for one that is shared by itself.")
    owner = serializers.CharField(read_only=True)
    mine = serializers.BooleanField(read_only=True)
    official_by = serializers.CharField(read_only=True, allow_null=True)
    updated_at = serializers.DateTimeField(read_only=True)


class TilePlaceSerializer(Body):
    id = serializers.IntegerField()
    x = serializers.IntegerField(min_value=0, max_value=GRID_COLUMNS - 1)
    y = serializers.IntegerField(min_value=0, max_value=MAX_ROW)
    width = serializers.IntegerField(min_value=1, max_value=GRID_COLUMNS)
    height = serializers.IntegerField(min_value=1, max_value=MAX_HEIGHT)


class TileSerializer(TilePlaceSerializer):
    title = serializers.CharField(required=False, help_text="Left out if the caller cannot run the tile.")
    text = serializers.CharField(required=False, help_text="Markdown, of a text tile.")
    error = ErrorSerializer(required=False)


class BoardDetailSerializer(BoardSerializer):
    dates = serializers.DictField(help_text="The `period`, or the `start_date` and `end_date`, that it opens with.")
    filters = serializers.ListField(
        child=serializers.CharField(), allow_null=True, help_text="For its owner. Others get them with the results."
    )
    can_mark_official = serializers.BooleanField()
    tiles = TileSerializer(many=True)


class BoardChangeSerializer(Body):
    name = serializers.CharField(max_length=NAME_CHARS, required=False)
    selection = serializers.DictField(
        required=False, help_text="What it opens with: `period` or `start_date` and `end_date`, and `filters`."
    )


class TileChangeSerializer(Body):
    title = serializers.CharField(max_length=TITLE_CHARS, required=False, allow_blank=True)
    text = serializers.CharField(max_length=TEXT_CHARS, required=False)
    chart = serializers.DictField(required=False, help_text="`{}` is automatic.")


class ExpectedTileSerializer(Body):
    title = serializers.CharField(required=False, allow_blank=True)
    text = serializers.CharField(required=False, allow_blank=True)


class TileUpdateSerializer(TileChangeSerializer):
    expected = ExpectedTileSerializer(
        required=False, help_text="Fields as you last read them. If one has changed since, you get `edit_conflict`."
    )


class NewTileSerializer(TileChangeSerializer):
    query = serializers.DictField(required=False, help_text="A metric query or a list.")
    source = serializers.CharField(max_length=64, required=False)  # type: ignore[assignment]
    sql = serializers.CharField(max_length=MAX_LENGTH, trim_whitespace=False, required=False)
    result_id = serializers.UUIDField(required=False, help_text="Of one of the caller's answers, for its query.")


class TileDraftSerializer(Body):
    title = serializers.CharField()
    refines = serializers.BooleanField(help_text="The title is a follow-up that says too little by itself.")
    query = serializers.DictField(allow_null=True, help_text="With a relative period, if the question had one.")


class LayoutSerializer(Body):
    tiles = TilePlaceSerializer(many=True, max_length=services.MOST_TILES)  # type: ignore[call-arg]


class AudienceSerializer(Body):
    users = _names(required=False)
    groups = _names(required=False)


class AudienceChangeSerializer(Body):
    add = AudienceSerializer(required=False)
    remove = AudienceSerializer(required=False)


class BoardReaderSerializer(Body):
    name = serializers.CharField()
    unreadable = serializers.ListField(child=serializers.IntegerField(), help_text="The tiles that they cannot run.")


class BoardSharingSerializer(AudienceSerializer):
    readers = BoardReaderSerializer(many=True, help_text="Everyone but the owner, with the members of the groups.")


class ReaderSearchSerializer(Body):
    q = serializers.CharField(required=False, allow_blank=True, max_length=150)


class OfficialSerializer(Body):
    official = serializers.BooleanField()


class TileAccessSerializer(Body):
    reason = serializers.CharField()


class SelectionSerializer(Body):
    period = serializers.CharField(required=False, allow_blank=True, help_text="Blank for each tile's own.")
    start_date = serializers.DateField(required=False)
    end_date = serializers.DateField(required=False)
    filter = serializers.ListField(
        child=serializers.CharField(allow_blank=True, max_length=1000),
        required=False,
        help_text="dimension=value, or blank for none.",
    )
    tile = serializers.IntegerField(required=False, help_text="Run only this one.")


class TileOutcomeSerializer(Body):
    id = serializers.IntegerField()
    title = serializers.CharField(required=False)
    text = serializers.CharField(required=False)
    result = QueryResultSerializer(required=False)
    error = ErrorSerializer(required=False, help_text="With it, the tile has no title and no result.")
    chart = serializers.DictField(required=False, allow_null=True)
    source = serializers.CharField(required=False)  # type: ignore[assignment]
    dates = serializers.DictField(required=False, help_text="The days that it covers, and their relative `period`.")
    filters = serializers.ListField(child=serializers.CharField(), required=False, help_text="The board's, applied.")
    notes = serializers.ListField(child=serializers.CharField(), required=False, help_text="On filters not applied.")
    whole = serializers.BooleanField(required=False, help_text="False if values are withheld from its query.")
    seconds = serializers.FloatField(required=False)


class BoardResultsSerializer(Body):
    tiles = TileOutcomeSerializer(many=True)


@api.get("boards", lists=BoardSerializer, operation_id="boards_list")
def list_boards(call: Call) -> list[Json]:
    """List the caller's boards and those shared with them, the latest changed first."""
    return [_summary(call.actor, board) for board in call.page(services.visible(call.actor))]


@api.post("boards", body=BoardSerializer, returns=BoardDetailSerializer, status=201)
def create_board(call: Call) -> Json:
    return _detail(call.actor, services.create(call.actor, **call.body))


@api.post("boards/answers", body=NewTileSerializer, returns=BoardDetailSerializer, status=201)
def share_answer(call: Call) -> Json:
    """Get the one-tile board by which an answer or a query is shared. Nobody reads it until it is given readers."""
    return _detail(call.actor, services.board_of_answer(call.actor, **_contents(call)))


@api.get("boards/answers/<uuid:result_id>", returns=TileDraftSerializer)
def draft_tile(call: Call, result_id: UUID) -> Json:
    """What pinning one of the caller's answers would store."""
    draft = pinning.draft_of(call.actor, result_id)
    return {"title": draft.title, "refines": draft.refines, "query": draft.query and written(draft.query)}


@api.get("boards/readers", query=ReaderSearchSerializer, returns=AudienceSerializer)
def suggest_readers(call: Call) -> dict[str, list[str]]:
    """Suggest users and groups to share with."""
    return sharing.suggest_readers(call.actor, call.query.get("q", ""))


@api.get("boards/<int:board_id>", returns=BoardDetailSerializer)
def get_board(call: Call, board_id: int) -> Json:
    """A board and its layout. No query runs."""
    return _detail(call.actor, services.get(call.actor, board_id))


@api.patch("boards/<int:board_id>", body=BoardChangeSerializer, returns=BoardDetailSerializer)
def change_board(call: Call, board_id: int) -> Json:
    selection = parsed(Selection, call.body["selection"]) if "selection" in call.body else None
    return _detail(call.actor, services.change(call.actor, board_id, name=call.body.get("name"), selection=selection))


@api.delete("boards/<int:board_id>")
def delete_board(call: Call, board_id: int) -> None:
    services.delete(call.actor, board_id)


@api.post("boards/<int:board_id>/tiles", body=NewTileSerializer, returns=TileSerializer, status=201)
def add_tile(call: Call, board_id: int) -> Json:
    """Add a tile with a `query`, or `source` and `sql`, or `result_id`, or `text`."""
    services.get_own(call.actor, board_id, lock=False)
    return _own_tile(call.actor, services.add_tile(call.actor, board_id, **_contents(call)))


@api.patch("boards/<int:board_id>/tiles/<int:tile_id>", body=TileUpdateSerializer, returns=TileSerializer)
def change_tile(call: Call, board_id: int, tile_id: int) -> Json:
    expected = call.body.pop("expected", None)
    return _own_tile(call.actor, services.change_tile(call.actor, board_id, tile_id, call.body, expected))


@api.delete("boards/<int:board_id>/tiles/<int:tile_id>")
def remove_tile(call: Call, board_id: int, tile_id: int) -> None:
    services.remove_tile(call.actor, board_id, tile_id)


@api.post("boards/<int:board_id>/tiles/<int:tile_id>/access", body=TileAccessSerializer)
def request_access(call: Call, board_id: int, tile_id: int) -> None:
    """Ask an admin for the data of a tile that the caller cannot run."""
    sharing.request_access(call.actor, board_id, tile_id, call.body["reason"])


@api.post("boards/<int:board_id>/layout", body=LayoutSerializer)
def arrange(call: Call, board_id: int) -> None:
    """Move and resize tiles, on a grid of 12 columns."""
    services.arrange(call.actor, board_id, call.body["tiles"])


@api.post("boards/<int:board_id>/official", body=OfficialSerializer, returns=BoardDetailSerializer)
def mark_official(call: Call, board_id: int) -> Json:
    return _detail(call.actor, services.mark_official(call.actor, board_id, **call.body))


@api.get("boards/<int:board_id>/sharing", returns=BoardSharingSerializer)
def get_sharing(call: Call, board_id: int) -> Json:
    """For its owner: who reads it, and which tiles each of them cannot run."""
    return _sharing(call.actor, services.get_own(call.actor, board_id, lock=False))


@api.post("boards/<int:board_id>/sharing", body=AudienceSerializer, returns=BoardSharingSerializer)
def share(call: Call, board_id: int) -> Json:
    """Set its readers, by name. Each list that is given replaces the one before."""
    return _sharing(call.actor, services.share(call.actor, board_id, **call.body))


@api.patch("boards/<int:board_id>/sharing", body=AudienceChangeSerializer, returns=BoardSharingSerializer)
def change_sharing(call: Call, board_id: int) -> Json:
    """Add and remove readers, and keep the others."""
    add, remove = call.body.get("add", {}), call.body.get("remove", {})
    return _sharing(call.actor, services.change_sharing(call.actor, board_id, add=add, remove=remove))


@api.get("boards/<int:board_id>/results", query=SelectionSerializer, returns=BoardResultsSerializer)
def results(call: Call, board_id: int) -> Response:
    """Run its tiles as the caller, and return them in order. It counts once towards the rate limit."""
    reading, chosen = _reading(call, board_id)
    return Response({"tiles": list(map(_outcome, reading.in_order(chosen)))})


@api.get(
    "boards/<int:board_id>/results/stream",
    query=SelectionSerializer,
    view=DOWNLOAD,
    responses={(200, NDJSON): OpenApiTypes.STR},
)
def stream_results(call: Call, board_id: int) -> StreamingHttpResponse:
    """As `results`, with a line of JSON for each tile as soon as it is ready. Columns are in the caller's language."""
    language = translation.get_language()
    reading, chosen = _reading(call, board_id, labels=language_named(language).labels)

    def lines() -> Iterator[bytes]:
        for outcome in reading.outcomes(chosen):
            yield json.dumps(_outcome(outcome), cls=JSONEncoder).encode() + b"\n"

    response = file_stream("tiles.ndjson", NDJSON, lines())
    response["X-Accel-Buffering"] = "no"  # or nginx would hold the quick tiles back for the slow ones
    return response


def _reading(call: Call, board_id: int, **options: Any) -> tuple[running.Reading, list[Tile]]:
    board, sent = services.get(call.actor, board_id), call.request.query_params
    given = {key: sent[key] or None for key in ("period", "start_date", "end_date") if key in sent}
    filters = [text for text in call.query.get("filter", ()) if text] if "filter" in sent else None
    chosen = Chosen(parsed(Dates, given) if given else None, filters)
    one = call.query.get("tile")
    asked = list(board.tiles.select_related("source")) if one is None else [services.get_tile(board, one)]
    return running.Reading.of(call.actor, board, chosen, **options), asked


def _contents(call: Call) -> Json:
    contents = validated(NewTileSerializer, call.request.data)
    if "query" in contents:
        contents["query"] = parsed(RecordRequest if "list" in contents["query"] else MetricRequest, contents["query"])
    if result_id := contents.pop("result_id", None):
        contents = pinning.draft_of(call.actor, result_id).contents() | contents
    return contents


def _summary(actor: Actor, board: Board) -> Json:
    return {
        "id": board.pk,
        "name": tiles.name_of(actor, board),
        "kind": "board" if board.name else "answer",
        "owner": board.owner.username,
        "mine": board.owner_id == actor.user.pk,
        "official_by": board.official_by and board.official_by.username,
        "updated_at": board.updated_at,
    }


def _detail(actor: Actor, board: Board) -> Json:
    return _summary(actor, board) | {
        "dates": {key: value for key, value in board.selection.items() if key != "filters"},
        "filters": board.selection.get("filters", []) if board.owner_id == actor.user.pk else None,
        "can_mark_official": services.can_mark_official(actor, board),
        "tiles": list(map(_tile, tiles.previews(actor, board))),
    }


def _own_tile(actor: Actor, tile: Tile) -> Json:
    return _tile(tiles.preview(actor, tile, access_of(actor)))


def _tile(preview: tiles.Preview) -> Json:
    shown = {"title": preview.title, "text": preview.tile.text, "error": preview.error}
    place = {name: getattr(preview.tile, name) for name in ("id", *services.PLACE)}
    return place | {key: value for key, value in shown.items() if value}


def _sharing(actor: Actor, board: Board) -> Json:
    return {**services.audience(board), "readers": sharing.readers_of(actor, board.pk)}


def _outcome(outcome: running.Outcome) -> Json:
    if error := outcome.error:
        return {"id": outcome.id, "error": {"code": error.code, "message": error.message}}
    if outcome.result is None:
        return {"id": outcome.id, "title": outcome.title, "text": outcome.text}
    period = outcome.period
    dates = {"period": period.relative, "start_date": period.start, "end_date": period.last} if period else {}
    return {
        "id": outcome.id,
        "title": outcome.title,
        "result": outcome.result.shown(),
        "chart": outcome.chart,
        "source": outcome.result.source,
        "dates": {key: value for key, value in dates.items() if value},
        "filters": outcome.filters,
        "notes": outcome.notes,
        "whole": outcome.whole,
        "seconds": round(outcome.seconds, 3),
    }
