"""Matches one sentence to one result: the rows that it names, and the cells that its figures could be."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from agent.verification import wording
from agent.verification.figures import ends_in, figures_in, places_in, plain
from agent.verification.tables import NO_ROW, TIME, Row, Table
from agent.verification.wording import Claim
from catalog.text.normalize import COMMON_PARTICLE

# Which rows of a table a sentence names, and which of them each of its figures is said of.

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
_PARTICLE = re.compile(rf"[성자]?(?:{COMMON_PARTICLE}|입니다)?(?![가-힣])")

Rows = frozenset[int]
Owners = dict[int, Rows]  # by facet


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    facet: int
    rows: Rows
    base: bool = False  # what another is compared with


def names_in(table: Table, sentence: str, original: str) -> list[Mention]:
    """The table's labels and periods that the sentence has. "March 2024" is one."""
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
    return found


def mentions_in(table: Table, sentence: str, original: str) -> list[Mention]:
    """Of names that tell rows apart."""
    found = names_in(table, sentence, original)
    # A name that every row has is left out below, so an absent one before it would be given its figure.
    shared = max((each.start for each in found if len(each.rows) == len(table.rows) and each.facet != TIME), default=0)
    absent = [
        each
        for each in _absent(table, sentence, original, found)
        if each.start >= shared and not any(known.start < each.end and each.start < known.end for known in found)
    ]
    return [
        replace(each, base=wording.is_base(sentence, each.start, each.end, timed=each.facet == TIME))
        for each in sorted([*found, *absent], key=lambda each: each.start)
        if len(each.rows) < len(table.rows)
    ]


def _absent(table: Table, sentence: str, original: str, found: Sequence[Mention]) -> Iterator[Mention]:
    """The names that the sentence gives a figure to, and that no row has."""
    written = re.sub(r"[\\*`]", "", original)
    sure = set(map(plain, wording.row_names(written)))
    named = {at for each in found for at in each.rows}
    for subject in wording.korean_subjects(sentence) if len(table.parts) > 1 else ():
        figures = (each for each in figures_in(sentence) if each.start == subject.end() - 1)
        holders = {at for figure in figures for at, _place in table.cells_stating(figure)}
        if holders and holders <= table.parts - named:  # it is given the figure of a row that goes unnamed
            sure.add(subject[1])
    # Any other Korean topic may as well be a measure, so it counts only if it is a listed value.
    for name in sure.union(wording.KOREAN_TOPIC.findall(sentence)):
        facet, start = table.facet_lacking(name, listed_only=name not in sure), sentence.find(name)
        if facet is not None and start >= 0:
            yield Mention(start, start + len(name), facet, frozenset())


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


MOST_NAMED = 6  # with more rows than this, arithmetic between them could justify almost any number


@dataclass(frozen=True)
class Subject:
    """A row, or the sum of several, that the sentence may compare with another."""

    rows: Rows
    values: Row
    base: bool = False


class Reading:
    def __init__(self, table: Table, sentence: str, original: str, claims: Sequence[Claim]) -> None:
        """`sentence` is `original` made plain."""
        self.table, self.sentence = table, sentence
        self.mentions = mentions_in(table, sentence, original)
        amounts = [each for each in claims if not (each.figure.rank or self.is_name(each) or self.is_row_count(each))]
        self.owners = dict(zip(amounts, owners_of(sentence, amounts, self.mentions), strict=True))
        self.cells = {claim: list(table.cells_stating(claim.figure)) for claim in claims}  # each as its row and column

    def is_name(self, claim: Claim) -> bool:
        """As the 12 of "store 12" is."""
        start, end = claim.figure.start, claim.figure.end
        return any(each.rows and each.start <= start and end <= each.end for each in self.mentions)

    def is_row_count(self, claim: Claim) -> bool:
        figure, table = claim.figure, self.table
        if len(table.rows) == 1 and not table.labels[0] and not wording.NO_COUNT.search(claim.clause):
            return False  # a row of totals is not one singer or one order
        return not (figure.percent or figure.money) and figure.value in (len(table.rows), len(table.parts))

    def rows_of(self, owners: Owners, *, but: int | None = None) -> Rows:
        """Those that fit in every facet, `but` one."""
        wanted = (rows for facet, rows in owners.items() if facet != but)
        return frozenset(range(len(self.table.rows))).intersection(*wanted)

    def owned(self, claim: Claim) -> Rows:
        """The rows that it can be said of: all, unless the sentence tells."""
        return self.rows_of(self.owners.get(claim, {}))

    @cached_property
    def named(self) -> Rows:
        labelled = self.rows_of(self._by_facet) if self.mentions else frozenset()
        return (labelled | self._singled) & self.table.parts

    @cached_property
    def ends(self) -> list[Rows]:
        """The rows of "the top 3" and "하위 2개"."""
        rows, complete = sorted(self.table.parts), self.table.complete
        counts = [count for count in ends_in(self.sentence) if 0 < abs(count) <= len(rows)]
        return [frozenset(rows[:n] if n > 0 else rows[n:]) for n in counts if n > 0 or complete or -n == len(rows)]

    def subjects(self, *, timed: bool = False) -> list[Subject]:
        """Few enough to be compared with each other. `timed` is for a rise or a fall, which implies a time before."""
        table = self.table
        bases = {each.rows & self.rows_of(self._by_facet, but=each.facet): each.base for each in self.mentions}
        singles = self._singled | (table.parts if len(table.parts) <= 2 else frozenset())  # two rows need no naming
        self._add_rows(bases, singles)
        if any(map(any, table.periods)):
            self._add_earlier(bases, timed=timed)
        if len(bases) + len(self.named) <= MOST_NAMED + 2 and (len(self._by_facet) > 1 or len(self.mentions) == 1):
            self._add_rows(bases, self.named)
        bases = {rows: base for rows, base in bases.items() if len(rows) == 1 or (rows and not table.cut)}
        if len(bases) > MOST_NAMED + 2 or len(self.mentions) > MOST_NAMED:
            return []
        subjects = [Subject(rows, table.sums(rows), base) for rows, base in bases.items()]
        if table.complete and len(subjects) == 1 < len(table.parts) and wording.MEAN.search(self.sentence):
            subjects.append(Subject(table.parts, table.means(table.parts), base=True))
        return subjects

    def _add_rows(self, bases: dict[Rows, bool], rows: Rows) -> None:
        for at in rows:
            bases.setdefault(frozenset([at]), any(each.base and at in each.rows for each in self.mentions))

    def _add_earlier(self, bases: dict[Rows, bool], *, timed: bool) -> None:
        """Add the rows that "the month before" or "전년 대비" means."""
        table = self.table
        times = [each for each in self.mentions if each.facet == TIME]
        year, period = wording.YEAR_BEFORE.search(self.sentence), wording.PERIOD_BEFORE.search(self.sentence)
        if not (year or period or (timed and times and not any(each.base for each in times))):
            return
        if all(each.base for each in times) and not self._singled:  # it speaks of the latest
            for rows in list(bases) if self.mentions and not times else [self.rows_of(self._by_facet, but=TIME)]:
                latest = max((table.periods[at] for at in rows), default=None)
                bases[frozenset(at for at in rows if table.periods[at] == latest)] = False
        for rows in [rows for rows, base in bases.items() if rows and not base]:
            if year:
                bases.setdefault(table.earlier(rows, year=True), len(times) < 2)
            if period or not year:
                bases.setdefault(table.earlier(rows, year=False), len(times) < 2)

    @cached_property
    def _by_facet(self) -> Owners:
        found: Owners = {}
        for each in self.mentions:
            found[each.facet] = found.get(each.facet, frozenset()) | each.rows
        return found

    @cached_property
    def _singled(self) -> Rows:
        """The rows that it names by their rank, or by a number that only they have."""
        ends, rows = {abs(count) for count in ends_in(self.sentence)}, set[int]()
        rows |= {place - 1 for place in places_in(self.sentence) if place <= len(self.table.rows)}
        for claim, cells in self.cells.items():
            figure, holders = claim.figure, {at for at, _place in cells}
            if figure.rank and 1 <= figure.value <= len(self.table.rows):
                rows |= set() if int(figure.value) in ends else {int(figure.value) - 1}
            elif len(holders) == 1 and not figure.percent and not claim.direction:
                rows |= holders
        return frozenset(rows)
