"""Which rows of a table a sentence names, and which of them each of its figures is said of."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from agent.checks import wording
from agent.checks.tables import NO_ROW, TIME, Table
from agent.checks.wording import Claim

_LIST = re.compile(r" ?(?:,|,? ?(?:and|or|&)|[와과]|및|이?랑|하고|[·/+])? ?(?:the )?")
_SPAN = re.compile(r" ?(?:to|through|until|[-–~]|부터|에서) ?")
_ONE_DATE = re.compile(r",? ?(?:of )?")
_BREAK = re.compile(r"[,;]|\b(?:and|but|while|whereas|then|followed)\b|(?:[고며]|지만|는데|반면) ")
_NEW_SUBJECT = re.compile(
    r";|\b(?:but|while|whereas|and (?:the|an?|one|no)|others?|rest|next|second|runner|every|all|overall|average"
    r"|total)\b|나머지|다음|다른|반면|전체|평균|합계|가장|\d위"
)
_ITS_OWN = re.compile(  # "900 in March", "900 (north)", "900을 기록한 북부"
    r"(?: (?!and |but |while |than |up |down |ahead |behind )[a-z]+){0,2}\)? (?:in|for|on|during)(?: the)? "
    r"|[가-힣]{0,3}(?: [가-힣]+)?[인한린된] "
)
_OWNS = re.compile(r"(?:['’]s|의|,? (?:which|who|where|when|at)\b.*| ?\()[ $€£¥₩약]*")
_PARTICLE = re.compile(r"[성자]?(?:[은는이가을를의와과도만에]|보다|으?로|입니다|에서)?(?![가-힣])")

Rows = frozenset[int]
Owners = dict[int, Rows]  # by facet


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    facet: int
    rows: Rows
    base: bool = False  # what another is compared with


def mentions_in(table: Table, sentence: str, original: str) -> list[Mention]:
    """Of names that tell rows apart. "March 2024" is one."""
    found: list[Mention] = []
    for each in table.names.mentions(sentence):
        if not _is_name(sentence, each.start, each.end, original):
            continue
        rows = frozenset().union(*(rows for _facet, rows in each.items)) - {NO_ROW}
        mention = Mention(each.start, each.end, min(facet for facet, _rows in each.items), rows)
        last = found[-1] if found else None
        dated = last and last.facet == mention.facet == TIME and _ONE_DATE.fullmatch(sentence, last.end, mention.start)
        if last and dated and last.rows & rows:
            mention = replace(found.pop(), end=mention.end, rows=last.rows & rows)
        found.append(mention)
    return [
        replace(each, base=wording.is_base(sentence, each.start, each.end, timed=each.facet == TIME))
        for each in found
        if len(each.rows) < len(table.rows)
    ]


def spans(table: Table, sentence: str, mentions: Sequence[Mention]) -> Iterator[Rows]:
    """All the rows of "January to March"."""
    times = [each for each in mentions if each.facet == TIME and each.rows]
    for first, last in pairwise(times):
        if _SPAN.fullmatch(sentence, first.end, last.start):
            ends = [table.periods[at] for at in first.rows | last.rows]
            yield frozenset(at for at in table.parts if min(ends) <= table.periods[at] <= max(ends))


def owners_of(sentence: str, claims: Sequence[Claim], mentions: Sequence[Mention]) -> list[Owners]:
    """For each claim, the rows that it is said of, in each facet in which the sentence makes that plain."""
    owners: list[Owners] = [{} for _claim in claims]
    for facet in {each.facet for each in mentions}:
        named = [each for each in mentions if each.facet == facet]
        for found, rows in zip(owners, _owners(sentence, claims, named), strict=True):
            if rows is not None:
                found[facet] = rows
    return owners


def _owners(sentence: str, claims: Sequence[Claim], mentions: list[Mention]) -> Iterator[Rows | None]:
    if wording.RESPECTIVELY.search(sentence):
        listed = max(_lists(sentence, mentions), key=len)
        later = [claim for claim in claims if claim.figure.start > listed[-1].start]
        if len(listed) > 1 and len(later) == len(listed):
            yield from (listed[later.index(claim)].rows if claim in later else None for claim in claims)
            return
    free, passed = list(mentions), 0
    last: Rows | None = None
    for number, claim in enumerate(claims):
        start, end = claim.figure.start, claim.figure.end
        limit = claims[number + 1].figure.start if number + 1 < len(claims) else len(sentence)
        before = [each for each in free if passed <= each.start < start]
        after = next(iter(_lists(sentence, [each for each in free if end <= each.start < limit])), [])
        gap = sentence[end : after[0].start] if after else ""
        bracketed = after and gap.strip() == "(" and sentence[after[-1].end :].startswith(")")
        if after and not after[0].base and (bracketed or _ITS_OWN.fullmatch(gap)):
            chosen = after
        elif before:
            chosen = _subject(sentence, before, start)
        elif (
            after
            and last is None
            and not after[0].base
            and not _BREAK.search(gap[re.match("with |at ", sentence) is not None :])
        ):
            chosen = after if limit == len(sentence) and not claim.baseline else []
        else:
            chosen = []
        free = [each for each in free if each not in chosen]
        if chosen:
            last = frozenset().union(*(each.rows for each in chosen))
        elif before or _NEW_SUBJECT.search(sentence, passed, start):
            last = None
        yield None if claim.baseline and mentions[0].facet == TIME and chosen is not after else last
        passed = end


def _subject(sentence: str, before: list[Mention], figure_at: int) -> list[Mention]:
    """Of the names that precede a figure, those of its own clause."""
    lists = _lists(sentence, before)
    if lists[-1][0].base and _OWNS.fullmatch(sentence, before[-1].end, figure_at):
        return lists[-1]
    if _BREAK.search(sentence, before[-1].end, figure_at) and _NEW_SUBJECT.search(sentence, before[-1].end, figure_at):
        return []
    lists = [each for each in lists if not each[0].base]
    chosen = lists.pop() if lists else []
    while lists and not _BREAK.search(sentence, lists[-1][-1].end, chosen[0].start):
        chosen = lists.pop() + chosen
    return chosen


def _lists(sentence: str, mentions: Sequence[Mention]) -> list[list[Mention]]:
    """Group "north, east and south"."""
    lists: list[list[Mention]] = []
    for each in mentions:
        if lists and not each.base and _LIST.fullmatch(sentence, lists[-1][-1].end, each.start):
            lists[-1].append(each)
        else:
            lists.append([each])
    return lists


def _is_name(sentence: str, start: int, end: int, original: str) -> bool:
    """A short label can also be an ordinary word, or the start of one."""
    name = sentence[start:end]
    if name in ("a", "may", "us", "it", "in", "on", "no", "is", "as", "at", "or", "to"):
        return bool(re.search(rf"(?<![A-Za-z])(?:{name.upper()}|{name.title()}(?<=May))(?![A-Za-z]| total)", original))
    if name[-1].isdigit() and re.match(r"[,.]\d|%", sentence[end:]):
        return False
    if name[0].isdigit() and re.search(r"\d[,.]$", sentence[:start]):
        return False
    return not re.fullmatch("[가-힣]", name) or bool(_PARTICLE.match(sentence, end))
