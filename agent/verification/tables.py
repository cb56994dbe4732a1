"""A result as the check sees it: its numbers, what may be made of them, and the labels of its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from agent.models import Result
from agent.verification.figures import Figure, plain, unit_in
from agent.verification.periods import Period, ordinal_names, period_of
from agent.verification.queries import Measure, Query
from catalog.search.names import NameIndex
from catalog.sql.types import NUMERIC, Kind

TIME = -1  # the facet of all the columns that hold a period; another's is its column's place
NO_ROW = -1


def _words(english: str, korean: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})s?(?![a-z])|{korean}")


_RATE = re.compile(r"%|pct|percent|rate|ratio|share|growth|margin|discount|율|률|비중|퍼센트")
_CHANGE = _words(
    "change|chg|growth|diff|difference|delta|gap|yoy|mom|qoq|wow|vs|increase", "증감|변[화동]|성장|증가|차이|대비"
)
_SUMMARY = _words(
    "avg|average|mean|median|pct|percent|rate|ratio|cumulative|running|rank|ytd", "평균|중앙|[율률%]|누적|순위"
)
_LEVEL = _words("distinct|unique|[dwm]au|min|max|balance", "고유|순방문|최[대소고저]|잔[액고]")
_ID = re.compile(r"(?:(.*)[ _])?(?:id|no|code|key|number)|(.*?)[ _]?(?:번호|코드)")
_TOTAL = re.compile(r"(?:grand |sub)?total|all|overall|[합총소]계|총합|전체")
_CODE = re.compile(r"[A-Za-z]{0,2}|[A-Z]{3}|[A-Z\d_-]*\d[A-Z\d_-]*")
_DAY = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d")
# PostgreSQL's money, and what `to_char` and `format` give. A bare run of digits may be a code.
_SIGN = r"(?:[$€£¥₩￦원%]|usd|krw|eur)"
_FORMATTED = re.compile(rf"(?=.*[^\d])([-+(]?) ?{_SIGN}? ?(-?)(\d{{1,3}}(?:,\d{{3}})+|\d+)(\.\d+)? ?{_SIGN}?\)?")
_CONTINENTAL = re.compile(r"-?\d{1,3}(?:[. ]\d{3})*,\d\d ?€")

Row = Mapping[int, Decimal]


@dataclass(frozen=True)
class Column:
    """One that holds numbers."""

    name: str
    measure: Measure = Measure.AMOUNT
    unit: Decimal = Decimal(1)  # cells are kept multiplied by it
    named_unit: bool = False  # as in `sales_millions`
    rate: bool = False  # only these can be stated as percentages as they are: a count of 40 is no ground for "40%"
    change: bool = False  # its sign is a direction

    def states_rate(self, figure: Figure, value: Decimal) -> bool:
        return self.rate and (figure.states(value) or figure.states(value * 100))

    def states(self, figure: Figure, value: Decimal) -> bool:
        return figure.states(value) or (figure.states(value / self.unit) and not (self.named_unit and figure.money))


class Table:
    def __init__(self, result: Result, query: Query, value_names: Mapping[str, Sequence[str]]) -> None:
        self.query, self.capped = query, result.truncated
        self._value_names = value_names
        self._query_words = _stems(" ".join([result.sql, *(column["name"] for column in result.columns)]))
        # If it is cut, even a label that is here may have more rows.
        self.cut = result.truncated or query.skips or len(result.rows) in query.limits
        self.rows: list[dict[int, Decimal]] = [{} for _row in result.rows]
        self.periods = [Period()] * len(result.rows)
        self.labels: list[dict[int, str]] = [{} for _row in result.rows]
        self.columns: dict[int, Column] = {}
        names: list[tuple[str, tuple[int, int]]] = []
        for place in range(len(result.columns)):
            names += self._read_column(result, place, value_names)
        names += [(name, (TIME, at)) for at, period in enumerate(self.periods) for name in period.names()]
        names += [(name, (TIME, at)) for name, at in ordinal_names(self.periods)]
        if len({period.month for period in self.periods}) > 1:  # a month that is not here has none of its figures
            names += [(name, (TIME, NO_ROW)) for month in range(1, 13) for name in Period(month=month).names()]
        facets: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for name, (facet, at) in names:
            facets[name][facet].add(at)
        self.names = NameIndex(
            (name, (facet, frozenset(rows))) for name in facets for facet, rows in facets[name].items()
        )

        # Their digits are no figures.
        self.texts = {plain(label) for labels in self.labels for label in labels.values() if not label.isdigit()}
        days = filter(None, map(period_of, _DAY.findall(result.sql)))
        self.texts |= {name for period in {*self.periods, *days} for name in period.numerals()}
        self.texts |= {plain(column["name"]) for column in result.columns if re.search(r"[^\W\d]", column["name"])}
        self.parts = frozenset(at for at in range(len(self.rows)) if not self._is_subtotal(at))
        self.totals = self.sums(self.parts)
        # An inner LIMIT may have chosen the labels, as in the top three cities by month.
        self.complete = not self.cut and query.limits.isdisjoint(set(self.distinct_labels) - {1})

    @property
    def distinct_labels(self) -> list[int]:
        """How many different ones each facet has."""
        labels = {pair for at in self.parts for pair in self.labels[at].items()}
        return [*Counter(place for place, _label in labels).values(), len({self.periods[at] for at in self.parts})]

    def facet_lacking(self, name: str, *, listed_only: bool) -> int | None:
        """The column of labels in which `name` would stand, if it is surely no other way to write one of them.

        It could be a translation, or what a code means. So unless it is one of a dimension's listed values, it is
        held only against words in its own script.
        """
        if _stems(name) & self._query_words:  # a measure, or a value that was filtered for
            return None
        labels = {pair for row in self.labels for pair in row.items() if pair[0] not in self.columns}
        if any(_may_stand_for(name, plain(label)) for _place, label in labels):
            return None
        listed = any(name == plain(each) for value, names in self._value_names.items() for each in (value, *names))
        for place, label in sorted(labels):
            comparable = label.isascii() == name.isascii() and not _CODE.fullmatch(label)
            if (listed and label in self._value_names) or (comparable and (listed or not listed_only)):
                return place
        return None

    def sums(self, rows: Collection[int]) -> Row:
        """Of the columns that add up."""
        if len(rows) == 1:
            return self.rows[min(rows)]
        cells = {
            place: self.cells(rows, place) for place, each in self.columns.items() if each.measure == Measure.AMOUNT
        }
        return {place: sum(found, Decimal(0)) for place, found in cells.items() if found}

    def means(self, rows: Collection[int]) -> Row:
        cells = {
            place: self.cells(rows, place) for place, each in self.columns.items() if each.measure >= Measure.LEVEL
        }
        return {place: sum(found, Decimal(0)) / len(found) for place, found in cells.items() if found}

    def cells(self, rows: Collection[int], place: int) -> list[Decimal]:
        return [self.rows[at][place] for at in rows if at in self.parts and place in self.rows[at]]

    def cells_stating(self, figure: Figure) -> Iterator[tuple[int, int]]:
        """Yield the row and the column of each cell that the figure could be."""
        for at, row in enumerate(self.rows):
            for place, cell in row.items():
                column = self.columns[place]
                if column.states_rate(figure, cell) if figure.percent else column.states(figure, cell):
                    yield at, place

    def earlier(self, rows: Collection[int], *, year: bool) -> frozenset[int]:
        """The same rows a year before, or in as many periods just before theirs."""
        own = {self.periods[at] for at in rows}
        if year:
            wanted = {period._replace(year=period.year - 1) for period in own}
        else:
            wanted = set(sorted({period for period in self.periods if Period() < period < min(own)})[-len(own) :])
        labels = {tuple(self.labels[at].items()) for at in rows}
        alike = len(set(self.periods)) == len(self.periods)  # then its other labels only describe a period
        found = frozenset(
            at
            for at in self.parts
            if self.periods[at] in wanted and (alike or tuple(self.labels[at].items()) in labels)
        )
        return found if len({self.periods[at] for at in found}) == len(own) else frozenset()

    def _read_column(
        self, result: Result, place: int, value_names: Mapping[str, Sequence[str]]
    ) -> Iterator[tuple[str, tuple[int, int]]]:
        """Take it as periods, numbers or labels. Yield each name of a row, with its facet and the row's place."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", result.columns[place]["name"]).lower()
        kind = Kind(result.columns[place]["type"])
        cells = {at: row[place] for at, row in enumerate(result.rows) if isinstance(row[place], str | int | float)}
        first = place == 0 and len(result.columns) > 1
        periods = {at: period_of(cell, name, first=first) for at, cell in cells.items()}
        if any(periods.values()) and all(periods[at] or _TOTAL.fullmatch(plain(str(cells[at]))) for at in cells):
            for at, period in periods.items():
                self.periods[at] = self.periods[at].within(period or Period())
                if not period:
                    self.labels[at][place] = str(cells[at])
                yield plain(str(cells[at])) * (not str(cells[at]).isdigit()), (TIME, at)
            return
        numbers = {at: number for at, cell in cells.items() if (number := _number(cell, kind)) is not None}
        if numbers and (kind in NUMERIC or len(numbers) == len(cells)):
            self.columns[place] = column = self._column(result, place, name, numbers.values())
            for at, number in numbers.items():
                self.rows[at][place] = number * column.unit
            if kind == Kind.INTEGER and (found := _ID.fullmatch(name)):
                for at, number in numbers.items():
                    self.labels[at][place] = str(number)
                    spellings = [
                        f"{found[1] or found[2] or 'id'} {number}",
                        f"{number}번",
                        f"{number}" * (number > 1000),
                    ]
                    yield from ((spelling, (place, at)) for spelling in spellings)
            return
        for at, cell in cells.items():
            if isinstance(cell, str) and len(cell) <= 200:
                self.labels[at][place] = cell
                yield from ((spelling, (place, at)) for spelling in [plain(cell), *value_names.get(cell, ())])

    def _column(self, result: Result, place: int, name: str, cells: Collection[Decimal]) -> Column:
        known = len(self.query.outputs) == len(result.columns)
        output = self.query.outputs[place] if known else self.query.unknown
        # A stored column may have been aggregated before, and only its name tells.
        named = Measure.SUMMARY if _SUMMARY.search(name) else Measure.LEVEL if _LEVEL.search(name) else Measure.AMOUNT
        measure = Measure.SUMMARY if _ID.fullmatch(name) and not output.aggregated else output.measure
        whole = result.columns[place]["type"] == Kind.INTEGER
        scaled = "/" in result.sql and "100" in result.sql and (not known or output.measure == Measure.SUMMARY)
        rate = bool(
            _RATE.search(name)
            or output.percent
            or (result.columns[place].get("format") or {}).get("style") == "percent"
            or any(str(row[place]).endswith("%") for row in result.rows)
            or (scaled and (known or not whole or len(result.columns) == 1))
            or (not whole and (_CHANGE.search(name) or all(abs(cell) <= 1 for cell in cells)))
        )
        unit = unit_in(name)
        return Column(
            name,
            measure if output.aggregated else min(measure, named),
            unit or output.unit,
            bool(unit),
            rate,
            bool(_CHANGE.search(name) or output.difference),
        )

    def _is_subtotal(self, at: int) -> bool:
        """A row that ROLLUP or a UNION has added would count the others twice."""
        if self.query.subtotals and (
            len(self.labels[at]) < max(map(len, self.labels))
            or (any(map(any, self.periods)) and not any(self.periods[at]))
        ):
            return True
        return len(self.rows) > 1 and any(_TOTAL.fullmatch(label.lower()) for label in self.labels[at].values())


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())}


def _may_stand_for(name: str, label: str) -> bool:
    """As "Korea" does for "South Korea", "Germany" for "German", and "USA" for "United States"."""
    words, others = (re.findall(r"[^\W_]+", each) for each in (name, label))
    initials = "".join(word[0] for word in others)
    stem = 4 if name.isascii() else 2
    shared = any(word[:stem] in label for word in words) or any(word in name for word in others if len(word) > 1)
    return shared or (len(initials) > 1 and name.startswith(initials[:2]))


def _number(cell: Any, kind: Kind) -> Decimal | None:
    if isinstance(cell, bool):
        return None
    text = str(cell).strip().lower()
    if isinstance(cell, str) and _CONTINENTAL.fullmatch(text := " ".join(text.split())):
        return Decimal(re.sub(r"[. €]", "", text).replace(",", "."))
    if isinstance(cell, str) and (found := _FORMATTED.fullmatch(text)):
        number = Decimal(found[3].replace(",", "") + (found[4] or ""))
        return -number if found[1] in ("-", "(") or found[2] else number
    if (not isinstance(cell, str) or kind in NUMERIC) and re.fullmatch(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?", text):
        return Decimal(text)
    return None
