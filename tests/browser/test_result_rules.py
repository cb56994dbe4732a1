"""The pure rules behind a result's table and the tool menu, run in the browser that they are written for."""

import json

import pytest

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
            const paths = ["lib/json", "results/values", "tools/search"];
            const modules = await Promise.all(paths.map(path => import(`/static/steward/js/${{path}}.js`)));
            const {{ parseExact, sortRows, digitGroups, searchTools }} =
                Object.assign({{}}, ...modules);
            const data = parseExact(text);
            return JSON.stringify({expression});
        }}"""
        return json.loads(page.evaluate(script, json.dumps(data)))

    return evaluate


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
