"""Finds the table in a file whose headings are not known beforehand: its header, and the rows that are data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice, takewhile

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.semantic.sheets import TARGET
from portal.transfer.sheets import parser
from portal.transfer.sheets.cells import NO_VALUE, number, when
from portal.transfer.sheets.parser import MAX_COLUMNS, MAX_ROWS, TITLE_ROWS, Converted, Line
from portal.transfer.sheets.scales import Scale, scales_in, split_heading

ROWS_NAMED = 8
_TOTAL = re.compile(
    r"(?i)((.* )?(sub-?)?totals?|sum|average|.*(합 ?계|소 ?계|총 ?계)|총 ?합|누계|평균|(.* )?계)( ?\(.*\))?:?"
)
_EVERYTHING = re.compile(r"(?i)all( \w+)?|overall|company|전체|전사")
_FOOTNOTE = re.compile(r"(?i)[*※#(]|(notes?|source|출처|자료|주|비고)\s*[:)]|\S+ \S+ \S+ \S")
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9]|[-./][0-9]|년 ?[0-9]+월)")


@dataclass
class Grid:
    header: list[str]
    lines: list[Line]  # each as wide as the header
    year: int | None = None  # the one that the titles name
    semicolons: bool = False  # they separate its cells, as where the comma is the decimal mark
    notes: list[str] = field(default_factory=list)  # what was left out or filled in
    scale: Scale | None = None  # the one that its titles or footnotes name
    scales: dict[str, Scale] = field(default_factory=dict)  # by heading, of the columns that name their own

    def column(self, place: int) -> list[str]:
        return [cells[place] for _number, cells in self.lines]


def find_table(data: bytes, encoding: str, worksheet: int | None = None) -> Grid:
    """`worksheet` counts the visible ones from 1. Raise `Invalid` if the file holds no table."""
    parser.check_length(data)
    lines, notes = _of_workbook(data, worksheet) if parser.is_workbook(data) else (_of_csv(data, encoding), [])
    if (at := _header_place(lines)) is None or at == len(lines) - 1:
        message = _("No table was found. The file needs a row of headings, with rows of data under it.")
        raise Invalid(message, code="no_header")
    header, titles = lines[at][1], " ".join(cell for _number, cells in lines[:at] for cell in cells)
    years = set(_YEAR.findall(titles))
    grid = Grid(header, [_as_wide(line, header) for line in lines[at + 1 :]], notes=notes)
    grid.year = int(years.pop()) if len(years) == 1 else None
    grid.semicolons = not parser.is_workbook(data) and data.count(b";") >= len(grid.lines)
    if len(grid.lines) > MAX_ROWS:
        raise parser.too_many_rows()
    _drop_empty_columns(grid)
    body = grid.lines
    if left_out := [row for row, _cells in lines[:at]] + _drop_totals_and_notes(grid):
        grid.notes.append(_("Left out as titles, totals or notes: row %(rows)s.") % {"rows": _some(left_out)})
    if not grid.lines:
        raise Invalid(_("The table has no rows of data."), code="no_rows")
    _take_scales(grid, lines[:at], body)
    _fill_merged_labels(grid)
    _unpivot(grid, word[0] if (word := TARGET.search(titles.lower())) else "amount")
    seen: dict[tuple[str, ...], int] = {}
    if twins := [row for row, cells in grid.lines if seen.setdefault(tuple(cells), row) != row]:
        grid.notes.append(
            _("These rows repeat an earlier one, and are counted too: %(rows)s.") % {"rows": _some(twins)}
        )
    return grid


def _take_scales(grid: Grid, titles: Sequence[Line], body: Sequence[Line]) -> None:
    """`body` has all the rows under the header, those that were left out too."""
    kept = {row for row, _cells in grid.lines}
    rest = [cells for row, cells in body if row not in kept and not any(map(_is_figure, cells))]
    units = rest.pop(0) if rest and rest[0] is body[0][1] else [""] * len(grid.header)
    headings = list(map(split_heading, grid.header))
    grid.header = [heading for heading, _scale in headings]
    for (heading, own), unit in zip(headings, units, strict=True):
        if scale := own or split_heading(f"({unit.strip('()[]')})")[1]:
            grid.scales[heading] = scale
    about = (cell for cells in (*(cells for _row, cells in titles), *rest) for cell in cells)
    named = {scale for cell in about for scale in scales_in(cell)}
    if len({each.power for each in named}) > 1:
        message = _(
            "The file names several units. Put each in its column's heading instead, as in “Target (thousands)”."
        )
        raise Invalid(message, code="several_units")
    grid.scale = max(named, default=None)


def _some(rows: Sequence[int]) -> str:
    return ", ".join(map(str, rows[:ROWS_NAMED])) + ", …" * (len(rows) > ROWS_NAMED)


def _of_workbook(data: bytes, chosen: int | None) -> tuple[list[Line], list[str]]:
    sheets = dict(enumerate(map(list, parser.worksheets(data, as_shown=True)), 1))
    if chosen and chosen not in sheets:
        raise Invalid(_("The workbook has no worksheet number %(number)d.") % {"number": chosen})
    tables = [place for place, lines in sheets.items() if _header_place(lines) not in (None, len(lines) - 1)]
    tables.sort(key=lambda place: all(_filled(cells) < 2 for _number, cells in sheets[place]))  # a cover comes last
    chosen = chosen or next(iter(tables), 0)
    message = _("Worksheet %(number)d was read. The workbook has %(count)d, and you can choose another.")
    return sheets.get(chosen, []), [message % {"number": chosen, "count": len(sheets)}] * (len(tables) > 1)


def _of_csv(data: bytes, encoding: str) -> list[Line]:
    """The right separator gives a header of several cells, and most rows of its length."""

    def fit(start: list[Line]) -> tuple[bool, int, int]:
        if (at := _header_place(start)) is None:
            return False, 0, 0
        width = len(start[at][1])
        return width > 1, sum(len(cells) == width for _number, cells in start[at:]), width

    starts = [list(_until_fault(islice(lines, 2 * TITLE_ROWS))) for lines in parser.csv_readings(data, encoding)]
    best = max(range(len(starts)), key=lambda place: fit(starts[place]))
    return list(parser.csv_readings(data, encoding)[best])


def _until_fault(lines: Iterator[Line]) -> Iterator[Line]:
    try:
        yield from lines
    except Invalid:  # under the wrong separator, quotation marks are out of place
        return


def _filled(cells: Sequence[str]) -> int:
    return sum(not NO_VALUE.fullmatch(cell) for cell in cells)


def is_number(cell: str) -> bool:
    return bool(number(cell) or number(cell, ","))


def _is_figure(cell: str) -> bool:
    """A formula that has no saved result counts as one."""
    return is_number(cell) or parser.is_formula(cell)


def _periods(cells: Sequence[str], year: int | None) -> list[int]:
    """The places of the headings that are periods, if the row has several and no other number."""
    found = {
        place: when(cell, year=None if is_number(cell) else year, expected=len(cell) == 4)
        for place, cell in enumerate(cells)
        if cell
    }
    periods = {place: each for place, each in found.items() if each}
    if any(is_number(cells[place]) for place in found.keys() - periods.keys()):
        return []
    # Quarters and years among months are their totals.
    finest = min((each.grain.span.months for each in periods.values()), default=0)
    places = [place for place, each in periods.items() if each.grain.span.months == finest]
    return places if len(places) > 1 else []


def _header_place(lines: Sequence[Line]) -> int | None:
    """It is the fullest row above the first row of data."""
    rows = [cells for _number, cells in lines[: 2 * TITLE_ROWS]]
    usual = max(Counter(map(_filled, rows)).items(), key=lambda pair: (pair[0] > 1, pair[1], pair[0]), default=(0, 0))[
        0
    ]
    candidates: dict[int, int] = {}
    for place, cells in enumerate(rows[:TITLE_ROWS]):
        filled, fullest = _filled(cells), max(candidates.values(), default=0)
        if next(filter(None, cells)).endswith(":"):  # such as "Exported:", with a date beside it
            continue
        if not any(_is_figure(cell) or when(cell) or when(cell, "mdy") for cell in cells if cell):
            candidates[place] = filled
        elif filled > fullest and _periods(cells, None):
            return place
        elif fullest >= max(usual - 1, min(usual, 2)):
            header = max(candidates, key=lambda each: (candidates[each], each))
            # Of two as full, the upper is a title unless the lower may be data, as "north, TBD" is.
            dated = any(when(cell) or when(cell, "mdy") for cell in cells if cell)
            while not dated and candidates.get(header - 1) == fullest and lines[header - 1][0] + 1 == lines[header][0]:
                header -= 1
            return header
    first = next((place for place, filled in candidates.items() if filled >= usual), None)  # of a table of text
    return first if first is None or len(candidates) > 1 else None


def _as_wide(line: Line, header: list[str]) -> Line:
    row, cells = line
    if any(cells[len(header) :]):
        message = _("Row %(row)d has more cells than the header. Put quotes around text that holds the separator.")
        raise Invalid(message % {"row": row}, code="ragged_row")
    return row, cells[: len(header)] + [""] * (len(header) - len(cells))


def _drop_empty_columns(grid: Grid) -> None:
    kept = [place for place, heading in enumerate(grid.header) if heading or any(grid.column(place))]
    if kept[-1] + 1 >= MAX_COLUMNS:  # a workbook is read no further
        raise Invalid(_("A table must have fewer than %(limit)d columns.") % {"limit": MAX_COLUMNS}, code="too_large")
    grid.header = [grid.header[place] for place in kept]
    grid.lines = [(row, [cells[place] for place in kept]) for row, cells in grid.lines]


def _drop_totals_and_notes(grid: Grid) -> list[int]:
    """Return the numbers of the rows that are no data. A total among the data would be counted twice."""
    kept = [line for line in grid.lines if _filled(line[1]) and line[1] != grid.header and not _is_named_total(line[1])]
    if len(kept) > 1 and _is_units(kept[0][1], kept[1][1]):
        del kept[0]
    while len(grid.header) > 1 and len(kept) > 1 and _is_footnote(kept[-1], kept[-2]):
        kept.pop()
    if len(kept) > 2 and not _labels(kept[-1][1]) and not kept[-1][1][0] and _adds_up(kept[-1][1], kept[:-1]):
        kept.pop()
    kept = _without_wholes(kept)
    dropped = sorted({row for row, _cells in grid.lines} - {row for row, _cells in kept})
    grid.lines = kept
    return dropped


def _labels(cells: Sequence[str]) -> list[str]:
    """The text that stands before a row's figures. Numbers before that, such as a year, are passed over."""
    filled = (cell for cell in cells if not NO_VALUE.fullmatch(cell))
    return list(takewhile(lambda cell: not _is_figure(cell), dropwhile(_is_figure, filled)))


def _is_named_total(cells: Sequence[str]) -> bool:
    """In "Total, France, 300", Total is somebody's name."""
    if not any(map(_TOTAL.fullmatch, cells)) or not any(map(_is_figure, cells)):
        return False
    rest = list(dropwhile(lambda label: not _TOTAL.fullmatch(label), _labels(cells)))
    return bool(rest) and all(_TOTAL.fullmatch(label) or _EVERYTHING.fullmatch(label) for label in rest)


def _is_units(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Such as "(KRW)" under a heading. It has no label of its own, as a row of data would."""
    is_unit = (
        re.fullmatch(r"[(\[].*[)\]]", cell) or _is_figure(under)
        for cell, under in zip(cells, below, strict=True)
        if not NO_VALUE.fullmatch(cell)
    )
    return all(is_unit) and not any(map(_is_figure, cells)) and len(cells) > 1


def _is_footnote(line: Line, above: Line) -> bool:
    text = next(filter(None, line[1]))
    alone = _filled(line[1]) == 1 and not (is_number(text) or when(text))
    return alone and bool(line[0] > above[0] + 1 or _FOOTNOTE.match(text) or _TOTAL.fullmatch(text))


def _adds_up(cells: Sequence[str], parts: Sequence[Line]) -> bool:
    for place, cell in enumerate(cells):
        for mark in ".,":
            if (total := number(cell, mark)) and total.value:
                found = (number(part[place], mark) for _number, part in parts)
                if total.value == sum(each.value for each in found if each):
                    return True
    return any(isinstance(cell, Converted) and cell.upper().startswith(("=SUM(", "=SUBTOTAL(")) for cell in cells)


def _without_wholes(lines: list[Line]) -> list[Line]:
    """A row for "All" is a total if it is the sum of the rows that have its other labels."""
    wholes = set()
    for place in {place for _row, cells in lines for place, cell in enumerate(cells) if _EVERYTHING.fullmatch(cell)}:
        groups: dict[tuple[str, ...], list[Line]] = {}
        for line in lines:
            groups.setdefault(tuple(_labels(line[1][:place] + line[1][place + 1 :])), []).append(line)
        for group in groups.values():
            parts = [line for line in group if not _EVERYTHING.fullmatch(line[1][place])]
            named = [line for line in group if _EVERYTHING.fullmatch(line[1][place])]
            wholes |= {row for row, cells in named if len(named) == 1 and len(parts) > 1 and _adds_up(cells, parts)}
    return [line for line in lines if line[0] not in wholes]


def _fill_merged_labels(grid: Grid) -> None:
    """CSV keeps a merged cell in its first row only. The sign is that the next column starts over at each one."""
    for place in reversed(range(min(len(grid.header) - 2, 2))):
        own, beside = grid.column(place), grid.column(place + 1)
        starts = [cell for label, cell in zip(own, beside, strict=True) if label]
        if own[0] and not all(own) and all(beside) and len(starts) > 1 and len(set(starts)) == 1:
            for (_above, above), (_row, cells) in zip(grid.lines, grid.lines[1:], strict=False):
                cells[place] = cells[place] or above[place]
            message = _("Empty cells under %(column)s were taken for merged ones, and have the value above them.")
            grid.notes.append(message % {"column": grid.header[place]})


def _unpivot(grid: Grid, figures: str) -> None:
    """A column for each month becomes a row for each."""
    if not (periods := _periods(grid.header, grid.year)):
        return
    labels = [place for place in range(periods[0]) if not _TOTAL.fullmatch(grid.header[place])]
    if len(grid.lines) * len(periods) > MAX_ROWS:
        raise parser.too_many_rows()
    grid.notes.append(_("The columns of periods became rows, with their figures under “%(name)s”.") % {"name": figures})
    if others := [heading for place, heading in enumerate(grid.header) if place not in (*labels, *periods)]:
        grid.notes.append(_("These columns were left out: %(columns)s.") % {"columns": ", ".join(others)})
    if scale := grid.scales.get(grid.header[periods[0]]):
        grid.scales[figures] = scale
    grid.lines = [
        (row, [*(cells[place] for place in labels), grid.header[period], cells[period]])
        for row, cells in grid.lines
        for period in periods
    ]
    grid.header = [*(grid.header[place] for place in labels), "period", figures]
