"""Whether a figure is a table's own cell, count or rank, and is said of the right thing."""

import re
from decimal import Decimal

from agent.verification import wording
from agent.verification.figures import plain
from agent.verification.periods import YEAR
from agent.verification.queries import Measure
from agent.verification.sentences import Reading
from agent.verification.tables import TIME, Table
from agent.verification.wording import Claim

_FLOW = re.compile(r"new|net|add|gain|los[st]|churn|신규|순증|이탈")  # a column that is itself a rise or a fall


def is_cell(reading: Reading, claim: Claim) -> bool:
    return any(
        _is_owned(reading, claim, at, place)
        and _has_direction(reading, claim, at, place)
        and has_noun(reading.table, claim, place)
        and _has_standing(reading, claim, at, place)
        for at, place in reading.cells[claim]
    )


def is_count(reading: Reading, claim: Claim) -> bool:
    table, figure = reading.table, claim.figure
    if figure.percent or figure.money:
        return False
    if reading.is_row_count(claim) or figure.value in table.query.limits:
        return (table.complete and reading.is_row_count(claim)) or claim.counts_shown(capped=table.capped)
    counts = [len(reading.named), *(len(each.rows) for each in reading.mentions if table.complete)]
    if table.complete:  # "3 regions" of a result by region and month
        counts += table.distinct_labels
    return figure.value > 1 and figure.value in counts


def is_rank(reading: Reading, claim: Claim) -> bool:
    table, rank, mentions = reading.table, int(claim.figure.value), reading.mentions
    if not (claim.figure.rank and 1 <= rank <= len(table.rows)):
        return False
    if not (claim.places and mentions and all(len(each.rows) == 1 for each in mentions)):
        return True
    named = [each for each in mentions if claim.sentence[each.start : each.end] in claim.clause] or mentions
    for (at,) in (each.rows for each in named):
        above = [
            sum(other > cell for other in table.cells(table.parts, place)) for place, cell in table.rows[at].items()
        ]
        if rank - 1 in (at, *above):
            return True
    return bool(wording.LOWEST.search(claim.clause))


def is_misused(reading: Reading, claim: Claim) -> bool:
    """Of a figure that the table does not bear out: whether it is one of the table's, put to something else."""
    if wording.DENIAL.search(claim.sentence) or claim.figure.floor:
        return False
    if reading.is_row_count(claim) and not reading.table.complete:
        return claim.of_all
    if wording.CONDITION.search(claim.clause):
        return False
    table, figure, owners = reading.table, claim.figure, reading.owners.get(claim)
    for place, column in table.columns.items() if len(table.parts) > 1 else ():
        part, total = (sum(table.cells(rows, place), Decimal(0)) for rows in (reading.owned(claim), table.parts))
        if figure.percent:
            if owners and total and figure.states(100 * part / total):
                return True
        elif column.states(figure, total) and figure.value > 1:
            return True
    return bool(reading.cells[claim] and owners)


def overreaches(reading: Reading) -> bool:
    """Whether it calls a row the best or worst of all, which only the first row of a cut result is known to be."""
    table, sentence = reading.table, reading.sentence
    if table.complete or wording.SHOWN.search(sentence) or wording.DENIAL.search(sentence):
        return False
    columns = [table.cells(sorted(table.parts), place) for place in table.columns]
    ranked = any(cells in (sorted(cells), sorted(cells, reverse=True)) for cells in columns)
    for clause in filter(wording.SUPERLATIVE.search, wording.CLAUSE_END.split(sentence)):
        named = [each for each in reading.mentions if sentence[each.start : each.end] in clause]
        rows = {at for each in named for at in each.rows}
        if len(rows) != 1 or table.rows[min(rows)] == table.rows[0]:
            continue
        if wording.OF_ALL.search(clause) and not wording.RUNNER_UP.search(clause):
            return True
        last = ranked and rows == {len(table.rows) - 1} and named[0].facet != TIME
        if last and not wording.QUALIFIED.search(sentence):
            return True
    return False


def has_noun(table: Table, claim: Claim, place: int) -> bool:
    """The figure of "900 orders" is not from `sales` where there is a column `orders`. Nor is 2024's 2025's."""
    years = {at: set(YEAR.findall(column.name)) for at, column in table.columns.items()}
    said = set(YEAR.findall(claim.clause))
    if years[place] and said and not (said & years[place] or claim.baseline) and said in years.values():
        return False
    names = {at: re.sub(r"[\W_]", "", column.name) for at, column in table.columns.items()}
    if not (noun := claim.noun) or noun in names[place]:
        return True
    return not any(re.fullmatch(rf"(?:total|num|n|총)?{noun}s?(?:count|cnt)?", name) for name in names.values())


def _is_owned(reading: Reading, claim: Claim, at: int, place: int) -> bool:
    owned = reading.owned(claim)
    if at in owned or at not in reading.table.parts:
        return True
    # In "north leads by 900 to 220", the second figure is another row's, as north has had its own.
    others = (each for each, owners in reading.owners.items() if each != claim and owners == reading.owners[claim])
    return any(row in owned and column == place for other in others for row, column in reading.cells[other])


def _has_direction(reading: Reading, claim: Claim, at: int, place: int) -> bool:
    table = reading.table
    cell, column = table.rows[at][place], table.columns[place]
    if claim.sign:
        return cell * claim.sign >= 0 or (claim.direction < 0 and not column.change)
    if cell > 0 and not column.change:
        if not claim.direction or column.rate or table.query.subtracts or len(table.rows) == 1:
            return True
        # A level is not the difference between two.
        in_time = claim.timed and any(table.periods[at]) and not _FLOW.search(column.name)
        return not (in_time or wording.COMPARISON.search(claim.sentence) or len(reading.mentions) > 1)
    if claim.direction and not claim.timed:
        return True  # which way a gap was subtracted is not known
    if direction := claim.direction or -claim.lost:
        return cell * direction >= 0 or bool(wording.FALL.search(column.name.replace("_", " ")))
    cells = table.cells(table.parts, place)
    always = len(cells) > 1 and max(cells) <= 0 and not column.change  # as a ledger stores expenses
    return cell >= 0 or always or claim.bracketed or bool(wording.NEGATIVE.search(claim.sentence))


def _has_standing(reading: Reading, claim: Claim, at: int, place: int) -> bool:
    """A cell is not the total, and only one row is the highest."""
    table, owners = reading.table, reading.owners.get(claim)
    if at not in table.parts or wording.QUALIFIED.search(claim.sentence):
        return True
    if len(set(table.cells(table.parts, place))) < 2:  # the one row of a LIMIT 1 is still one of several
        labels = table.labels[at].values()
        return (
            table.complete
            or not (labels and claim.grand_total)
            or any(plain(each) in claim.sentence for each in labels)
        )
    highest, lowest = wording.HIGHEST.search(claim.clause), wording.LOWEST.search(claim.clause)
    if not (highest or lowest):
        return bool(reading.mentions) or not claim.grand_total
    narrowed = any(len(each.rows) > 1 or each.base for each in reading.mentions)
    several_facets = len(table.labels[at]) + any(table.periods[at]) > 1 and table.query.groups > 1
    if (
        narrowed
        or (highest and lowest)
        or (several_facets if owners else table.columns[place].measure == Measure.LEVEL)
    ):
        return True
    # It may lead in one column and be quoted by another, unless the sentence says in which it leads.
    lead = claim.clause.partition(claim.sentence[claim.figure.start : claim.figure.end])[0]
    said = any(word in lead for word in re.findall(r"[a-z]{4,}|[가-힣]{2,}", table.columns[place].name))
    extreme = max if highest else min
    for each in [place] if said else table.rows[at]:
        cell, cells = table.rows[at][each], table.cells(table.parts, each)
        if cell == extreme(cells) or abs(cell) == extreme(map(abs, cells)):
            return True
    return at == 0 and "lead" in claim.clause
