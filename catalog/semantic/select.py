"""A statement that is being written: its SELECTs, the CTEs that they become, and the columns that it reads."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from catalog.engines import ENGINES, dialect_of
from catalog.engines.base import quote_name
from catalog.info import JoinInfo, SourceInfo


@dataclass
class Select:
    columns: dict[str, str]  # by name
    source: str  # all that follows FROM, joins too
    where: list[str] = field(default_factory=list)
    group_by: list[str] = field(default_factory=list)
    having: list[str] = field(default_factory=list)
    order_by: list[str] = field(default_factory=list)
    limit: str = ""
    distinct: bool = False

    def __str__(self) -> str:
        clauses = [
            _clause(
                "SELECT" + " DISTINCT" * self.distinct, (f"{sql} AS {quote_name(n)}" for n, sql in self.columns.items())
            ),
            self.source and f"FROM {self.source}",
            _clause("WHERE", self.where, "\n  AND "),
            _clause("GROUP BY", self.group_by),
            _clause("HAVING", self.having, "\n  AND "),
            _clause("ORDER BY", self.order_by),
            self.limit,
        ]
        return "\n".join(filter(None, clauses))


def _clause(keyword: str, parts: Iterable[str], separator: str = ",\n  ") -> str:
    body = separator.join(parts if keyword.startswith("SELECT") else dict.fromkeys(parts))
    return body and f"{keyword}\n  {body}"


@dataclass(frozen=True)
class Cte:
    name: str  # quoted

    def __getitem__(self, column: str) -> str:
        return f"{self.name}.{quote_name(column)}"

    def columns(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self[name] for name in names}


class Statement:
    def __init__(self, source: SourceInfo) -> None:
        self.source = source
        self.spelling, self.dates = ENGINES[source.engine].spelling, ENGINES[source.engine].dates
        self.no_table = dialect_of(source).no_table.upper() if dialect_of(source).only_words else ""
        self.reads: defaultdict[int, set[str]] = defaultdict(set)  # by table id
        self.joins: dict[JoinInfo, None] = {}  # those that it trusts to find one row at most
        self._ctes: dict[str, Cte] = {}  # by their SQL

    def add(self, name: str, *selects: Select) -> Cte:
        """Make a CTE of their rows together. They must have the same columns."""
        sql = "\nUNION ALL\n".join(map(str, selects))
        if sql not in self._ctes:
            taken, unique, number = {cte.name for cte in self._ctes.values()}, name, 1
            while quote_name(unique) in taken or self.source.has_table_named(unique):
                unique = f"{name}_{(number := number + 1)}"
            self._ctes[sql] = Cte(quote_name(unique))
        return self._ctes[sql]

    def sql(self, select: Select) -> str:
        ctes = ", ".join(f"{cte.name} AS (\n{sql}\n)" for sql, cte in self._ctes.items())
        return f"WITH {ctes}\n{select}" if ctes else str(select)

    def numbers(self, count: int) -> Cte:
        """0 to `count` - 1 in the column "n", with no recursion, which engines limit."""
        digits = self.add("digits", *(Select({"n": str(n)}, self.no_table) for n in range(10)))
        places = range(len(str(max(count - 1, 0))))
        number = " + ".join(f'{10**place} * d{place}."n"' for place in places)
        source = " CROSS JOIN ".join(f"{digits.name} d{place}" for place in places)
        return self.add("numbers", Select({"n": number}, source, [f"{number} < {max(count, 0)}"]))
