"""Decides which turns go to the inbox, and which stewards may read them."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from agent.journal.writer import Journal
from agent.models import Result, Turn
from agent.models.traces import InboxItem
from catalog.search.tables import LEADERS, Located, table_search
from governance.access import Access, On, granted_access
from governance.actors import EntryPoint

_SMALL_TALK = re.compile(
    r"(?:\b(?:hi|hello|hey|there|steward|good (?:morning|afternoon|evening|night)|how are you|thanks?|thank you|thx"
    r"|a lot|(?:so|very) much|ok|okay|great|cool|nice|bye|goodbye|yes|no|test|who are you|what can you do)\b"
    r"|안녕(?:하세요|하십니까|히 ?[가계]세요)?|하이|반(?:가워요?|갑습니다)|고(?:마워요?|맙습니다)|감사(?:합니다|해요)?"
    r"|수고(?:하셨습니다|했어요?|하세요)?|좋은 ?아침(?:입니다|이에요)?|좋아요?|정말|네|응|테스트|[ㅋㅎ]|[\W_])*+",
    re.IGNORECASE,
)


def file_turn(journal: Journal, **signal: Any) -> None:
    turn = journal.turn
    if is_question(turn) and (kind := outcome_of(turn, journal.results)):
        item = inbox_item_for(turn, kind, journal.results, journal.access)
        journal.defer_write(lambda: InboxItem.objects.bulk_create([item], ignore_conflicts=True))


def is_question(turn: Turn) -> bool:
    """Not a tool that was run, a notice, a greeting, or what a program asked in an evaluation or over MCP."""
    return not (
        turn.command or turn.door in (EntryPoint.EVALUATION, EntryPoint.MCP) or _SMALL_TALK.fullmatch(turn.message)
    )


def outcome_of(turn: Turn, results: Sequence[Result]) -> InboxItem.Kind | None:
    """Tell a turn that has just ended without an answer. Only the model's route costs a query."""
    if turn.status == Turn.Status.FAILED:
        return InboxItem.Kind.FAILED
    if turn.status != Turn.Status.DONE or turn.route in (Turn.Route.CERTIFIED, Turn.Route.METRICS, Turn.Route.CACHE):
        return None
    if turn.route == Turn.Route.NONE:
        return InboxItem.Kind.DECLINED if turn.confidence == Turn.Confidence.LOW else None
    if not results and not turn.actions.exists():
        errors = list(turn.tool_calls.values_list("error_code", flat=True))
        if errors and errors[-1]:
            return InboxItem.Kind.FAILED
        # With no tool, an answer can still come from the glossary, from the page or from earlier in the thread.
        if not (errors or turn.follows or turn.context or any(each["kind"] == "term" for each in turn.citations)):
            return InboxItem.Kind.DECLINED
    return InboxItem.Kind.DECLINED if turn.declined == Turn.Decline.UNANSWERABLE else None


def inbox_item_for(turn: Turn, kind: InboxItem.Kind, results: Collection[Result], access: Access | None) -> InboxItem:
    """It belongs to all that it read. If it read nothing: to all that its words match, or else all its asker sees."""
    access = access or granted_access([turn.user_id]).get(turn.user_id) or Access({})
    everything = {pk: Located(s, table) for s in access.sources.values() for pk, table in s.tables.items()}
    named = set(On.TABLE.ids(turn.fingerprint))
    if not named <= everything.keys():  # its asker has lost some of them since, so only admins can be sure to qualify
        return InboxItem(turn=turn, kind=kind, sources="", level=turn.level)
    guessed: list[int] = []
    possible: Collection[int] = ()
    if not any(result.sql for result in results):
        sources = tuple(source for name, source in access.sources.items() if turn.source in ("", name))
        search = table_search(sources, access.terms)
        guessed = [hit.item for hit in search.index.search(turn.message) if hit.bm25 > 0]
        possible = guessed or search.tables
    about = [everything[pk] for pk in {*named, *possible}]
    levels = [turn.level, *(result.level for result in results), *(table.level for _source, table in about)]
    levels += [column.level for pk in possible for column in everything[pk].table.columns]
    return InboxItem(
        turn=turn,
        kind=kind,
        sources=",".join(map(str, sorted({source.id for source, _table in about}))),
        tables=sorted({*named, *guessed[:LEADERS]}),
        level=max(levels),
    )
