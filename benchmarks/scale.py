"""Times turns and admin lists in a large embedded installation, and in one of a tenth of its size.

Both are filled by copying real rows in SQL. The tables exist only in the catalog; the trail would not verify.
"""

import itertools
import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from statistics import median

import httpx

from benchmarks.chats import TITLES, Model, Shop, governed_shop, report

TABLES, MESSAGES, AUDIT_ROWS = 10_000, 100_000, 1_000_000
TURNS_A_THREAD, DAYS = 5, 365
BATCHES, TURNS, VIEWS = 3, 20, 3
AIM = 2
SUBJECTS = ["customer", "order", "invoice", "payment", "product", "stock", "shipment", "supplier", "campaign"]
ASPECTS = ["daily", "history", "event", "detail", "summary", "status", "forecast", "archive"]
COLUMNS = ["id", "created_at", "updated_at", "status", "amount", "quantity", "country", "channel"]
LAST_WEEK = datetime.now(UTC).date() - timedelta(7)
LISTS = {
    "overview": "/admin/",
    "tables": "/admin/catalog/table/",
    "columns": "/admin/catalog/column/",
    "personal data": "/admin/catalog/personalcolumn/",
    "audit trail": "/admin/governance/auditrecord/",
    "audit trail of one event": "/admin/governance/auditrecord/?event=query_run",
    "audit trail of one source": "/admin/governance/auditrecord/?source=100",
    "audit trail of one day": f"/admin/governance/auditrecord/?at_from={LAST_WEEK}&at_to={LAST_WEEK}",
    "inbox": "/admin/inbox/",
    "schema changes": "/schema-changes",
    "threads": "/api/v1/ai/agent/threads",
}


def copy(database: sqlite3.Connection, table: str, where: str, times: int, **changed: str) -> None:
    """Copy the rows that match. `changed` holds SQL, in which `n` counts the copies from 1."""
    names = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
    values = ", ".join(changed.get(name, "NULL" if name == "id" else f'"{name}"') for name in names)
    database.execute(f"CREATE TEMP TABLE original AS SELECT * FROM {table} WHERE {where}")
    database.execute(
        f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {times})"
        f" INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN original"
    )
    database.execute("DROP TABLE original")


def add_tables(database: sqlite3.Connection, count: int) -> None:
    """In a second source, all of which the users may read."""
    names = itertools.cycle(f"{subject}_{aspect}" for aspect in ASPECTS for subject in SUBJECTS)
    database.create_function("next_name", 0, lambda: next(names))
    copy(database, "catalog_source", "name = 'shop'", 1, id="100", name="'warehouse'")
    copy(
        database,
        "catalog_table",
        "name = 'orders'",
        count,
        id="100 + n",
        source_id="100",
        name="next_name() || '_' || n",
    )
    for position, name in enumerate(COLUMNS):
        original = "name = 'amount' AND table_id < 100"
        copy(database, "catalog_column", original, count, table_id="100 + n", name=repr(name), position=str(position))
    north = "(SELECT id FROM auth_group WHERE name = 'north')"
    copy(database, "governance_grant", "table_id IS NULL", 1, source_id="100", group_id=north)
    database.execute("UPDATE catalog_revision SET token = lower(hex(randomblob(16)))")


def add_messages(database: sqlite3.Connection, count: int) -> None:
    """Copies of the one turn so far, over a year, each with its events, result and use of the model."""
    turn_id, when = "printf('%032x', n)", _spread(count)
    threads = count // TURNS_A_THREAD
    copy(database, "agent_thread", "true", threads, id=turn_id, updated_at=_spread(threads))
    thread_id = f"printf('%032x', (n - 1) / {TURNS_A_THREAD} + 1)"
    copy(database, "agent_turn", "true", count, id=turn_id, thread_id=thread_id, created_at=when, finished_at=when)
    copy(database, "agent_event", "true", count, turn_id=turn_id)
    copy(database, "agent_result", "true", count, id=turn_id, turn_id=turn_id, created_at=when)
    copy(database, "agent_modeluse", "true", count, at=when)


def add_audit_rows(database: sqlite3.Connection, count: int) -> None:
    ((last,),) = database.execute("SELECT number FROM governance_audithead")
    changed = {"number": f"{last} + n", "at": _spread(count), "request_id": "printf('%032x', n)"}
    copy(database, "governance_auditrecord", "event = 'query_run' LIMIT 1", count, **changed)
    database.execute("UPDATE governance_audithead SET number = number + ?", [count])


def _spread(count: int) -> str:
    return f"datetime(julianday('now') - {DAYS}.0 * ({count} - n) / {count})"


@contextmanager
def filled_shop(model: Model, divisor: int) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory() as home, governed_shop(home, **model.variables) as shop:
        server = shop.steward.serve()
        shop.chats.in_a_row("model", 1)
        server.kill()
        server.wait()
        with closing(sqlite3.connect(shop.steward.home / "steward.sqlite3")) as database:
            database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-500000")
            add_tables(database, TABLES // divisor)
            add_messages(database, MESSAGES // divisor)
            add_audit_rows(database, AUDIT_ROWS // divisor)
            database.commit()
        shop.steward.serve()
        yield shop


def timings(shop: Shop) -> Iterator[tuple[str, list[float]]]:
    for route in ("model", "certified"):
        yield TITLES[route].capitalize(), shop.chats.in_a_row(route, TURNS, warm_up=2)
    with httpx.Client(base_url=shop.steward.url, cookies=shop.admin_cookies, timeout=120, trust_env=False) as browser:
        for name, path in LISTS.items():
            yield f"List: {name}", [_seconds(browser, path) for _view in range(VIEWS)]


def _seconds(browser: httpx.Client, path: str) -> float:
    began = time.perf_counter()
    browser.get(path).raise_for_status()
    return time.perf_counter() - began


def main() -> None:
    print(f"{TABLES:,} tables, {MESSAGES:,} messages and {AUDIT_ROWS:,} audit rows against a tenth of that, p50")
    times: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])
    with Model() as model, ExitStack() as stack:
        shops = [stack.enter_context(filled_shop(model, divisor)) for divisor in (1, 10)]
        for _batch in range(BATCHES):  # by turns, so that a busy moment of the machine falls on both
            for size, shop in enumerate(shops):
                for name, seconds in timings(shop):
                    times[name][size] += seconds
    for name, sizes in times.items():
        large, small = (median(seconds) * 1000 for seconds in sizes)
        figures = f"{large:.1f} ms against {small:.1f} ms: {large / small:.2f}x"
        report(name, figures, f"<= {AIM}x", met=large <= AIM * small)


if __name__ == "__main__":
    main()
