"""Certifies a question: checks that it has exactly one meaning, and builds its SQL."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from django.utils import translation
from django.utils.dates import WEEKDAYS

from agent.markdown import as_text
from agent.nlq.language import Language, language_named, language_of
from agent.nlq.lexicon import lexicon_of
from agent.nlq.resolver import read
from catalog.engines import ResultColumn
from catalog.errors import StewardError
from catalog.info import PathInfo
from catalog.semantic.calendar import Grain
from catalog.semantic.compiler import Label
from catalog.semantic.definitions import fact_tables, is_dated
from catalog.semantic.display import cell_text, marked
from catalog.semantic.query import Filter, MetricQuery
from catalog.semantic.requests import Vocabulary, restore_query, store_query
from governance.access import Access
from governance.gateway import QueryResult
from governance.metrics.queries import check_runnable

# The words of a certified answer: the figure, copied from the result, and how the question was read.


def how_read(query: MetricQuery, language: Language, default: PathInfo | None, *, dates: bool = True) -> str:
    lines = list(_reading(query, language, dates))
    if default:
        name = language.names([default.name, *default.aliases])[0]
        lines.append(language.answer["default_path"].format(path=as_text(name)))
    return "\n".join([language.answer["heading"], "", *(f"- {line}" for line in lines)])


def _cell(value: object, column: ResultColumn) -> str:
    """As the table shows it. A number's own marks need no escaping, but its unit is a steward's text."""
    shown = asdict(column)
    text = marked(cell_text(value, shown) or str(value), value, shown)
    return text if shown.get("format") and re.fullmatch(r"-?[$€£¥₩]?[\d,.]+[\w%]*", text) else as_text(text)


def headlines(query: MetricQuery, result: QueryResult, language: Language, *, skip: int = 0) -> Iterator[str]:
    """`skip` leading columns are no part of the query."""
    say, columns, rows = language.answer, result.columns[skip:], [row[skip:] for row in result.rows[:2]]
    # A headline can begin with a name, where "1. " or "- " would begin a list.
    names = [
        re.sub(r"^(\d*)([-+.)])", r"\1\\\2", as_text(language.label(metric, query.source))) for metric in query.metrics
    ]
    if not rows:
        yield say["no_rows"]
    elif not query.groupings:
        for place, name in enumerate(names):
            value, earlier = rows[0][place], len(names) + 3 * place  # each metric has three columns of comparison
            figure = say["no_figure" if value is None else "figure"].format(
                metric=name, value=_cell(value, columns[place])
            )
            if query.compare and None not in (value, rows[0][earlier]):
                figure = say["against"].format(figure=figure, earlier=_cell(rows[0][earlier], columns[earlier]))
            yield figure
    elif query.groupings == 1 and (query.rank or query.dimensions):
        label, value = rows[0][:2]
        if value is None:
            yield say["no_figure"].format(metric=names[0])
            return
        if not query.rank and query.dimensions[0].grain:  # its rows are in order of time
            return
        leader = say["lowest" if query.rank and not query.rank.descending else "highest"].format(
            metric=names[0],
            label=say["no_label"] if label is None else _cell(label, columns[0]),
            value=_cell(value, columns[1]),
        )
        yield say["tied"].format(leader=leader) if len(rows) > 1 and rows[1][1] == value else leader


def _reading(query: MetricQuery, language: Language, dates: bool) -> Iterator[str]:
    say, source = language.answer, query.source
    metrics = ", ".join(as_text(language.label(metric, source)) for metric in query.metrics)
    yield say["metrics"].format(metrics=metrics, source=as_text(source.name))
    weeks = say["weeks"].format(day=WEEKDAYS[source.calendar.week_start - 1])
    groups = [weeks if query.grain is Grain.WEEK else say[query.grain.unit]] if query.grain else []
    groups += [as_text(language.label(dimension, source)) for dimension in query.dimensions]
    if groups:
        yield say["groups"].format(groups=", ".join(groups))
    for each in (each for each in query.filters if isinstance(each, Filter)):
        values = ", ".join(as_text(language.value_label(each.dimension, value)) for value in each.values)
        yield say["filter"].format(dimension=as_text(language.label(each.dimension, source)), values=values)
    if query.period:
        start, last = query.period.start, query.period.last
        phrase = "one_day" if start == last else "days" if start and last else "days_from" if start else "days_until"
        yield say[phrase].format(start=start, last=last)
    elif dates and is_dated(query.metrics[0], source):
        yield say["all_days"]
    if query.compare:
        yield say["compared"]
    if rank := query.rank:
        phrases = ("bottom", "top") if rank.limit else ("ascending", "descending")
        yield say[phrases[rank.descending]].format(limit=rank.limit)


@dataclass(frozen=True)
class Certified:
    query: MetricQuery
    language: Language  # the question's, in which the result's columns are named
    default_path: PathInfo | None = None  # if that chose among several readings

    @property
    def source(self) -> str:
        return self.query.source.name

    @property
    def reading(self) -> dict[str, Any]:
        """JSON, with its dates resolved. Pass it as `previous` with the thread's next message."""
        return store_query(self.query)

    @property
    def label(self) -> Label:
        return self.language.labels(self.query.source)

    def text(self, result: QueryResult, language: str) -> str:
        """Return the answer as Markdown, given the query's result."""
        words = language_named(language)
        with translation.override(language):
            return "\n\n".join([*headlines(self.query, result, words), how_read(self.query, words, self.default_path)])


def certify(
    access: Access,
    message: str,
    *,
    today: date,
    source: str = "",
    previous: Mapping[str, Any] | None = None,
    unknown: Sequence[str] = (),
) -> Certified | None:
    """Return nothing unless every word is vocabulary and the whole has one reading that this user may run.

    `unknown` are names that stand for entities and are none. The query's scope lists them.
    """
    lexicon = lexicon_of(access, source)
    if unknown:
        lexicon = lexicon.with_unknown(unknown)
    vocabulary = Vocabulary(list(lexicon.sources.values()), tuple(access.terms))
    readings = read(message, lexicon, today, restore_query(previous, vocabulary, today) if previous else None)
    path = None
    if len(readings) > 1 and access.default_path:
        home, path = access.default_path
        on_its_table = {
            query for query in readings if query.source is home and fact_tables(query.metrics, home) == [path.table_id]
        }
        readings = on_its_table or {query for query in readings if query.source is home}
    if len(readings) != 1:
        return None
    (query,) = readings
    try:
        if not query.scope:  # each target has a state of its own
            check_runnable(access, query, today)
    except StewardError:
        return None
    return Certified(query, language_of(message), path)
