import pytest

from catalog.errors import Invalid
from catalog.semantic.dependencies import metric_reads
from tests.agent.nlq.catalogs import metric, source, table

SALES = table("sales", "id:integer amount:decimal status paid:boolean day:date")


def check(aggregate="COUNT(*)", engine="postgresql", **more):
    metric_reads(metric(SALES, "m", aggregate, **more), source("s", [SALES], engine=engine))


@pytest.mark.parametrize(
    "definition",
    [
        {"aggregate": "ROUND(SUM(Amount) / NULLIF(COUNT(DISTINCT sales.id), 0), 2)"},
        {"aggregate": "COUNT(*) FILTER (WHERE paid)"},
        {"aggregate": "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY amount)"},
        {"aggregate": "SUM(MAX(amount, 0))", "engine": "sqlite"},
        {"aggregate": "TOTAL(amount)", "engine": "sqlite"},
        {"filter": "paid AND NOT (status IN ('a', 'b') OR amount IS NULL)"},
        {"filter": "status NOT LIKE 'x%' AND amount BETWEEN 1 AND 2"},
        {"filter": "status ~ '^a' OR STARTS_WITH(status, 'b')"},
        {"date_column": "day"},
    ],
    ids=str,
)
def test_a_sound_metric_passes(definition):
    check(**definition)


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ({"aggregate": "amount"}, "must sum up many rows"),
        ({"aggregate": "1"}, "must sum up many rows"),
        ({"aggregate": "SUM(amount) OVER ()"}, "must sum up many rows"),
        ({"aggregate": "MAX(amount, 0)", "engine": "sqlite"}, "must sum up many rows"),
        ({"aggregate": "SUM(amount) / id"}, "id is outside any aggregate"),
        ({"aggregate": "MAX(SUM(amount))"}, "inside another"),
        ({"aggregate": "SUM(cost)"}, "no column named cost"),
        ({"aggregate": ""}, "not a SQL expression"),
        ({"aggregate": "SUM(amount), COUNT(*)"}, "not a SQL expression"),
        ({"aggregate": "SUM(amount); COUNT(*)"}, "not a SQL expression"),
        ({"aggregate": "(SELECT SUM(amount) FROM sales)"}, "no subquery"),
        ({"filter": "status"}, "must be a condition"),
        ({"filter": "paid AND amount + 1"}, "must be a condition"),
        ({"filter": "SUM(amount) > 1"}, "must be a condition"),
        ({"filter": "status = :status"}, "not a SQL expression"),
        ({"date_column": "created"}, "must be a column of sales"),
        ({"date_column": "paid"}, "does not hold dates"),
    ],
    ids=str,
)
def test_an_unsound_metric_is_refused_with_its_cause(definition, complaint):
    with pytest.raises(Invalid, match=complaint):
        check(**definition)
