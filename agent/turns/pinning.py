"""Turns an answer into a tile. It takes the question and its query, and never the answer's text or rows."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import Result
from agent.nlq.lexicon import lexicon_of
from agent.nlq.relative import with_relative_dates
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from catalog.errors import Invalid, NotFound
from governance.access import Access, access_of
from governance.actors import Actor
from governance.charts.spec import ChartType
from governance.workbench.boards import questions
from governance.workbench.boards.running import by_position
from governance.workbench.models.boards import TITLE_CHARS

TURNS_READ = 20  # of a thread, for the words of a period that a follow-up has kept


@dataclass(frozen=True)
class Draft:
    title: str
    refines: bool  # the title is a follow-up, such as "by region", that says too little by itself
    query: questions.Query | None
    result: Result

    def contents(self) -> dict[str, Any]:
        """As `boards.services.new_tile` takes them."""
        result = self.result
        chart = by_position(result.chart, [column["name"] for column in result.columns])
        if _explains(result):  # the tile has other columns
            chart = {"type": ChartType.WATERFALL.value} if self.query and self.query.dimensions else None
        asked = {"query": self.query} if self.query else {"source": result.source, "sql": result.sql}
        return {"title": self.title, "chart": chart, **asked}


def draft_of(actor: Actor, result_id: UUID) -> Draft:
    access = access_of(actor)
    result = Result.objects.filter(pk=result_id, turn__user=actor.user.pk).defer("rows").select_related("turn").first()
    if result is None or not access.matches(result.fingerprint):
        raise NotFound(_("This answer is no longer available. Ask the question again."))
    query = _query_of(access, result)
    if not result.sql or (_explains(result) and not query):
        raise Invalid(_("This table does not come from a query, so it cannot be pinned or shared."))
    turn = result.turn
    names_metric = Scanner(turn.message, lexicon_of(access, ""), timezone.localdate()).said(TokenType.METRIC)
    alone = (names_metric or not turn.follows) and not turn.message.startswith("/")
    # "Why did sales fall?" would be the wrong title in a month when they rise.
    return Draft(turn.message[:TITLE_CHARS], not alone or _explains(result), query, result)


def _query_of(access: Access, result: Result) -> questions.Query | None:
    turn = result.turn
    asked_on = timezone.localdate(turn.created_at)
    given = {"counted": False} | result.query if result.query and "list" in result.query else result.query
    ranks_periods = given and "grain" in given and "bottom" in given  # the result's query leaves an unfinished one out
    if "source" in turn.reading and turn.results.count() == 1 and not (ranks_periods or _explains(result)):
        # The result's own query is cut to the days that had data, and lacks a count or a scope.
        given = turn.reading | ({"fill": True} if given and "fill" in given else {})
    if not (given and (query := questions.restored(access, given, asked_on))):
        return None
    earlier = turn.thread.turns.filter(created_at__lte=turn.created_at).order_by("-created_at")
    messages = list(earlier.values_list("message", flat=True)[:TURNS_READ])
    return with_relative_dates(query, messages, asked_on, lexicon_of(access, ""))


def _explains(result: Result) -> bool:
    """Whether it is a table of "Why did it change?". Its rows are worked out from those of its SQL."""
    roles = [column.get("role") for column in result.columns]
    return roles[0] == "total" or "before" in roles
