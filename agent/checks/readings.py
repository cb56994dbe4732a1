"""One sentence read against one table: the rows that it names, and the cells that its figures could be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from agent.checks import wording
from agent.checks.figures import Figure, ends_in, places_in
from agent.checks.mentions import Owners, Rows, mentions_in, owners_of
from agent.checks.tables import TIME, Row, Table
from agent.checks.wording import Claim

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
        self.cells = {claim: list(self._cells(claim.figure)) for claim in claims}  # each as its row and column

    def is_name(self, claim: Claim) -> bool:
        """As the 12 of "store 12" is."""
        start, end = claim.figure.start, claim.figure.end
        return any(each.rows and each.start <= start and end <= each.end for each in self.mentions)

    def is_row_count(self, claim: Claim) -> bool:
        figure, table = claim.figure, self.table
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
        if not (year or period or (timed and len(times) == 1 and not times[0].base)):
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

    def _cells(self, figure: Figure) -> Iterator[tuple[int, int]]:
        for at, row in enumerate(self.table.rows):
            for place, cell in row.items():
                column = self.table.columns[place]
                if column.states_rate(figure, cell) if figure.percent else column.states(figure, cell):
                    yield at, place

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
