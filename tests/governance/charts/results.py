"""Results to draw."""

from dataclasses import asdict

from catalog.info import Format

USD, KRW = (asdict(Format("currency", code)) for code in ("USD", "KRW"))
MONTHS = [f"2026-{month:02}-01" for month in range(1, 13)]


def plain(columns, rows, **more):
    """From SQL. Each column is written name:type."""
    named = [dict(zip(("name", "type"), each.split(":"), strict=True)) for each in columns.split()]
    return {"columns": named, "rows": [list(row) for row in rows], **more}


def month(name="month", unfinished=MONTHS[-1]):
    return {"name": name, "type": "date", "role": "time", "period": "month", "unfinished": unfinished}


def dimension(name):
    return {"name": name, "type": "text", "role": "dimension"}


def metric(name="revenue", shown=USD, **more):
    return {"name": name, "type": "decimal", "role": "metric", "format": shown, "additive": True} | more


def result(columns, rows):
    return {"columns": columns, "rows": [list(row) for row in rows]}


def monthly(names, measure=None):
    """The n-th name has n thousand times the month's number."""
    rows = [(day, name, 1000 * n * m) for m, day in enumerate(MONTHS, 1) for n, name in enumerate(names, 1)]
    return result([month(), dimension("category"), measure or metric()], rows)


def change(before, after, parts):
    ends = [{"name": "2025", "role": "before", "total": before}, {"name": "2026", "role": "after", "total": after}]
    figures = [each | {"type": "decimal", "format": USD} for each in [*ends, {"name": "Change", "role": "change"}]]
    return result([{"name": "nation", "type": "text"}, *figures], [(name, 0, 0, by) for name, by in parts.items()])
