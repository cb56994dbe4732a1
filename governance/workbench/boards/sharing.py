"""Who cannot run which of a board's tiles, their requests for access, and whom to suggest as a reader."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from django.contrib.auth.models import Group
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid
from catalog.models.schema import MART_STORE
from governance import approvals
from governance.access import Access, access_of
from governance.actors import Actor
from governance.approvals import access_requests
from governance.guard.policy import Restriction
from governance.models import ApprovalRequest, Role, User
from governance.workbench.boards import services, tiles
from governance.workbench.boards.questions import as_written
from governance.workbench.models.boards import Board

SUGGESTED = 20  # users, and groups


@dataclass(frozen=True)
class Reader:
    name: str
    unreadable: list[int]  # the ids of tiles


def readers_of(actor: Actor, board_id: int) -> list[Reader]:
    """For its owner: each other reader, with the tiles that their grants do not let them run now."""
    board = services.get_own(actor, board_id, lock=False)

    @cache  # readers with the same grants share one `Access`
    def unreadable(access: Access) -> list[int]:
        found = tiles.previews(actor, board, access)
        return [each.tile.pk for each in found if each.error and each.error.code == "tile_hidden"]

    others = services.readers(board).exclude(pk=actor.user.pk)
    return [Reader(user.username, unreadable(access_of(Actor(user, actor.entry_point)))) for user in others]


def suggest_readers(actor: Actor, contains: str) -> dict[str, list[str]]:
    """A user is offered their own groups and those groups' members. They can give any other name in full."""
    groups, users = Group.objects.all(), User.objects.filter(is_active=True).exclude(pk=actor.user.pk)
    if not actor.has_role(Role.STEWARD):
        own = actor.user.groups.all()
        groups = groups.filter(pk__in=own) | groups.filter(name=contains)
        users = users.filter(pk__in=User.objects.filter(groups__in=own)) | users.filter(username=contains)
    return {
        "users": list(users.filter(username__icontains=contains).values_list("username", flat=True)[:SUGGESTED]),
        "groups": list(
            groups.filter(name__icontains=contains).order_by("name").values_list("name", flat=True)[:SUGGESTED]
        ),
    }


@transaction.atomic
def request_access(actor: Actor, board_id: int, tile_id: int, reason: str) -> None:
    """Ask for each table that the tile needs and the reader lacks. Only the reviewer learns which those are."""
    board, access = services.get(actor, board_id), access_of(actor)
    tile = services.get_tile(board, tile_id)
    if not reason.strip():
        raise Invalid(_("Say what you need the data for."), code="reason_required")
    error, question = tiles.preview(actor, tile, access).error, as_written(tile, timezone.localdate())
    if not error or error.code != "tile_hidden":
        raise Conflict(_("More access would not change this tile. Reload the board."), code="wrong_state")
    if question is None or question.source.name == MART_STORE:
        message = _("No grant opens this tile. Ask %(owner)s to share the data behind it with you.")
        raise Conflict(message % {"owner": board.owner.username}, code="managed_source")
    columns = defaultdict(list)
    for table, column in question.guarded.columns:
        columns[table.id].append(column.name)
    read = sorted(question.guarded.tables)
    lacking = [pk for pk in read if access.restriction(pk, columns[pk]) & ~Restriction.FILTERED]
    for table_id in lacking or read:
        table_name = question.source.short_name(question.source.tables[table_id])
        # With the board in it, it is never the twin of a typed request, which would confirm a guess at the name.
        asked = {"source": question.source.name, "table": table_name, "days": None, "board": board.pk}
        if not _is_waiting(actor, asked):
            request = ApprovalRequest(
                kind=access_requests.KIND, subject=_subject(board), reason=reason, payload=asked, after={"days": None}
            )
            approvals.submit(actor, request)


def _is_waiting(actor: Actor, asked: object) -> bool:
    """Several tiles can need one table."""
    pending = approvals.mine(actor).filter(kind=access_requests.KIND, status=ApprovalRequest.Status.PENDING)
    return any(each.payload == asked for each in pending)


def _subject(board: Board) -> str:
    if board.name:
        return _("the data of a tile on “%(board)s”") % {"board": board.name}
    return _("the data of an answer shared by %(owner)s") % {"owner": board.owner.username}
