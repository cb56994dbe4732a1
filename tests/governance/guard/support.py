import json
import re
import tomllib

from catalog.cancellation import Cancellation
from catalog.engines import engine_for
from governance.guard import guard
from governance.guard.policy import Policy, Rule, TablePolicy
from tests.catalog.engines.databases import LIMITS, LIVE_ENGINES
from tests.support.paths import ROOT

FIXTURES = ROOT / "tests/fixtures/guard"
SCHEMA = (FIXTURES / "schema.sql").read_text()
POLICY = json.loads((FIXTURES / "policy.json").read_text())
ENGINE_OF = {"postgres" if name == "postgresql" else name: name for name in LIVE_ENGINES}  # as the fixtures call them


def policy_of(source, rules, attributes=None):
    """`rules` maps the names of the granted tables to their rules."""
    tables = {pk: TablePolicy(t, tuple(rules[t.name])) for pk, t in source.tables.items() if t.name in rules}
    return Policy(source, tables, attributes or {})


def analyst_policy(source):
    rules = {
        name: [Rule(frozenset(t["hidden_columns"]), dict.fromkeys(t["masked_columns"], "full"), t["row_filter"] or "")]
        for name, t in POLICY["tables"].items()
    }
    return policy_of(source, rules, POLICY["user"]["attributes"])


def open_policy(source):
    return policy_of(source, {table.name: [Rule()] for table in source.tables.values()})


def ask(policy, sql):
    return engine_for(policy.source.url).run(guard(sql, policy).query, LIMITS, Cancellation())


def load_cases(name):
    """Return `(engine, id, case)` for each named case of a file, on each dialect in its `on` (by default, all)
    and not in its `not_on`.
    """
    cases = tomllib.loads((FIXTURES / name).read_text())
    return [
        (ENGINE_OF[dialect], title, case | {"sql": for_engine(case["sql"], dialect)})
        for title, case in cases.items()
        for dialect in case.get("on", " ".join(ENGINE_OF)).split()
        if dialect not in case.get("not_on", "").split()
    ]


def for_engine(sql, engine):
    """Trino needs quotes around a name in Hangul."""
    if engine != "trino":
        return sql
    return re.sub(r"""('[^']*'|"[^"]*")|[가-힣]+""", lambda found: found[1] or f'"{found[0]}"', sql)


def multiset(rows):
    return sorted(rows, key=repr)


def as_promised(sql, rows):
    """Only an ORDER BY outside all brackets promises an order. Without one, a parallel engine's varies by run."""
    while (outer := re.sub(r"\([^()]*\)", "", sql)) != sql:
        sql = outer
    return rows if "ORDER BY" in sql.upper() else multiset(rows)
