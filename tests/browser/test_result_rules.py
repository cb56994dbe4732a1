"""The pure rules behind a result's table and chart and the tool menu, run in the browser that they are written for."""

import json

import pytest

MONTHS = ["2024-01", "2024-02", "2024-04"]
CHARTS = {
    "ranking": ("name:text total:decimal", [["a", "9.5"], ["b", "2"]], "bar of total"),
    "id is no amount": ("ArtistId:integer name:text n:integer", [[7, "a", 9], [3, "b", 2]], "bar of n"),
    "ranked column first": ("name:text a:float b:float", [["x", 1, 9], ["y", 3, 8], ["z", 2, 7]], "bar of b"),
    "months as text": ("month:text n:integer", list(zip(MONTHS, [3, 2, 1], strict=True)), "line of n"),
    "years": ("year:integer n:integer", [[2022, 1], [2023, 5], [2024, 2]], "line of n"),
    "best months": ("month:text n:integer", [["2024-02", 9], ["2024-04", 5], ["2024-01", 1]], "bar of n"),
    "a line each": ("month:text kind:text n:integer", [[m, k, 1] for m in MONTHS for k in "ab"], "line of n"),
    "four-digit codes": ("shop:text n:integer", [["1001", 1], ["1002", 5], ["1003", 2]], "bar of n"),
    "single value": ("total:decimal", [["12.50"]], "figures"),
    "single year": ("year:integer", [[2024]], None),
    **{
        f"{name} is no amount": (f"name:text {name}:integer", [["a", 202401], ["b", 202402]], None)
        for name in ("사번", "학번", "ym", "base_ym", "기준년월", "입사월", "emp_no", "dept_cd")
    },
    **{
        f"{name} is an amount": (f"name:text {name}:integer", [["a", 9], ["b", 2]], f"bar of {name}")
        for name in ("매출", "근속년수", "gym", "전월")
    },
    "only ids": ("name:text o_custkey:integer", [["a", 1], ["b", 2]], None),
    "repeated labels": ("name:text n:integer", [["a", 1], ["a", 2], ["b", 3]], None),
    "repeated days": ("day:date n:integer", [["2024-01-01", 1], ["2024-01-01", 2], ["2024-01-02", 3]], None),
    "not a number": ("name:text n:float", [["a", 1], ["b", "NaN"], ["c", 2]], None),
    "too many bars": ("name:text n:integer", [[f"n{n}", n] for n in range(26)], None),
}
ASCENDING = {
    "integer": [-1, 2, 10, 9007199254740992, 9007199254740993, None],
    "decimal": ["-0.5", "0.10000000000000000001", "0.10000000000000000002", "9.50", "10.00", "NaN", None],
    "float": ["-Infinity", 1e-07, 5.0, 1.23e20, "Infinity", "NaN", None],
    "timestamptz": ["2024-01-01T08:00:00+09:00", "2024-01-01T00:00:00+00:00", None],
    "text": ["", "apple", "Banana", "가", "나", None],
}


@pytest.fixture(scope="module")
def run(tab_of):
    """Evaluate an expression over `data`, with the exports of the modules in scope."""
    page = tab_of("en-US")
    page.goto("/")

    def evaluate(expression, data):
        script = f"""async (text) => {{
            const paths = ["lib/json", "results/values", "results/shape", "tools/search"];
            const modules = await Promise.all(paths.map(path => import(`/static/steward/js/${{path}}.js`)));
            const {{ parseExact, sortRows, digitGroups, isFigures, planChart, searchTools }} =
                Object.assign({{}}, ...modules);
            const data = parseExact(text);
            return JSON.stringify({expression});
        }}"""
        return json.loads(page.evaluate(script, json.dumps(data)))

    return evaluate


def picture(run, columns, rows, truncated=False):
    columns = [dict(zip(("name", "type"), column.split(":"), strict=True)) for column in columns.split()]
    figures, plan = run(
        "[isFigures(data), planChart(data)]", {"columns": columns, "rows": rows, "truncated": truncated}
    )
    return "figures" if figures else plan and f"{plan['type']} of {columns[plan['first']]['name']}"


@pytest.mark.parametrize("case", CHARTS)
def test_the_picture_suits_the_shape(run, case):
    columns, rows, expected = CHARTS[case]
    assert picture(run, columns, rows) == expected


def test_part_of_a_result_gets_no_chart(run):
    assert picture(run, *CHARTS["ranking"][:2], truncated=True) is None


@pytest.mark.parametrize("kind", ASCENDING)
def test_values_sort_by_what_they_mean(run, kind):
    rows = [[value] for value in ASCENDING[kind]]
    assert run("sortRows(data.rows, 0, data, 1)", {"rows": rows[::-1], "type": kind}) == rows


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        *[(typed, ["get_tables"]) for typed in ("ㅌ", "테입", "테이블 ㅁ", "VIEWS", "get tab")],
        ("조호", ["run_query"]),
        ("query", ["query", "run_query"]),
        ("용어", []),
    ],
)
def test_tools_are_found_by_any_word_even_half_composed(run, typed, found):
    tools = [
        {"name": "get_tables", "keywords": "테이블 목록", "description": "List tables and views."},
        {"name": "run_query", "keywords": "조회", "description": ""},
        {"name": "query", "keywords": "질의", "description": ""},
    ]
    assert run("searchTools(...data).map(tool => tool.name)", [tools, typed]) == found


def test_separators_go_only_between_thousands(run):
    texts = ["-123456.78901", "1234", "-123", "1.23e+20", "NaN"]
    assert run("data.map(text => digitGroups(text).join())", texts) == ["-123,456.78901", "1,234", *texts[2:]]
