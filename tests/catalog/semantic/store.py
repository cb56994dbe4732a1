"""A store with random rows, grants and definitions: as SQL and catalog values for Steward, and as the reference's."""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time
from fractions import Fraction
from functools import cache

from catalog import info
from governance.access import seeing
from tests.catalog.semantic.reference import (
    DAY,
    Aggregate,
    Ago,
    Arithmetic,
    AtStartOf,
    Calendar,
    Condition,
    Conversions,
    Dimension,
    Filtered,
    Length,
    Named,
    Running,
    Simple,
    discrete_percentile,
    mean,
    most_common,
    percentile,
    total,
)

FIRST, TODAY = date(2023, 1, 1), date(2024, 5, 20)
PLAYS = "id INTEGER PRIMARY KEY, customer_id INTEGER, amount INTEGER, cost INTEGER, booked DATE"
TABLES = {
    "nations": "id INTEGER PRIMARY KEY, title TEXT",
    "customers": "id INTEGER PRIMARY KEY, title TEXT, city TEXT, tier INTEGER, nation_id INTEGER",
    "tags": "id INTEGER PRIMARY KEY, title TEXT",
    "customer_tags": "customer_id INTEGER, tag_id INTEGER",
    "orders": f"{PLAYS}, status TEXT, nation_id INTEGER",
    "visits": PLAYS.replace("DATE", "TIMESTAMP"),
    "balances": PLAYS,
    "red_plays": PLAYS,
    "blue_plays": PLAYS,
}
FACTS = ("orders", "visits", "balances", "red_plays", "blue_plays")
JOINS = [
    *((name, "customer_id", "customers") for name in (*FACTS, "customer_tags")),
    ("customer_tags", "tag_id", "tags"),
    ("customers", "nation_id", "nations"),
    ("orders", "nation_id", "nations"),
]

CUSTOMER = Dimension("customer", ("customer",), lambda row: row["title"], keyed=True)
CITY = Dimension("city", ("customer",), lambda row: row["city"], folded=True)
TIER = Dimension("tier", ("customer",), lambda row: row["tier"])
HOME = Dimension("home nation", ("customer", "nation"), lambda row: row["title"])
TAG = Dimension("tag", ("customer", "tags"), lambda row: row["title"])
DESTINATION = Dimension("destination", ("nation",), lambda row: row["title"])
STATUS = Dimension("status", (), lambda row: row["status"])
SIZE = Dimension("size", (), lambda row: "Large" if (row["amount"] or 0) >= 50 else "Small")
WEEKDAY = Dimension("weekday", (), lambda row: row["day"] and row["day"].isoweekday())
MONTH = Dimension("month_of_year", (), lambda row: row["day"] and row["day"].month)
GAME = Dimension("game", (), lambda row: row["game"])
LOYAL = Dimension("loyal", ("customer",), lambda row: (row["tier"] or 0) >= 2)
VALUES = {
    CUSTOMER: ["Ann", "Bo", "O'Neil", "Di", "Ed", "Flo"],
    CITY: ["Seoul", "Seoul", "seoul", "Seoul ", "Busan", "Lima"],
    TIER: [1, 2, 3],
    HOME: ["Chile", "Korea", "Peru"],
    TAG: ["Gold", "New", "Risky"],
    DESTINATION: ["Chile", "Korea", "Peru"],
    STATUS: ["open", "paid", "void"],
    SIZE: ["Large", "Small"],
    WEEKDAY: [1, 3, 6, 7],
    MONTH: [1, 2, 3, 12],
    GAME: ["Blue", "Red"],
}


def _amounts(rows):
    return [row["amount"] for row in rows if row["amount"] is not None]


def _costs(rows):
    return total(row["cost"] for row in rows)


COUNT = Aggregate("COUNT(*)", len, "count")
SUM = Aggregate("SUM(amount)", lambda rows: total(_amounts(rows)), "sum")
BUYERS = Aggregate(
    "COUNT(DISTINCT customer_id)", lambda rows: len({r["customer_id"] for r in rows} - {None}), "distinct"
)
AGGREGATES = [
    COUNT,
    SUM,
    BUYERS,
    Aggregate("COUNT(amount)", lambda rows: len(_amounts(rows)), "count"),
    Aggregate("AVG(amount)", lambda rows: mean(_amounts(rows))),
    Aggregate("MAX(amount)", lambda rows: max(_amounts(rows), default=None)),
    Aggregate(
        "SUM(amount) / SUM(cost)",
        lambda r: Fraction(sum(_amounts(r)), _costs(r)) if _amounts(r) and _costs(r) else None,
    ),
    Aggregate("MEDIAN(amount)", lambda rows: percentile(_amounts(rows), Fraction(1, 2))),
    Aggregate(
        "PERCENTILE_CONT(0.75) WITHIN GROUP (ORDER BY amount)", lambda r: percentile(_amounts(r), Fraction(3, 4))
    ),
    Aggregate(
        "PERCENTILE_DISC(0.4) WITHIN GROUP (ORDER BY amount)",
        lambda r: discrete_percentile(_amounts(r), Fraction(2, 5)),
    ),
    Aggregate("SUM(amount) - SUM(cost)", lambda rows: sum(_amounts(rows)) - (_costs(rows) or 0), "count"),
]
CONDITIONS = [
    Condition("amount > 30", lambda row: (row["amount"] or 0) > 30),
    Condition("cost = 0 OR amount IS NULL", lambda row: row["cost"] == 0 or row["amount"] is None),
    Condition("tier <> 1", lambda row: row["customer"] and row["customer"]["tier"] in (2, 3)),
    Condition("metric_by(order_count, customer) > 12", lambda row: row["customer"] and row["customer"]["orders"] > 12),
]
LENGTHS = [Length(days=1), Length(days=7), Length(days=30), Length(1), Length(3), Length(12)]


class Store:
    def __init__(self, random):
        self.random = random
        self.calendar = Calendar(random.choice([2, 4, 12]), random.choice([3, 6, 7]))
        self.rows = self._rows()
        self.metrics = self._metrics()
        # By user and table: each grant hides the rows whose id leaves one remainder, and grants add up.
        self.grants = {"whole": {}} | {
            user: {name: self._row_filters() for name in random.sample(sorted(set(TABLES) - {"customer_tags"}), 4)}
            for user in ("some", "other")
        }

    def _row_filters(self):
        return [(divisor, self.random.randrange(divisor)) for divisor in self.random.choice([[3], [4], [2, 3]])]

    def _rows(self):
        choice, between = self.random.choice, self.random.randint

        def maybe(value):
            return None if self.random.random() < 0.1 else value

        def day():
            """Offsets go wrong at the ends of months, so many rows are there."""
            anywhere = FIRST + DAY * between(0, (TODAY - FIRST).days)
            return choice([anywhere, anywhere.replace(day=1) - DAY * between(0, 2), TODAY - DAY * between(0, 40)])

        def facts(count, *more, when=day):
            return [
                (n, maybe(between(1, 11)), maybe(between(-10, 99)), between(0, 5), when(), *(each() for each in more))
                for n in range(1, count + 1)
            ]

        return {
            "nations": list(enumerate([*VALUES[HOME], "Togo"], 1)),
            "customers": [
                (n, *(maybe(choice(VALUES[each])) for each in (CUSTOMER, CITY, TIER)), maybe(between(1, 3)))
                for n in (*range(1, 11), 12)
            ],
            "tags": list(enumerate([*VALUES[TAG], "Unused"], 1)),
            "customer_tags": [(between(1, 8), between(1, 3)) for _ in range(14)],
            "orders": facts(
                150, lambda: maybe(choice(VALUES[STATUS])), lambda: maybe(between(1, 3)), when=lambda: maybe(day())
            ),
            "visits": facts(100, when=lambda: datetime.combine(day(), time(choice([0, 12, 23]), 30))),
            "balances": facts(80),
            "red_plays": facts(40),
            "blue_plays": facts(40),
        }

    def _metrics(self):
        choice, sample = self.random.choice, self.random.sample

        def condition():
            return choice([Condition(), choice(CONDITIONS)])

        orders, visits = Simple("order_count", "orders", COUNT), Simple("visit_count", "visits", COUNT)
        plain = [orders, visits, Simple("sales", "orders", SUM), Simple("spent", "visits", SUM, empty_value=0)]
        plain += [Simple(f"plain_{n}", choice(FACTS[:2]), each, condition()) for n, each in enumerate(AGGREGATES * 2)]
        balances = [
            Simple(f"balance_{end}_{per:d}", "balances", SUM, condition(), end, per)
            for end in ("first", "last")
            for per in (False, True)
        ]
        plays = [
            Simple(f"plays_{n}", "plays", each, choice([Condition(), CONDITIONS[0]]))
            for n, each in enumerate(AGGREGATES[:6])
        ]

        def running():
            value = choice(["end", "end", "first", "last", "average"])
            since = choice(["week", "month", "fiscal_year"])
            return Running(choice(plain), *choice([(None, ""), (choice(LENGTHS), ""), (None, since)]), value)

        def conversions():
            converted = choice([each for each in plain if each.table == "orders" and each.aggregate.kind])
            return Conversions(visits, converted, choice([None, *LENGTHS[1:4]]))

        makers = [
            lambda: Arithmetic(choice(plain), choice("+-*/"), choice(plain)),
            lambda: Filtered(Arithmetic(choice(plain), "/", choice(plain)), choice(CONDITIONS)),
            lambda: Arithmetic(one := choice(plain), "-", Ago(one, choice(LENGTHS))),
            lambda: Ago(choice([choice(balances), running(), Ago(choice(plain), choice(LENGTHS))]), choice(LENGTHS)),
            lambda: AtStartOf(choice(plain), choice(["week", "month", "year"])),
            running,
            running,
            conversions,
        ]
        formulas = [Named(f"formula {n}", make()) for n, make in enumerate(makers * 4)]
        formulas += [Named(f"nested {n}", Arithmetic(a, "/", choice(plain))) for n, a in enumerate(sample(formulas, 3))]
        return {"plain": plain, "balances": balances, "plays": plays, "formulas": formulas}

    def script(self):
        def literal(value):
            return (
                "NULL"
                if value is None
                else str(value)
                if isinstance(value, int)
                else "'{}'".format(str(value).replace("'", "''"))
            )

        return "".join(
            f"CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES "
            + ", ".join(f"({', '.join(map(literal, row))})" for row in self.rows[name])
            + ";"
            for name, columns in TABLES.items()
        )

    def workspace(self, url):
        def rules(filters):
            return [{"rows": f"id % {divisor} <> {rest}"} for divisor, rest in filters] or [{}]

        return {
            "sources": [{"name": "store", "url": url}],
            "users": [{"name": name, "role": "user", "groups": [name]} for name in self.grants],
            "grants": [
                {"group": user, "source": "store", "table": name, "reveal": "*", **rule}
                for user, filters in self.grants.items()
                for name in TABLES
                for rule in rules(filters.get(name, ()))
            ],
        }

    def seen_by(self, user):
        """The user's rows, each linked to those of the user's that it refers to."""
        tables = {}
        for name, columns in TABLES.items():
            names, filters = [each.split()[0] for each in columns.split(", ")], self.grants[user].get(name)
            rows = (row for row in self.rows[name] if not filters or any(row[0] % n != rest for n, rest in filters))
            tables[name] = [dict(zip(names, row, strict=True)) for row in rows]
        nations, customers, tags = ({row["id"]: row for row in tables[n]} for n in ("nations", "customers", "tags"))
        spellings = defaultdict(list)
        for city in filter(None, (row["city"] for row in customers.values())):
            spellings[city.strip().lower()].append(city.strip())
        for pk, row in customers.items():
            row["nation"] = nations.get(row["nation_id"])
            row["tags"] = [tags.get(link["tag_id"]) for link in tables["customer_tags"] if link["customer_id"] == pk]
            row["orders"] = sum(each["customer_id"] == pk for each in tables["orders"])
            row["usual_city"] = row["city"] and most_common(spellings[row["city"].strip().lower()])
        for name in FACTS:
            for row in tables[name]:
                row["customer"], row["nation"] = customers.get(row["customer_id"]), nations.get(row.get("nation_id"))
                row["day"] = row["booked"].date() if name == "visits" else row["booked"]
                row["game"] = name.partition("_")[0].title()
        return tables | {"plays": tables["red_plays"] + tables["blue_plays"]}

    def defined(self, source):
        """Return the synced source with the definitions, and the glossary."""
        ids = {table.name.lower(): pk for pk, table in source.tables.items()}
        game, metrics = info.EntityKindInfo(1, "game"), []
        for pk, each in enumerate((metric for kind in self.metrics.values() for metric in kind), 1):
            if isinstance(each, Named):
                metrics.append(info.MetricInfo(pk, each.name, formula=str(each.formula)))
                continue
            home = {"role": "plays", "kind": game} if each.table == "plays" else {"table_id": ids[each.table]}
            own = {"balance": each.balance, "balance_per": ("customer_id",) * each.per_customer}
            own |= {"filter": each.condition.sql, "date_column": "booked", "empty_value": each.empty_value}
            metrics.append(info.MetricInfo(pk, each.name, aggregate=each.aggregate.sql, **home, **own))
        size = "CASE WHEN amount >= 50 THEN 'Large' ELSE 'Small' END"
        dimensions = (
            info.DimensionInfo(1, "customer", ids["customers"], "title", "id"),
            info.DimensionInfo(2, "city", ids["customers"], "city", spelling_varies=True),
            info.DimensionInfo(3, "tier", ids["customers"], "tier"),
            info.DimensionInfo(4, "home nation", ids["nations"], "title", via=("customers",)),
            info.DimensionInfo(5, "destination", ids["nations"], "title", via=("orders.nation_id",)),
            info.DimensionInfo(6, "tag", ids["tags"], "title"),
            info.DimensionInfo(7, "status", ids["orders"], "status"),
            info.DimensionInfo(8, "size", ids["orders"], "", expression=size),
            info.DimensionInfo(9, "size", ids["visits"], "", expression=size),
        )
        entities = (
            info.EntityInfo(name.lower(), name, tables={"plays": ids[f"{name.lower()}_plays"]}, kind=game)
            for name in VALUES[GAME]
        )
        loyal = info.TermInfo(1, "loyal", "", source="store", condition="tier >= 2", reads={ids["customers"]: {"tier"}})
        return replace(
            source,
            joins=tuple(info.JoinInfo(ids[name], (column,), ids[target], ("id",)) for name, column, target in JOINS),
            metrics=tuple(each for each in metrics if not each.kind),
            role_metrics=tuple(each for each in metrics if each.kind),
            dimensions=dimensions,
            entities=tuple(entities),
            calendar=info.Calendar(self.calendar.fiscal_year_start, self.calendar.week_start),
        ), (loyal,)

    @contextmanager
    def in_catalog(self):
        @cache
        def overlay(snapshot):
            source, terms = self.defined(snapshot.sources["store"])
            return replace(snapshot.with_source(source), terms=terms)

        with seeing(overlay):
            yield
