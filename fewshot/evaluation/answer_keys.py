"""Runs answer keys as a user, and finds out which of their rows tie."""

from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp

from catalog.cancellation import Cancellation
from catalog.engines import dialect_of
from catalog.errors import Invalid, QueryFailed, Refused, TimedOut
from catalog.info import SourceInfo
from fewshot.evaluation.comparison import Table, compare
from governance.actors import Actor
from governance.gateway import run_query, stream_query
from governance.guard.statement import Statement, parse

MOST_ROWS = 20_000
UNUSABLE = (Invalid, QueryFailed, Refused, TimedOut)  # the SQL's own faults, unlike an outage


@dataclass(frozen=True)
class KeyRunner:
    actor: Actor
    source: SourceInfo
    cancellation: Cancellation

    def key(self, sql: str) -> Table:
        names, table = self._read(sql)
        statement = parse(sql, dialect_of(self.source))
        query = statement.tree
        while isinstance(query, exp.Subquery) and not query.args.get("order"):
            query = query.this
        if not query.args.get("order") or len(table.rows) < 2:
            return table
        terms = [ordered.this for ordered in query.args["order"].expressions]
        places = [_place(term, query, names, statement) for term in terms]
        if unseen := [term for term, place in zip(terms, places, strict=True) if place is None]:
            wider = self._widened(table, query, unseen)
            if wider is None:
                return replace(table, sorted_by=[[place] for place in range(len(table.rows))])
        else:
            wider = table
        width = len(names)
        sorted_by = [[*(row[at] for at in places if at is not None), *row[width:]] for row in wider.rows]
        return Table(table.kinds, [row[:width] for row in wider.rows], sorted_by=sorted_by)

    def whole(self, sql: str) -> Table:
        """Raise if it has more than `MOST_ROWS`."""
        with stream_query(
            self.actor, self.source.name, sql, max_rows=MOST_ROWS, cancellation=self.cancellation
        ) as stream:
            rows = [row for batch in stream.batches() for row in batch]
            return Table([column.type for column in stream.columns], rows)

    def _read(self, sql: str) -> tuple[list[str], Table]:
        found = run_query(self.actor, self.source.name, sql, cancellation=self.cancellation)
        table = self.whole(sql) if found.truncated else Table([column.type for column in found.columns], found.rows)
        return [column.name for column in found.columns], table

    def _widened(self, table: Table, query: exp.Expr, terms: list[exp.Expr]) -> Table | None:
        """Run the key again with these in its output. That can change its meaning, so its rows are checked."""
        if isinstance(query, exp.Select):
            with suppress(*UNUSABLE):
                wider = self._read(query.select(*(term.copy() for term in terms)).sql(dialect_of(self.source).name))[1]
                if compare([table], replace(wider, kinds=table.kinds)).right:
                    return wider
        return None


def _place(term: exp.Expr, query: exp.Expr, names: list[str], statement: Statement) -> int | None:
    """Which output column an ORDER BY term is, if any."""
    if term.is_int:
        return int(term.name) - 1 if isinstance(term, exp.Literal) else None
    folded = list(map(statement.dialect.fold, names))
    if isinstance(term, exp.Column) and not term.table and folded.count(name := statement.fold(term.this)) == 1:
        return folded.index(name)
    outputs = [each.unalias() for each in query.selects] if isinstance(query, exp.Query) else []
    return outputs.index(term) if term in outputs and not any(each.is_star for each in outputs) else None
