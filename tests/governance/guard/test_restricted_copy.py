"""Random grants and random queries give the same result through the gateway as on a copy of only what is granted.

The copy is worked out here in Python, cell by cell, and shares no code with the guard.
"""

import random
import re
from functools import cache

import pytest

from catalog.errors import QueryFailed
from catalog.models import Source
from catalog.sync import read_schema, store_schema
from governance.actors import Actor, EntryPoint
from governance.gateway import run_query
from governance.guard.policy import Rule
from governance.models import Grant, User
from tests.catalog.engines.databases import LIVE_ENGINES, change, create, run
from tests.governance.guard.support import multiset

SEEDS, QUERIES = range(8), 14
QUICK_SEEDS = SEEDS[:3]
TYPES = {"id": "INTEGER", "n": "INTEGER", "area": "TEXT", "note": "TEXT"}
VALUES = {
    "n": [None, 0, 1, 2, 3, 1234567890],
    "area": [None, "north", "south", "east"],
    "note": [None, "", "ada@mail.example", "a@b.example", "900101-1234567", "to@x 4111 1111 1111 1111", "김하늘", "7"],
}
_data = random.Random(0)
ROWS = {t: [{"id": i, **{c: _data.choice(v) for c, v in VALUES.items()}} for i in range(14)] for t in ("a", "b")}
ATTRIBUTES = {"area": "north", "areas": ["south", "east"]}
FILTERS = {
    "": lambda row: True,
    "area = :area": lambda row: row["area"] == "north",
    "area IN :areas": lambda row: row["area"] in ("south", "east"),
    "n > 1 OR note IS NULL": lambda row: (row["n"] or 0) > 1 or row["note"] is None,
    "NOT area = :missing": lambda row: False,
    "id IN (SELECT n FROM b WHERE area = :area)": lambda row: any(
        (other["n"], other["area"]) == (row["id"], "north") for other in ROWS["b"]
    ),
}


def literal(value):
    return "NULL" if value is None else repr(value)


def table_script(name, types, rows):
    values = ", ".join(f"({', '.join(literal(row[c]) for c in types)})" for row in rows)
    inserts = values and f"INSERT INTO {name} VALUES {values};"
    return f"CREATE TABLE {name} ({', '.join(f'{column} {kind}' for column, kind in types.items())}); {inserts}"


def random_rule(rng):
    treated = {column: rng.choice(["clear"] * 3 + ["hidden", "full", "partial"]) for column in VALUES}
    masks = {column: how for column, how in treated.items() if how in ("full", "partial")}
    return Rule(frozenset(c for c, how in treated.items() if how == "hidden"), masks, rng.choice(list(FILTERS)))


def partial(text):
    if address := re.fullmatch(r"([^@])[^@]+(@[a-z.-]*)", text):
        return f"{address[1]}***{address[2]}"
    return text[:3] + "***" if len(text) >= 10 else "***"


def restricted(rows, rules):
    """Return the column types and the rows of a table's copy."""
    types = {}
    for column, kind in TYPES.items():
        if showing := [rule for rule in rules if column not in rule.hidden]:
            covered = {rule.rows for rule in showing}
            everywhere = "" in covered or covered >= {rule.rows for rule in rules}
            types[column] = "TEXT" if everywhere and all(column in rule.masks for rule in showing) else kind

    def cell(row, column):
        ways = {r.masks.get(column, "clear") for r in rules if column not in r.hidden and FILTERS[r.rows](row)}
        if "clear" in ways:
            return row[column]
        if not ways or row[column] is None or types[column] != "TEXT":
            return None
        return partial(str(row[column])) if "partial" in ways else "***"

    visible = [row for row in rows if any(FILTERS[rule.rows](row) for rule in rules)]
    return types, [{column: cell(row, column) for column in types} for row in visible]


def random_query(rng, types):
    """Return a query over `{a}` and `{b}`. Now and then it names a hidden column, and must fail on both sides."""

    def column(alias):
        known = types["a" if alias == "x" else "b"]
        name = rng.choice(list(TYPES if rng.random() < 0.03 else known))
        return f"{alias}.{name}", known.get(name)

    def condition(aliases, depth=0):
        if depth < 2 and rng.random() < 0.4:
            form = rng.choice(["{} AND {}", "{} AND {}", "({} OR {})", "NOT ({} AND {})"])
            return form.format(condition(aliases, depth + 1), condition(aliases, depth + 1))
        name, kind = column(rng.choice(aliases))
        pool = [0, 1, 3, 9, "2"] if kind == "INTEGER" else ["north", "***", "a***@mail.example", "900101-1234567"]
        one, two = map(literal, rng.sample(pool, 2))
        tests = [f"= {one}", f"> {one}", f"<> {one}", f"IN ({one}, {two})", f"BETWEEN {one} AND {two}", "IS NULL"]
        return rng.choice([*(f"{name} {test}" for test in tests), f"{one} >= {name}"])

    x, y, join = column("x")[0], column("y")[0], rng.choice(["", "LEFT", "RIGHT", "FULL"]) + " JOIN"
    on_x, on_y, on_both = condition("x"), condition("y"), condition("xy")
    return rng.choice(
        [
            f"SELECT * FROM {{a}} x WHERE {on_x}",
            f"SELECT {x}, count(*) AS k, max({column('x')[0]}) AS m FROM {{a}} x GROUP BY 1",
            f"SELECT * FROM {{a}} x {join} {{b}} y ON x.id = y.id + 1 WHERE {on_both}",
            f"SELECT {x}, {y} FROM {{a}} x {join} {{b}} y ON x.id = y.id AND {on_both}",
            f"SELECT * FROM {{a}} x {join} {{b}} y USING (id) WHERE id > 4 AND {on_both}",
            f"SELECT x.id FROM {{a}} x WHERE NOT EXISTS (SELECT 1 FROM {{b}} y WHERE y.id = x.id AND {on_both})",
            f"SELECT {x}, (SELECT min({y}) FROM {{b}} y WHERE {on_both}) AS m FROM {{a}} x",
            f"WITH w AS (SELECT * FROM {{b}} y WHERE {on_y}) SELECT id FROM w"
            f" EXCEPT SELECT id FROM {{a}} x WHERE {on_x}",
            f"SELECT * FROM (SELECT x.*, rank() OVER (ORDER BY {x}) AS r FROM {{a}} x) x WHERE {on_x}",
        ]
    )


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except QueryFailed:
        return None
    return [column.name for column in result.columns], multiset(result.rows)


@cache
def world(seed):
    rng = random.Random(seed)
    rules = {table: [random_rule(rng) for _ in range(rng.randint(1, 3))] for table in ROWS}
    copies = {table: restricted(ROWS[table], rules[table]) for table in ROWS}
    queries = [random_query(rng, {table: copy[0] for table, copy in copies.items()}) for _ in range(QUERIES)]
    return rules, "".join(table_script(f"{table}{seed}", *copy) for table, copy in copies.items()), queries


def grantee(source, seed, rules):
    """A user who has each rule through a group of its own, or now and then in person."""
    user = User.objects.create(username=f"user{seed}", attributes=ATTRIBUTES)
    for name, listed in rules.items():
        for number, rule in enumerate(listed):
            holder = {"user": user} if number == 2 else {"group": user.groups.create(name=f"{seed}{name}{number}")}
            terms = {"hide": sorted(rule.hidden), "mask": rule.masks, "rows": rule.rows}
            Grant.objects.create(source=source, table=source.tables.get(name=name), **holder, **terms)
    return Actor(user, EntryPoint.REST)


@pytest.mark.parametrize(
    ("engine", "seeds"),
    [
        *((engine, QUICK_SEEDS) for engine in LIVE_ENGINES),
        # Each of Trino's queries takes a good part of a second.
        *(pytest.param(engine, SEEDS, marks=pytest.mark.slow) for engine in LIVE_ENGINES if engine != "trino"),
    ],
)
def test_the_gateway_gives_what_a_restricted_copy_gives(db, request, engine, seeds):
    url = create(request, engine, "".join(table_script(table, TYPES, rows) for table, rows in ROWS.items()))
    source, answered = Source.objects.create(name="s", url=url), 0
    store_schema(source, read_schema(url))
    change(url, "".join(world(seed)[1] for seed in seeds))
    for seed, actor in [(seed, grantee(source, seed, world(seed)[0])) for seed in seeds]:
        rules, _, queries = world(seed)
        for sql in queries:
            expected = outcome(run, url, sql.format(a=f"a{seed}", b=f"b{seed}"))
            assert outcome(run_query, actor, "s", sql.format(a="a", b="b")) == expected, (seed, rules, sql)
            answered += bool(expected and expected[1])
    assert answered > len(seeds) * QUERIES / 2
