"""What an engine's error tells a user, through the gateway."""

import pytest

from agent.turns import events
from catalog.errors import QueryFailed
from governance.gateway import run_query
from governance.guard import guard
from governance.guard.policy import Rule
from governance.models import Grant
from tests.catalog.engines.databases import create
from tests.governance.guard.support import policy_of
from tests.support.asking import apply_workspace, ask

SCRIPT = """
CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT, owner TEXT);
INSERT INTO t VALUES (1, '1', 'ann'), (2, 'top secret', 'bob');
CREATE VIEW v AS SELECT id FROM t WHERE {fails} > 0;
"""
FAILS = {
    "sqlite": "json_extract('1', {})",
    "duckdb": "CAST({} AS INTEGER)",
    "postgresql": "CAST({} AS INTEGER)",
    "trino": "CAST({} AS INTEGER)",
}


@pytest.mark.parametrize("engine", FAILS)
def test_an_error_quotes_a_value_only_if_the_user_may_see_it(request, db, tmp_path, engine):
    fails = FAILS[engine].format
    own = {"postgresql": "numnode(to_tsquery(code)) > 0", "duckdb": "code = 1"}.get(engine, f"{fails('code')} = 1")
    grants = {
        "cast": [{"table": "t", "hide": ["code"], "rows": f"{fails('code')} > 0"}],
        "other": [{"table": "t", "rows": own}],
        "cell": [{"table": "t", "rows": f"{fails('code')} > 0"}, {"table": "t", "hide": ["code"]}],
        "view": [{"table": "v"}],
        "plain": [{"table": "t", "rows": "owner = 'ann'"}],
    }
    script = SCRIPT.format(fails=fails("code")).replace(
        "'1', 'ann'", "'$', 'ann'" if engine == "sqlite" else "'1', 'ann'"
    )
    workspace = {
        "sources": [{"name": "s", "url": create(request, engine, script)}],
        "users": [{"name": name, "groups": [name]} for name in grants],
        "grants": [{"group": name, "source": "s", **grant} for name in grants for grant in grants[name]],
    }
    users = vars(apply_workspace(workspace, tmp_path))

    def complaint(user, sql):
        with pytest.raises(QueryFailed) as error:
            run_query(users[user], "s", sql)
        assert "secret" not in error.value.message
        return error.value.message

    for user, table in [("cast", "t"), ("other", "t"), ("cell", "t"), ("view", "v")]:
        assert "withheld" in complaint(user, f"SELECT * FROM {table}")
    assert "nmae" in complaint("cast", "SELECT nmae FROM t")
    assert "ann" in complaint("plain", f"SELECT {fails('owner')} FROM t")


@pytest.mark.parametrize(
    ("condition", "can_fail"),
    [
        ("region = :r AND NOT (customer_id BETWEEN 1 AND 3 OR name IS NULL)", False),
        ("lower(region) IN (:r, 'east')", False),
        ("region = :missing", False),
        (
            "customer_id IN (SELECT o.customer_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id)",
            False,
        ),
        ("EXISTS (SELECT 1 FROM salaries WHERE employee_id = customer_id)", False),
        ("CAST(name AS INTEGER) = 1", True),
        ("name = 1", True),
        ("name", True),
        ("name IN (SELECT customer_id FROM orders)", True),
        ("1 / customer_id = 1", True),
    ],
)
def test_only_a_filter_that_can_fail_costs_details_and_index_lookups(shop, condition, can_fail):
    policy = policy_of(shop("duckdb"), {"customers": [Rule(rows=condition)]}, {"r": "north"})
    guarded = guard("SELECT name FROM customers WHERE customer_id = 77", policy)
    assert (guarded.fails_unseen, guarded.query.sql.count("77")) == (can_fail, 1 if can_fail else 2)


def test_a_certified_answers_error_is_withheld_once_its_value_may_not_be_seen(request, db, tmp_path):
    workspace = {
        "sources": [{"name": "s", "url": create(request, "duckdb", "CREATE TABLE t AS SELECT 'secret' AS code")}],
        "users": [{"name": "ann", "groups": ["all"]}],
        "grants": [{"group": "all", "source": "s", "table": "t"}],
        "metrics": [{"name": "codes", "source": "s", "table": "t", "aggregate": "SUM(CAST(code AS INTEGER))"}],
    }
    ann = apply_workspace(workspace, tmp_path).ann
    turn = ask(ann, "codes")
    assert "secret" in turn["text"]
    Grant.objects.all().delete()
    assert "secret" not in str(events.show_turn(ann, turn["turn_id"]))
