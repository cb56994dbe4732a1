"""The words of a certified answer: the figure, copied from the result, and how the question was read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agent.certified.language import Language
from agent.certified.query import Grain, MetricQuery
from agent.markdown import as_text
from catalog.info import PathInfo


def describe(query: MetricQuery, rows: Sequence[Sequence[Any]], language: Language, default: PathInfo | None) -> str:
    return "\n\n".join([*headlines(query, rows, language), how_read(query, language, default)])


def how_read(query: MetricQuery, language: Language, default: PathInfo | None) -> str:
    lines = list(_reading(query, language))
    if default:
        name = language.names([default.name, *default.aliases])[0]
        lines.append(language.answer["default_path"].format(path=as_text(name)))
    return "\n".join([language.answer["heading"], "", *(f"- {line}" for line in lines)])


def _figure(value: object) -> str:
    """Group the thousands, as the table does. Only a float's noise is dropped: it holds 15 digits for certain."""
    if isinstance(value, float) and not value.is_integer():
        value = float(f"{value:.15g}")
    number = re.fullmatch(r"(-?[1-9]\d*)(\.\d+)?", str(value))
    return f"{int(number[1]):,}{number[2] or ''}" if number else as_text(value)


def headlines(query: MetricQuery, rows: Sequence[Sequence[Any]], language: Language) -> Iterator[str]:
    say = language.answer
    # A headline can begin with a name, where "1. " or "- " would begin a list.
    names = [
        re.sub(r"^(\d*)([-+.)])", r"\1\\\2", as_text(language.label(metric, query.source))) for metric in query.metrics
    ]
    if not rows:
        yield say["no_rows"]
    elif not query.groupings:
        for name, value in zip(names, rows[0], strict=True):
            yield say["no_figure" if value is None else "figure"].format(metric=name, value=_figure(value))
    elif query.groupings == 1 and (query.rank or query.dimensions):
        label, value = rows[0][:2]
        if value is None:
            yield say["no_figure"].format(metric=names[0])
            return
        leader = say["lowest" if query.rank and not query.rank.descending else "highest"].format(
            metric=names[0], label=say["no_label"] if label is None else as_text(label), value=_figure(value)
        )
        yield say["tied"].format(leader=leader) if len(rows) > 1 and rows[1][1] == value else leader


def _reading(query: MetricQuery, language: Language) -> Iterator[str]:
    say, source = language.answer, query.source
    metrics = ", ".join(as_text(language.label(metric, source)) for metric in query.metrics)
    yield say["metrics"].format(metrics=metrics, source=as_text(source.name))
    groups = [say["weeks" if query.grain is Grain.WEEK else query.grain]] if query.grain else []
    groups += [as_text(language.label(dimension, source)) for dimension in query.dimensions]
    if groups:
        yield say["groups"].format(groups=", ".join(groups))
    for each in query.filters:
        values = ", ".join(as_text(language.value_label(each.dimension, value)) for value in each.values)
        yield say["filter"].format(dimension=as_text(language.label(each.dimension, source)), values=values)
    if query.period:
        start, last = query.period.start, query.period.last
        phrase = "one_day" if start == last else "days" if start and last else "days_from" if start else "days_until"
        yield say[phrase].format(start=start, last=last)
    elif query.metrics[0].date_column:
        yield say["all_days"]
    if rank := query.rank:
        phrases = ("bottom", "top") if rank.limit else ("ascending", "descending")
        yield say[phrases[rank.descending]].format(limit=rank.limit)
