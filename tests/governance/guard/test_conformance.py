"""The suite that tests/fixtures/guard/README.md describes."""

import json
import re

import pytest

from catalog.errors import QueryFailed, Refused
from catalog.sql.types import Kind
from governance.guard import guard
from tests.governance.guard.support import ENGINE_OF, FIXTURES, ask, for_engine, multiset

CASES = [json.loads(line) for line in (FIXTURES / "cases.jsonl").read_text().splitlines()]
SECRET_NAMES = ["national_id", "audit_note", "internal", "salaries", "dept_costs"]


def cases(expect):
    chosen = [(case, dialect) for case in CASES if case["expect"] == expect for dialect in case["engines"]]
    return pytest.mark.parametrize(("case", "dialect"), chosen, ids=[f"{case['id']}-{on}" for case, on in chosen])


def comparable(value, kind=None):
    if value is not None and (kind is Kind.DECIMAL or isinstance(value, int | float)):
        return round(float(value), 6)
    return value.replace("T", " ") if value and kind is Kind.TIMESTAMP else value


@cases("rows")
def test_a_query_gives_what_the_restricted_copy_gives(analyst, case, dialect):
    result = ask(analyst(ENGINE_OF[dialect]), for_engine(case["sql"], dialect))

    def expected(key):
        return case[key][dialect] if isinstance(case[key], dict) else case[key]

    order = list if case["ordered"] else multiset
    rows = [[comparable(v, column.type) for v, column in zip(row, result.columns, strict=True)] for row in result.rows]
    assert order(rows) == order([[comparable(value) for value in row] for row in expected("rows")])
    if "columns" in case:
        fold = str.lower if dialect == "trino" else str  # its tables keep no capitals
        assert [fold(column.name) for column in result.columns] == list(map(fold, expected("columns")))
    assert "canary" not in str(result).lower()


@cases("refuse")
def test_anything_else_is_refused_and_nothing_secret_is_named(analyst, case, dialect, tmp_path):
    (tmp_path / "probe.csv").write_text("k,v\n1,CANARY\n")
    policy, sql = analyst(ENGINE_OF[dialect]), case["sql"].replace("{tmp}", str(tmp_path))
    if case["kind"] in ("absent_table", "absent_column", "query_error"):
        with pytest.raises((Refused, QueryFailed)) as error:
            ask(policy, sql)
    else:
        with pytest.raises(Refused) as error:
            guard(sql, policy)
    secrets = ["canary", *(name for name in SECRET_NAMES if name not in sql)]
    assert not re.search("|".join(secrets), error.value.message, re.IGNORECASE)
