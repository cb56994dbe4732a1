"""Random definitions, queries and grants give what plain Python computes from the rows that the user may see.

Set TEST_SEEDS to a number to try that many stores on each engine.
"""

import os
from datetime import date
from fractions import Fraction
from functools import partial
from itertools import zip_longest
from random import Random

import pytest

from catalog.errors import StewardError
from catalog.semantic.requests import MetricRequest, read_query
from governance.access import access_of
from governance.metrics.queries import MetricRunner, vocabulary_of
from tests.catalog.engines.databases import LIVE_ENGINES, create
from tests.catalog.semantic import reference, store
from tests.catalog.semantic.reference import DAY, Ago, Arithmetic, AtStartOf, Days, Filter, Length, Running, Simple
from tests.catalog.semantic.store import TODAY, Store
from tests.support.asking import apply_workspace

SEEDS = range(int(os.environ.get("TEST_SEEDS", "1")))
QUERIES = {"trino": 15}  # which takes seconds to plan each; 50 on the others
GRAINS = ["day", "week", "month", "month", "quarter", "year", "fiscal_quarter", "fiscal_year"]


def random_query(random, shop):
    """Return a query for the reference, and the same as a request."""
    choice, sample = random.choice, random.sample

    def sometimes(chance=0.3):
        return random.random() < chance

    plain, formulas = shop.metrics["plain"], shop.metrics["formulas"]
    calculate = choice([[], [], [], [], ["share"], ["running_total"], ["share", "running_total"]])
    pool = choice([plain, plain + shop.metrics["balances"], formulas, formulas + plain, shop.metrics["plays"]])
    if calculate:
        kinds = ("count", "sum") if "running_total" in calculate else ("count", "sum", "distinct")
        pool = [
            each
            for each in (pool if pool is shop.metrics["plays"] else plain)
            if each.aggregate.kind in kinds and not (each.table == "plays" and each.aggregate.kind == "distinct")
        ]
    query = reference.Query(sample(pool, choice([1, 1, 2, 3])), calculate=calculate, fill=sometimes())
    if pool is plain and sometimes():
        query.metrics[0] = Arithmetic(query.metrics[0], "/", choice(plain))
    if sometimes(0.2):
        query.thresholds = [(choice(pool), choice(["<", "<=", ">", ">="]), choice([2, 20, 90]), sometimes())]
    parts = query.parts
    tables = {each.table for each in parts if isinstance(each, Simple)}
    shifted = any(isinstance(each, Ago | AtStartOf | Running) for each in parts)

    dimensions = [store.CUSTOMER, store.CITY, store.TIER, store.HOME, store.TAG]
    dimensions += [store.STATUS, store.DESTINATION] * (tables == {"orders"}) + [store.GAME] * (tables == {"plays"})
    if tables <= {"orders", "visits"} and not any(isinstance(each, reference.Conversions) for each in parts):
        dimensions += [store.SIZE] + [store.WEEKDAY, store.MONTH] * (not shifted)
    query.grain = choice(GRAINS) if sometimes(0.55) else None
    query.dimensions = tuple(sample(dimensions, choice([0, 1, 1, 2]) or int(bool(calculate and not query.grain))))
    if tables == {"plays"} and not (query.grain and all(e.aggregate.kind in ("count", "sum") for e in parts)):
        query.dimensions = tuple(dict.fromkeys([*query.dimensions, store.GAME]))
    query.filters = tuple(random_filter(random, each) for each in sample(dimensions, choice([0, 0, 1, 2])))
    if sometimes(0.15):
        query.filters += (reference.Term(store.LOYAL, "=", (True,), sometimes()),)

    compares = sometimes()
    query.period, dates = random_period(random, shop.calendar, query.grain, closed=shifted or compares)
    if compares:
        other = query.period.back(Length(2) if query.period.start.day == 1 else Length(days=45))
        aligned = query.grain in (None, "day", "week") or query.period.start.day == query.period.end.day == 1
        if query.grain in ("day", "week"):
            other = query.period.back(Length(days=45))
        query.compare = choice(["previous_period", "previous_year", *[other] * aligned])

    groupings = [*filter(None, [query.grain]), *query.dimensions]
    if groupings and sometimes(0.4):
        query.descending, query.limit = sometimes(0.5), choice([None, 1, 3])
        query.per = tuple(sample(groupings, random.randrange(len(groupings))))
    return query, request_of(query) | dates


def random_filter(random, dimension):
    values, negated = store.VALUES[dimension], random.random() < 0.3
    ops = ["=", "=", "!="] + ["is null", "is not null"] * (dimension is not store.GAME)
    op = random.choice(ops + ["<", "<=", ">", ">="] * isinstance(values[0], int))
    count = 0 if "null" in op else random.choice([1, 2]) if op == "=" and dimension is not store.GAME else 1
    return Filter(dimension, op, tuple(random.sample(values, count)), negated)


def random_period(random, calendar, grain, *, closed):
    month = calendar.around(store.FIRST + DAY * random.randint(90, 440), "month")
    start = month.start + DAY * random.randint(1, 27)
    end = start + DAY * random.randint(1, 30 if grain == "day" else 60)
    periods = [month, Days(start, end.replace(day=min(end.day, 28)) + DAY * (start.day == 28 == min(end.day, 28)))]
    relative = {"this month": calendar.around(TODAY, "month"), "last 30 days": Days(TODAY - DAY * 29, TODAY + DAY)}
    if grain != "day":
        periods += [Days(Length(3).before(month.start), month.end)]
        relative["this quarter"] = calendar.around(TODAY, "quarter")
    if not closed:
        periods += [Days(), Days(), Days(start=TODAY - DAY * 50), Days(end=store.FIRST + DAY * 50)][
            2 * (grain == "day") :
        ]
    if random.random() < 0.25:
        words = random.choice(sorted(relative))
        return relative[words], {"period": words}
    return (period := random.choice(periods)), dates_of(period)


def dates_of(days):
    given = {"start_date": days.start != date.min and days.start, "end_date": days.end != date.max and days.end - DAY}
    return {key: str(day) for key, day in given.items() if day}


def request_of(query):
    thresholds = [f"{'not ' * negated}{metric.name}{op}{number}" for metric, op, number, negated in query.thresholds]
    request = {
        "metric": [each.name for each in query.metrics],
        "group_by": [each.name for each in query.dimensions],
        "grain": query.grain,
        "filters": [text for each in query.filters for text in each.texts()] + thresholds,
        "compare": dates_of(query.compare) if isinstance(query.compare, Days) else query.compare,
        "calculate": query.calculate,
        "per": [getattr(each, "name", each) for each in query.per],
        "fill": query.fill,
    }
    if query.limit:
        request["top" if query.descending else "bottom"] = query.limit
    elif query.descending is not None:
        request["sort"] = "descending" if query.descending else "ascending"
    return {key: value for key, value in request.items() if value}


def same(found, expected, *, engine):
    if engine == "mysql" and expected == "Seoul":  # its collation cannot tell which spelling is the most common
        return found in ("Seoul", "seoul")
    if isinstance(expected, int | Fraction) and found is not None:
        return float(found) == pytest.approx(float(expected), rel=1e-6, abs=1e-6)
    return found == (str(expected) if isinstance(expected, date) else expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("engine", LIVE_ENGINES)
def test_a_query_gives_what_python_computes(engine, seed, request, db, tmp_path, settings):
    settings.STEWARD_MAX_ROWS, settings.STEWARD_QUERY_TIMEOUT = 100_000, 300
    random = Random(f"{engine} {seed}")
    shop = Store(random)
    actors = vars(apply_workspace(shop.workspace(create(request, engine, shop.script())), tmp_path))
    seen = {user: shop.seen_by(user) for user in shop.grants}
    alike, wrong = partial(same, engine=engine), []
    with shop.in_catalog():
        for _ in range(QUERIES.get(engine, 50)):
            user, (query, asked) = random.choice(sorted(seen)), random_query(random, shop)
            access = access_of(actors[user])
            expected = reference.answer(query, seen[user], shop.calendar, TODAY)
            formulas = [str(each.formula) for each in query.parts if isinstance(each, reference.Named)]
            try:
                read = read_query(MetricRequest(**asked), vocabulary_of(access), TODAY)
                result = MetricRunner(actors[user], access).figures(read, TODAY)
            except StewardError as error:
                wrong.append(f"{user} {asked} {formulas}\n  {error.message}")
                continue
            differing = [
                pair for pair in zip_longest(result.rows, expected) if None in pair or not all(map(alike, *pair))
            ]
            if differing:
                wrong.append(f"{user} {asked} {formulas}\n  found and expected: {differing[:2]}")
            assert all(len(row) == len(result.columns) for row in expected)
            assert read_query(MetricRequest(**result.query), vocabulary_of(access), TODAY) == read
    assert not wrong, "\n".join(wrong)
