import re
from functools import cache

import pytest

from catalog.engines import ENGINES
from catalog.errors import Refused
from governance.gateway.functions import find_function, near_names, suggesting
from governance.guard import guard
from governance.guard.policy import Policy
from tests.catalog.engines.databases import create, describe, run

OWN = {
    "postgresql": "CREATE FUNCTION payroll(a int) RETURNS int RETURN a;"
    " CREATE FUNCTION pg_catalog.payrolls(a int) RETURNS int RETURN a",
    "duckdb": "CREATE MACRO payroll(a) AS a; CREATE MACRO payrolls(a) AS a",
    "sqlite": "",
}
SAMPLES = {
    ", ...": "",
    "value": "1",
    "condition": "true",
    "type": "TEXT",
    "query": "SELECT 1",
    "field": "YEAR",
    "date": "DATE '2024-01-01'",
    "text": "'a'",
    "column": "a",
    "pattern": "'a'",
    "fraction": "0.5",
    "json, path": "'[1]', '$'",
}


@pytest.fixture(scope="module")
def source(request):
    return cache(lambda engine: describe(create(request, engine, OWN[engine])))


@pytest.mark.parametrize(
    ("engine", "name", "category", "signature", "page"),
    [
        ("postgresql", "Date_Trunc", "date", "date_trunc(text, interval) -> interval", "functions-datetime.html"),
        ("postgresql", "lower", "text", "lower(text) -> text", "functions-string.html"),
        ("postgresql", "SUM", "aggregate", "sum(integer) -> bigint", "functions-aggregate.html"),
        ("postgresql", "rank", "window", "rank() -> bigint", "functions-window.html"),
        ("postgresql", "coalesce", "conditional", "COALESCE(value, value, ...)", "functions-conditional.html"),
        ("postgresql", "extract", "date", "EXTRACT(field FROM date)", "functions-datetime.html"),
        ("sqlite", "cast", "conversion", "CAST(value AS type)", "lang_expr.html#castexpr"),
        ("sqlite", "strftime", "date", "strftime(...)", "lang_datefunc.html"),
        ("sqlite", "sum", "aggregate", "sum(value)", "lang_aggfunc.html"),
        ("duckdb", "len", "text", "len(string VARCHAR) -> BIGINT", "sql/functions/text"),
        ("duckdb", "year", "date", "year(ts DATE) -> BIGINT", "sql/functions/datepart"),
    ],
)
def test_a_function_has_its_signatures_category_and_page(source, engine, name, category, signature, page):
    found = find_function(source(engine), name)
    assert (found.allowed, found.category) == (True, category)
    assert signature in found.signatures
    assert found.link.endswith(f"/{page}")


@pytest.mark.parametrize(
    ("engine", "forbidden", "absent"),
    [
        ("postgresql", ["pg_sleep", "current_user"], ["ifnull", "strftime"]),
        ("sqlite", ["sqlite_version"], ["extract", "date_trunc", "any"]),
        ("duckdb", ["read_csv", "current_setting"], ["date_format"]),
    ],
)
def test_forbidden_is_told_from_absent_and_the_owners_functions_are_absent(source, engine, forbidden, absent):
    assert not any(find_function(source(engine), name).allowed for name in forbidden)
    assert not any(find_function(source(engine), name) for name in [*absent, "payroll", "payrolls"])
    assert not {"payroll", "payrolls"} & set(near_names(source(engine), "payrol"))


@pytest.mark.parametrize(
    ("engine", "name", "first"),
    [
        ("postgresql", "DATE_FORMAT", "to_char"),
        ("postgresql", "LEN", "length"),
        ("postgresql", "date_trunk", "date_trunc"),
        ("postgresql", "public.lower", "lower"),
        ("sqlite", "DATE_FORMAT", "strftime"),
        ("sqlite", "NVL", "coalesce"),
        ("sqlite", "charindex", "instr"),
        ("duckdb", "DATE_FORMAT", "strftime"),
    ],
)
def test_a_refusal_names_what_works_instead(source, engine, name, first):
    with pytest.raises(Refused, match=rf"work here: {first}\b") as refusal, suggesting(source(engine)):
        guard(f"SELECT {name}('a', 'b')", Policy(source(engine), {}, {}))
    assert refusal.value.code == "function_not_allowed"


@pytest.mark.parametrize(
    ("engine", "typed", "older", "newer"),
    [
        ("postgresql", "jsonb_agg_str", "jsonb_agg", "jsonb_agg_strict"),
        ("sqlite", "jsonb_sett", "json_set", "jsonb_set"),
    ],
)
def test_what_only_a_newer_version_has_is_not_suggested(source, engine, typed, older, newer):
    near = near_names(source(engine), typed)
    assert older in near
    assert (newer in near) == bool(find_function(source(engine), newer))
    assert all(find_function(source(engine), name).allowed for name in near)


def test_a_forbidden_function_is_not_suggested(source):
    assert not find_function(source("postgresql"), "current_user").allowed
    near = near_names(source("postgresql"), "current_use")
    assert "current_date" in near
    assert "current_user" not in near


@pytest.mark.parametrize("engine", OWN)
def test_every_form_passes_the_guard_and_runs_as_it_is_written(source, engine):
    words = "|".join(rf"{re.escape(word)}(?![\w])" for word in SAMPLES)
    for name, form in ENGINES[engine].manual.forms.items():
        call = re.sub(words, lambda word: SAMPLES[word[0]], form)
        group = " GROUP BY a" * name.startswith("grouping")
        sql = f"SELECT * FROM {call}" if "json" in name else f"SELECT {call} FROM (SELECT 1 AS a) AS t{group}"
        assert run(source(engine).url, guard(sql, Policy(source(engine), {}, {})).query.sql).rows, form
