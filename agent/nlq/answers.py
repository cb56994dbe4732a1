"""The words of a certified answer: a sentence that states the result, and how the question was read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from django.utils.dates import WEEKDAYS

from agent.markdown import as_text
from agent.nlq.language import Language
from catalog.engines import ResultColumn
from catalog.info import DimensionInfo, PathInfo, SourceInfo
from catalog.semantic.calendar import Grain, Period
from catalog.semantic.definitions import is_dated, measures_of
from catalog.semantic.display import cell_text, marked
from catalog.semantic.names import DATE_PARTS
from catalog.semantic.planner import whole_groups
from catalog.semantic.query import Calculation, Compare, Filter, MetricQuery, Op, RecordQuery, RowFilter
from catalog.text.normalize import plural
from governance.gateway import QueryResult


def how_read(
    query: MetricQuery | RecordQuery, language: Language, default: PathInfo | None, *, dates: bool = True
) -> str:
    lines = list(_reading(query, language, dates) if isinstance(query, MetricQuery) else _list_reading(query, language))
    lines += [language.answer["counted"]] * query.counted
    if default:
        name = language.names([default.name, *default.aliases])[0]
        lines.append(language.answer["default_path"].format(path=as_text(name)))
    return "\n".join([language.answer["heading"], "", *(f"- {line}" for line in lines)])


def _cell(value: object, column: ResultColumn) -> str:
    """As the table shows it. A number's own marks need no escaping, but its unit is a steward's text."""
    shown = asdict(column)
    text = marked(cell_text(value, shown) or str(value), value, shown)
    return text if shown.get("format") and re.fullmatch(r"-?[$€£¥₩]?[\d,.]+[\w%]*", text) else as_text(text)


def leading(name: str) -> str:
    """A sentence can begin with a name, where "1. " or "- " would begin a list."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", as_text(name))


def headlines(
    query: MetricQuery | RecordQuery, result: QueryResult, language: Language, *, skip: int = 0, tied: bool = False
) -> Iterator[str]:
    """`skip` leading columns are no part of the query. `tied` says that a row left out equals the first."""
    say, columns, rows = language.answer, result.columns[skip:], [row[skip:] for row in result.rows]
    if not rows:
        yield say["no_rows"]
    elif isinstance(query, RecordQuery) or query.counted or query.thresholds:
        count = int(str(rows[0][0])) if query.counted else len(rows)
        phrase = say["count_at_least" if result.truncated else "count"]
        yield phrase.format(things=leading(plural(_things(query, language))), count=f"{count:,}")
    elif not query.groupings:
        yield from (_figure(query, place, rows[0], columns, language) for place in range(len(query.metrics)))
    elif query.rank or query.dimensions:
        yield from _leader(query, rows, columns, language, tied) if not result.truncated or not query.grain else ()
    elif any(each.uploaded for each in query.metrics) and (paired := [row for row in rows if None not in row]):
        # A sheet's periods need not end where the data does, so it is the last one with every figure.
        label, figures = leading(_cell(paired[-1][0], columns[0])), paired[-1][1:]
        sentences = (_figure(query, place, figures, columns[1:], language) for place in range(len(query.metrics)))
        yield say["in_period"].format(label=label, sentence=", ".join(sentences))
    elif query.groupings == 1 and query.grain and not result.truncated:
        label = leading(
            marked(cell_text(rows[-1][0], asdict(columns[0])) or str(rows[-1][0]), rows[-1][0], asdict(columns[0]))
        )
        if query.calculations == (Calculation.RUNNING_TOTAL,) and not query.compare:
            name, place = leading(language.label(query.metrics[0], query.source)), 1 + len(query.metrics)
            yield say["running"].format(metric=name, label=label, value=_cell(rows[-1][place], columns[place]))
        elif not query.scope:
            yield say["in_period"].format(label=label, sentence=_figure(query, 0, rows[-1][1:], columns[1:], language))


def _figure(
    query: MetricQuery, place: int, row: Sequence[Any], columns: Sequence[ResultColumn], language: Language
) -> str:
    say, count, value = language.answer, len(query.metrics), row[place]
    parts = {
        "metric": leading(language.label(query.metrics[place], query.source)),
        "value": _cell(value, columns[place]),
    }
    figure = say["no_figure" if value is None else "figure"].format(**parts)
    if value is None:
        return figure
    if query.compare:
        earlier = count + 3 * place  # each metric has three columns of comparison
        if row[earlier] is None:
            return figure
        before, percent = _cell(row[earlier], columns[earlier]), Decimal(str(row[earlier + 2] or 0))
        if not percent:
            return say["against"].format(figure=figure, earlier=before)
        return say["up" if percent > 0 else "down"].format(**parts, earlier=before, percent=f"{abs(percent):,.1f}%")
    if query.calculations[:1] == (Calculation.SHARE,) and row[count + place] is not None:
        return say["share"].format(**parts, percent=_cell(row[count + place], columns[count + place]))
    return figure


def _leader(
    query: MetricQuery, rows: Sequence[Sequence[Any]], columns: Sequence[ResultColumn], language: Language, tied: bool
) -> Iterator[str]:
    say, name = language.answer, leading(language.label(query.metrics[0], query.source))
    place, lowest = query.groupings, bool(query.rank and not query.rank.descending)
    known = [row for row in rows if row[place] is not None]
    if not known:
        yield say["no_figure"].format(metric=name)
        return
    if (
        query.grain
        or any(each.grain or each in DATE_PARTS for each in query.dimensions)
        or (query.rank and query.rank.per)
    ):
        if not all(re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", str(row[place]), re.IGNORECASE) for row in known):
            return  # its rows are not in order of the figure, which is no number
        known.sort(key=lambda row: Decimal(str(row[place])), reverse=not lowest)
    first, *others = known
    labels = (say["no_label"] if first[n] is None else _cell(first[n], columns[n]) for n in range(place))
    leader = say["lowest" if lowest else "highest"].format(
        metric=name, label=", ".join(labels), value=_cell(first[place], columns[place])
    )
    share = place + len(query.metrics)
    if query.calculations[:1] == (Calculation.SHARE,) and place == 1 and first[share] is not None:
        leader = say["with_share"].format(leader=leader, percent=_cell(first[share], columns[share]))
    yield say["tied"].format(leader=leader) if tied or (others and others[0][place] == first[place]) else leader


def _things(query: MetricQuery | RecordQuery, language: Language) -> str:
    if isinstance(query, MetricQuery):
        return _groups([*filter(None, [query.grain]), *query.dimensions], query.source, language)
    subject = query.dimensions[0]
    return language.label(subject, query.source) if subject.id else query.source.tables[subject.table_id].name


def _groups(groups: Sequence[DimensionInfo | Grain], source: SourceInfo, language: Language) -> str:
    weeks = language.answer["weeks"].format(day=WEEKDAYS[source.calendar.week_start - 1])
    return ", ".join(
        weeks
        if each is Grain.WEEK
        else language.answer[each]
        if isinstance(each, Grain)
        else language.label(each, source)
        for each in groups
    )


def _reading(query: MetricQuery, language: Language, dates: bool) -> Iterator[str]:
    say, source = language.answer, query.source
    metrics = ", ".join(as_text(language.label(metric, source)) for metric in query.metrics)
    yield say["metrics"].format(metrics=metrics, source=as_text(source.name))
    if query.groupings:
        yield say["groups"].format(groups=as_text(_things(query, language)))
    yield from (_filter(each, source, language) for each in query.filters)
    for each in query.thresholds:
        name = as_text(language.label(each.metric, source))
        yield say["threshold"].format(metric=name, op=_SIGNS[each.op], value=f"{each.value:,f}")
    if query.period or (dates and is_dated(query.metrics[0], source)):
        yield _dates(query, language)
    if isinstance(query.compare, Period):
        yield say["compared_days"].format(start=query.compare.start, last=query.compare.last)
    elif query.compare:
        yield say["compared_year" if query.compare is Compare.PREVIOUS_YEAR else "compared"]
    if Calculation.SHARE in query.calculations:
        yield _share(query, language)
    if Calculation.RUNNING_TOTAL in query.calculations:
        yield say["running_total"]
    if query.fill:
        yield say["filled"]
    if rank := query.rank:
        phrases = ("bottom", "top") if rank.limit else ("ascending", "descending")
        per = say["per"].format(groups=as_text(_groups(rank.per, source, language))) if rank.per else ""
        yield say[phrases[rank.descending]].format(limit=rank.limit, per=per)


_SIGNS = {Op.EQ: "=", Op.NE: "≠", Op.LT: "<", Op.LE: "≤", Op.GT: ">", Op.GE: "≥"}


def _share(query: MetricQuery, language: Language) -> str:
    say, source = language.answer, query.source
    if query.share_of is not None:
        part = [each for each in query.filters if each not in query.share_of]
        names = (
            language.label(f.dimension, source) if isinstance(f, Filter) else language.term_label(f.term) for f in part
        )
        return say["share_of"].format(part=as_text(", ".join(names)))
    within = whole_groups(query)
    return say["shares_within"].format(group=as_text(_groups(within, source, language))) if within else say["shares"]


def _filter(given: RowFilter, source: SourceInfo, language: Language) -> str:
    say = language.answer
    if not isinstance(given, Filter):
        return say["not_term" if given.negated else "term"].format(term=as_text(language.term_label(given.term)))
    dimension = given.dimension
    if dimension in DATE_PARTS:
        values = [cell_text(value, {"period": dimension.name}) or value for value in given.values]
    else:
        values = [language.value_label(dimension, value) for value in given.values]
    shown = ", ".join(map(as_text, values))
    if given.op is not Op.EQ:
        shown = f"{_SIGNS.get(given.op, given.op)} {shown}".strip()
    return say["left_out" if given.negated else "filter"].format(
        dimension=as_text(language.label(dimension, source)), values=shown
    )


def _dates(query: MetricQuery, language: Language) -> str:
    """It names the date column, as a count by the day of signing up is not a head count."""
    say, dates = language.answer, language.answer["all_days"]
    if query.period:
        start, last = query.period.start, query.period.last
        phrase = "one_day" if start == last else "days" if start and last else "days_from" if start else "days_until"
        dates = say[phrase].format(start=start, last=last)
    measures = (each for metric in query.metrics for each in measures_of(metric, query.source))
    columns = ", ".join(dict.fromkeys(as_text(each.metric.date_column) for each in measures))
    return say["dated_by"].format(dates=dates, column=columns) if query.dated and columns else dates


def _list_reading(query: RecordQuery, language: Language) -> Iterator[str]:
    say, source = language.answer, query.source
    yield say["listed"].format(things=as_text(_things(query, language)), source=as_text(source.name))
    yield from (_filter(each, source, language) for each in query.filters)
    if activity := query.activity:
        name = as_text(language.label(activity.metrics[0], source))
        yield say["lacking" if query.absent else "having"].format(metric=name)
        yield from (_filter(each, source, language) for each in activity.filters)
        if is_dated(activity.metrics[0], source):
            yield _dates(activity, language)
