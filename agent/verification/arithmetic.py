"""Whether a figure is worked out, as its words say, from the rows that its sentence names."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import permutations

from agent.verification import wording
from agent.verification.cells import has_noun
from agent.verification.periods import YEAR
from agent.verification.sentences import MOST_NAMED, Reading, Rows, Subject, spans
from agent.verification.tables import TIME, Column, Table
from agent.verification.wording import Claim

_SHARE_COLUMN = re.compile("share|of_total|비중|점유|구성")
_EARLIER_COLUMN = re.compile("prev|prior|last|before|[전작]년|전월|지난|이전")
_ANY_COLUMN = Column("")


def is_aggregate(reading: Reading, claim: Claim) -> bool:
    """A sum, a mean or a share."""
    table, figure = reading.table, claim.figure
    if claim.direction and (figure.percent or wording.COMPARISON.search(claim.sentence)):
        return False
    for rows in _groups(reading, claim):
        if figure.percent:
            if any(map(figure.states, _shares(reading, rows))):
                return True
        elif len(rows) > 1:
            found = [
                *table.sums(rows).items(),
                *(table.means(rows).items() if wording.MEAN.search(claim.sentence) else ()),
            ]
            if any(table.columns[at].states(figure, value) and has_noun(table, claim, at) for at, value in found):
                return True
    return False


def is_comparison(reading: Reading, claim: Claim) -> bool:
    """A difference, a ratio or a change."""
    return any(_compares(claim, a, b, reading.table.columns[place]) for a, b, place in _pairs(reading, claim))


def spans_tables(readings: Sequence[Reading], claim: Claim) -> bool:
    """A comparison between cells of two results."""
    cells = [[cell for subject in each.subjects() for cell in subject.values.values()] for each in readings]
    return any(
        _compares(claim, a, b, _ANY_COLUMN) for some, others in permutations(cells, 2) for a in some for b in others
    )


def _groups(reading: Reading, claim: Claim) -> Iterator[Rows]:
    """The sets of rows that the figure could be about."""
    table, sentence, named = reading.table, claim.sentence, reading.named
    owners, owned = reading.owners.get(claim, {}), reading.owned(claim) & table.parts
    groups = [rows & reading.rows_of(owners, but=TIME) for rows in spans(table, sentence, reading.mentions)]
    groups += [each.rows & owned for each in reading.mentions]
    if owners:
        groups += [owned, *_last_quoted(reading, claim), *(owners.values() if claim.whole else ())]
    elif len(named) <= MOST_NAMED:
        groups += [frozenset([at]) for at in named]
    if not owners or wording.TOGETHER.search(sentence):
        groups.append(named)
    if table.cut and any(len(each.rows) > 1 for each in reading.mentions):
        groups = []  # a label's other rows may be among those that are missing
    groups += reading.ends
    if table.complete and wording.REST.search(sentence):
        groups += [table.parts - rows for rows in [named, *reading.ends]]
    if (table.complete or wording.SHOWN.search(sentence)) and (not owners or claim.whole):
        groups.append(table.parts)
    if not table.complete and wording.EVERYTHING.search(claim.clause):  # only a label's own rows can be all there are
        groups = [rows for rows in groups if rows != table.parts and (len(rows) == 1 or owners.keys() - {TIME})]
    return filter(None, dict.fromkeys(groups))


def _last_quoted(reading: Reading, claim: Claim) -> list[Rows]:
    """A share may follow the cell that it is of."""
    earlier = [each for each in reading.owners if each.figure.end <= claim.figure.start and not each.figure.percent]
    cells = reading.cells[earlier[-1]] if earlier and reading.owners[earlier[-1]] == reading.owners[claim] else []
    return [frozenset([cells[0][0]])] if len(cells) == 1 else []


def _shares(reading: Reading, rows: Rows) -> Iterator[Decimal]:
    table, sums = reading.table, reading.table.sums(rows)
    wholes = {table.parts, *(each.rows for each in reading.mentions if rows < each.rows)} if table.complete else set()
    if wording.AMONG_SHOWN.search(reading.sentence):
        wholes |= {table.parts, *reading.ends}
    for totals in (table.sums(whole) for whole in wholes if len(whole) > 1 and rows <= whole):
        yield from (100 * sums[place] / totals[place] for place in sums.keys() & totals.keys() if totals[place])
    for place, column in table.columns.items():  # shares that the query worked out add up, unlike other rates
        if column.rate and len(rows) > 1 and _SHARE_COLUMN.search(column.name):
            total = sum(table.cells(rows, place), Decimal(0))
            yield from (total, total * 100)


def _compares(claim: Claim, a: Decimal, b: Decimal, column: Column) -> bool:
    """Whether it says how `a` stands to `b`."""
    figure, direction = claim.figure, claim.sign or claim.direction
    if (a - b) * direction < 0:
        return False
    if column.rate and column.states_rate(figure, a - b):  # in points
        return True
    if figure.percent:
        # An amount beside a far smaller count is no ground for "100% more".
        changed = b and not 0 < a / b < Decimal("0.01") and figure.states(100 * (a - b) / b)
        return bool(changed or (b and not direction and figure.states(100 * a / b)))
    # Taking away a trifle, or dividing by about 1, would only let a cell pass that has been put to the wrong thing.
    if b and column.states(figure, max(abs(a), abs(b))):
        return False
    ratio = b and (not direction or claim.times) and figure.states(a / b)
    return bool(ratio or column.states(figure, a - b))


def _pairs(reading: Reading, claim: Claim) -> Iterator[tuple[Decimal, Decimal, int]]:
    """A figure, the one that it is compared with, and the first one's column."""
    table, owned = reading.table, reading.owned(claim)
    timed = claim.timed or bool(claim.sign)
    subjects = reading.subjects(timed=timed)
    for one, other in permutations(subjects, 2):
        if not (claim.direction or claim.sign or claim.times) or _in_order(table, one, other, owned, timed=timed):
            yield from ((one.values[at], other.values[at], at) for at in one.values.keys() & other.values.keys())
    rows = [each.values for each in subjects if each.rows & owned]
    unnamed_mean = wording.MEAN.search(claim.sentence) and not reading.mentions
    if table.complete and (unnamed_mean or wording.OVERALL.search(claim.sentence)):
        rows.append(table.totals)
    for row in rows:
        for first, second in permutations(row, 2):
            later, earlier = table.columns[first], table.columns[second]
            if later.rate == earlier.rate and not (timed and _age(later) < _age(earlier)):
                yield row[first], row[second], first


def _in_order(table: Table, one: Subject, other: Subject, owned: Rows, *, timed: bool) -> bool:
    """Whether the sentence can mean that `one` has moved from, or is measured against, `other`."""
    if one.base != other.base:
        return other.base
    times = [min(table.periods[at] for at in each.rows) for each in (one, other)]
    if timed and times[0] != times[1]:
        return times[0] > times[1] and bool((one.rows | other.rows) & owned)
    return bool(one.rows & owned or not other.rows & owned)


def _age(column: Column) -> int:
    """Orders `sales_2023` before `sales_2024`, and `previous` before any."""
    year = YEAR.search(column.name)
    return int(year[0]) if year else 0 if _EARLIER_COLUMN.search(column.name) else 9999
