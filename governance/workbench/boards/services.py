"""Makes and changes boards. Only its owner changes one, and those it is shared with can read it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Q, QuerySet
from django.forms import model_to_dict
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound, Refused
from catalog.models.schema import MART_STORE
from catalog.semantic.records import RecordRequest
from catalog.semantic.requests import MetricRequest
from governance import audit
from governance.access import Access, access_of
from governance.actors import Actor, require_role
from governance.charts.spec import Chart
from governance.models import Role, User
from governance.workbench.boards import questions, tiles
from governance.workbench.boards.questions import Query, Selection
from governance.workbench.lineage import trace_sql
from governance.workbench.models.boards import GRID_COLUMNS, NAME_CHARS, TEXT_CHARS, TITLE_CHARS, Board, Tile
from governance.workbench.models.delivery import Alert

MOST_BOARDS = 500  # for each person
MOST_TILES = 40  # on a board, all of which count as one call towards the rate limit
MOST_NAMES = 500  # of users, and of groups, that a board is shared with
# Sizes on the grid, as width and height.
TEXT_SIZE, FIGURE_SIZE, CHART_SIZE, ALONE_SIZE = (GRID_COLUMNS, 2), (3, 3), (6, 6), (GRID_COLUMNS, 9)
PLACE = ("x", "y", "width", "height")
Json = dict[str, Any]


def owned(actor: Actor) -> QuerySet[Board]:
    return Board.objects.filter(owner=actor.user.pk)


def visible(actor: Actor) -> QuerySet[Board]:
    user = actor.user.pk
    if user is None:
        return Board.objects.none()
    shared = Board.objects.filter(Q(users=user) | Q(groups__user=user)).values("pk")
    return Board.objects.filter(Q(owner=user) | Q(pk__in=shared)).select_related("owner", "official_by")


def get(actor: Actor, board_id: int, *, lock: bool = False) -> Board:
    boards = visible(actor).select_for_update(of=["self"]) if lock else visible(actor)
    if board := boards.filter(pk=board_id).first():
        return board
    raise NotFound(_("There is no such board, or it is not shared with you."))


def get_own(actor: Actor, board_id: int, *, lock: bool = True) -> Board:
    board = get(actor, board_id, lock=lock)
    if board.owner_id != actor.user.pk:
        raise Refused(_("Only its owner can change a board, or see who reads it."), code="not_owner")
    return board


def get_tile(board: Board, tile_id: int) -> Tile:
    if tile := board.tiles.filter(pk=tile_id).select_related("source").first():
        return tile
    raise NotFound(_("This tile is no longer on the board."))


def readers(board: Board | Alert) -> QuerySet[User]:
    """Everyone who can open it now, its owner too."""
    members = User.objects.filter(groups__in=board.groups.all()).values("pk")
    named = Q(pk=board.owner_id) | Q(pk__in=board.users.values("pk")) | Q(pk__in=members)
    return User.objects.filter(named, is_active=True)


@transaction.atomic
def create(actor: Actor, *, name: str) -> Board:
    return _create(actor, _name(name))


def _create(actor: Actor, name: str) -> Board:
    if owned(actor).count() >= MOST_BOARDS:
        message = _("You can keep at most %(limit)d boards and shared answers. Delete some that you no longer need.")
        raise Invalid(message % {"limit": MOST_BOARDS}, code="too_many_boards")
    board = Board.objects.create(owner=actor.user, name=name)
    audit.record(actor, audit.Event.OBJECT_CREATED, board, after={"name": name})
    return board


@transaction.atomic
def define(
    actor: Actor,
    owner: User,
    name: str,
    *,
    contents: Sequence[Tile],
    selection: Selection,
    users: Sequence[User],
    groups: Sequence[Group],
    official_by: User | None,
) -> Board:
    """Make the owner's board of this name as a workspace file has it. If it is so already, nothing is recorded."""
    require_role(actor, Role.ADMIN)
    selection.check(timezone.localdate())
    found = Board.objects.filter(owner=owner, name=_name(name)).order_by("pk").first()
    board = found or Board.objects.create(owner=owner, name=_name(name))

    def facts() -> Json:
        return _board_facts(board) | audience(board) | {"official": board.official_by and board.official_by.username}

    def stored(of: Iterable[Tile]) -> list[Json]:
        return [model_to_dict(each, exclude=["id", "board"]) for each in sorted(of, key=lambda t: (t.y, t.x))]

    before, differs = facts(), stored(board.tiles.all()) != stored(contents)
    if differs:
        board.tiles.all().delete()
        board.tiles.set(contents, bulk=False)
    board.selection, board.official_by = selection.stored(), official_by
    board.users.set(users)
    board.groups.set(groups)
    after = facts() | ({"tiles": len(contents)} if differs else {})
    if not found or after != before:
        board.save()
        event = audit.Event.OBJECT_CHANGED if found else audit.Event.OBJECT_CREATED
        audit.record(actor, event, board, before=before if found else {}, after=after)
    return board


@transaction.atomic
def change(actor: Actor, board_id: int, *, name: str | None = None, selection: Selection | None = None) -> Board:
    board = get_own(actor, board_id)
    before = _board_facts(board)
    if name is not None:
        board.name = _name(name)
    if selection is not None:
        selection.check(timezone.localdate())
        board.selection = selection.stored()
    if (after := _board_facts(board)) != before:
        _changed(actor, board, before=before, after=after)
    return board


@transaction.atomic
def delete(actor: Actor, board_id: int) -> None:
    board = get_own(actor, board_id)
    owned(actor).filter(pk=board.pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, board, before=_board_facts(board))


@transaction.atomic
def add_tile(actor: Actor, board_id: int, **contents: Any) -> Tile:
    """Put it after the others. `contents` are as for `new_tile`."""
    board = get_own(actor, board_id)
    if not board.name:
        raise Conflict(_("A shared answer has one tile. Give it a name to make it a board."), code="not_a_board")
    return _add(actor, board, new_tile(access_of(actor), **contents))


@transaction.atomic
def board_of_answer(actor: Actor, **contents: Any) -> Board:
    """Return the one-tile board by which an answer or a saved query is shared. Asked twice, it is the same one."""
    tile = new_tile(access_of(actor), **contents)
    list(User.objects.filter(pk=actor.user.pk).select_for_update(no_key=True).values("pk"))  # requests take turns
    for other in Tile.objects.filter(board__owner=actor.user, board__name="", title=tile.title, source=tile.source_id):
        if (other.query, other.sql) == (tile.query, tile.sql):
            return other.board
    tile.width, tile.height = ALONE_SIZE
    return _add(actor, _create(actor, ""), tile).board


def new_tile(
    access: Access,
    *,
    title: str = "",
    query: MetricRequest | RecordRequest | Query | None = None,
    source: str = "",
    sql: str = "",
    text: str = "",
    chart: Json | None = None,
    **place: int,
) -> Tile:
    """Return it unsaved. `access` must allow what it asks."""
    if sum(map(bool, (query, sql, text))) != 1 or (sql and not source):
        raise Invalid(_("Give a tile a query, or a source and SQL, or text."))
    tile = Tile(
        title=_title(title, required=not text), sql=sql, text=_text(text), chart=Chart.parse(chart).json_value()
    )
    size = TEXT_SIZE
    if not text:
        today = timezone.localdate()
        if isinstance(query, MetricRequest | RecordRequest):
            query = questions.read_request(access, query.model_copy(update={"source": query.source or source}), today)
        question = questions.checked(access, query.source.name if query else source, query or sql, today)
        tile.source_id, tile.query = question.source.id, query and questions.stored(query)
        tile.columns = [] if query else sorted(map(list, trace_sql(sql, question.source).needs))
        figures = question.figures
        size = FIGURE_SIZE if figures and figures is query and not figures.groupings else CHART_SIZE
    _move(tile, {"x": 0, "y": 0, "width": size[0], "height": size[1]} | place)
    return tile


def _add(actor: Actor, board: Board, tile: Tile) -> Tile:
    others = list(board.tiles.all())
    if len(others) >= MOST_TILES:
        message = _("A board can have at most %(limit)d tiles. Remove one, or start another board.")
        raise Invalid(message % {"limit": MOST_TILES}, code="too_many_tiles")
    tile.x, tile.y = next_place(others, tile)
    tile.board = board
    tile.save()
    _changed(actor, board, tile=tile.pk, after=_tile_facts(tile))
    return tile


def next_place(others: Sequence[Tile], tile: Tile) -> tuple[int, int]:
    """Beside the last tile if there is room, or else below them all, so that tiles read in the order of adding."""
    if others:
        last = max(others, key=lambda each: (each.y, each.x))
        x = max(each.x + each.width for each in others if each.y + each.height > last.y)
        if x + tile.width <= GRID_COLUMNS:
            return x, last.y
    return 0, max((each.y + each.height for each in others), default=0)


@transaction.atomic
def change_tile(
    actor: Actor, board_id: int, tile_id: int, changes: Mapping[str, Any], expected: Mapping[str, str] | None = None
) -> Tile:
    """Change its `title`, `text` or `chart`. Nothing is saved over a newer value of a field in `expected`."""
    board = get_own(actor, board_id)
    tile = get_tile(board, tile_id)
    if any(getattr(tile, name) not in (read, changes.get(name)) for name, read in (expected or {}).items()):
        message = _("“%(name)s” was changed elsewhere after you opened it, so nothing was saved.")
        raise Conflict(message % {"name": tile.title or board}, code="edit_conflict")
    before = _tile_facts(tile)
    if "title" in changes:
        tile.title = _title(changes["title"], required=bool(tile.source_id))
    if "text" in changes:
        if tile.source_id or not changes["text"].strip():
            raise Invalid(_("Give a tile a query, or a source and SQL, or text."))
        tile.text = _text(changes["text"])
    if "chart" in changes:
        tile.chart = Chart.parse(changes["chart"]).json_value()
    tile.save()
    if (after := _tile_facts(tile)) != before:
        _changed(actor, board, tile=tile.pk, before=before, after=after)
    return tile


@transaction.atomic
def remove_tile(actor: Actor, board_id: int, tile_id: int) -> None:
    board = get_own(actor, board_id)
    tile = get_tile(board, tile_id)
    facts = _tile_facts(tile)
    tile.delete()
    _changed(actor, board, tile=tile_id, before=facts)


@transaction.atomic
def arrange(actor: Actor, board_id: int, places: Iterable[Mapping[str, int]]) -> Board:
    """Each has a tile's `id` and its place. Tiles that another tab has added or removed since are left alone."""
    board = get_own(actor, board_id)
    found = board.tiles.in_bulk()
    for place in places:
        if tile := found.get(place["id"]):
            _move(tile, place)
    Tile.objects.bulk_update(found.values(), PLACE)
    return board


def _move(tile: Tile, place: Mapping[str, int]) -> None:
    tile.x, tile.y, tile.width, tile.height = (place[name] for name in PLACE)
    if tile.x + tile.width > GRID_COLUMNS:
        raise Invalid(_("A board is %(columns)d columns wide.") % {"columns": GRID_COLUMNS})


@transaction.atomic
def share(
    actor: Actor, board_id: int, *, users: Sequence[str] | None = None, groups: Sequence[str] | None = None
) -> Board:
    """Each list that is given replaces the one before. Sharing opens no data, so it needs no approval."""
    board = get_own(actor, board_id)
    before = audience(board)
    set_audience(board, users=users, groups=groups)
    if (after := audience(board)) != before:
        audit.record(actor, audit.Event.OBJECT_CHANGED, board, before=before, after=after)
    return board


@transaction.atomic
def change_sharing(
    actor: Actor, board_id: int, *, add: Mapping[str, Sequence[str]], remove: Mapping[str, Sequence[str]]
) -> Board:
    """Add and remove `users` and `groups`, and keep those that were added elsewhere meanwhile."""
    now = audience(get_own(actor, board_id))
    kept = {key: [name for name in names if name not in remove.get(key, ())] for key, names in now.items()}
    return share(actor, board_id, **{key: [*names, *add.get(key, ())] for key, names in kept.items()})


def audience(board: Board | Alert) -> dict[str, list[str]]:
    return {
        "users": sorted(board.users.values_list("username", flat=True)),
        "groups": sorted(board.groups.values_list("name", flat=True)),
    }


def set_audience(board: Board | Alert, *, users: Sequence[str] | None, groups: Sequence[str] | None) -> None:
    """The caller checks permissions, and audits it."""
    if users is not None:
        board.users.set(_named(User.objects.all(), "username", users, _("There is no user named %(names)s.")))
    if groups is not None:
        board.groups.set(_named(Group.objects.all(), "name", groups, _("There is no group named %(names)s.")))


def _named(among: QuerySet[Any], field: str, names: Sequence[str], unknown: str) -> list[Any]:
    if len(wanted := set(names)) > MOST_NAMES:
        raise Invalid(_("Name 1 to %(limit)d groups or users to share it with.") % {"limit": MOST_NAMES})
    found = list(among.filter(**{f"{field}__in": wanted}))
    if missing := sorted(wanted - {getattr(each, field) for each in found}):
        raise Invalid(unknown % {"names": ", ".join(missing[:10])}, code="unknown_reader")
    return found


@transaction.atomic
def mark_official(actor: Actor, board_id: int, *, official: bool) -> Board:
    board = get(actor, board_id, lock=True)
    if not can_mark_official(actor, board):
        raise Refused(_("Only a steward of all of a board's sources, who can run every tile, can mark it as official."))
    if official != bool(board.official_by_id):
        board.official_by = actor.user if official else None
        board.save(update_fields=["official_by"])
        audit.record(
            actor, audit.Event.OBJECT_CHANGED, board, before={"official": not official}, after={"official": official}
        )
    return board


def can_mark_official(actor: Actor, board: Board) -> bool:
    if not (board.name and actor.has_role(Role.STEWARD)):
        return False
    others = board.tiles.exclude(source=None).exclude(source__in=actor.stewarded_sources())
    if actor.has_role(Role.ADMIN):
        others = others.exclude(source__name=MART_STORE)
    return not others.exists() and not any(each.error for each in tiles.previews(actor, board))


def _changed(actor: Actor, board: Board, **details: Any) -> None:
    """A steward vouched for the board as it was, so a change by anyone who could not ends its being official."""
    if board.official_by_id and not can_mark_official(actor, board):
        board.official_by, details["official"] = None, False
    board.save()
    audit.record(actor, audit.Event.OBJECT_CHANGED, board, **details)


# The audit trail withholds what is under `question`, `note`, `arguments` and `sql` from those who may not see data.
def _board_facts(board: Board) -> Json:
    return {"name": board.name, "arguments": board.selection}


def _tile_facts(tile: Tile) -> Json:
    source = tile.source.name if tile.source else None
    facts = {"question": tile.title, "note": tile.text, "source": source, "sql": tile.sql, "arguments": tile.query}
    return {key: value for key, value in facts.items() if value}


def _name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_CHARS or "\0" in name:
        raise Invalid(_("Give the board a name of at most %(limit)d characters.") % {"limit": NAME_CHARS})
    return name


def _title(title: str, *, required: bool) -> str:
    title = " ".join(title.split())
    if not required <= len(title) <= TITLE_CHARS or "\0" in title:
        raise Invalid(_("Give the tile a title of at most %(limit)d characters.") % {"limit": TITLE_CHARS})
    return title


def _text(text: str) -> str:
    if len(text) > TEXT_CHARS or "\0" in text:
        raise Invalid(_("A text tile can have at most %(limit)d characters.") % {"limit": TEXT_CHARS})
    return text
