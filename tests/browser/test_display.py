import pytest

from tests.catalog.test_display import CASES, whole


@pytest.mark.parametrize(("locale", "place"), [("en-US", 2), ("ko-KR", 3)])
def test_a_cell_reads_in_the_browser_as_it_does_in_a_sentence(new_chat, locale, place):
    script = """async (cells) => {
        const { cellText } = await import("/static/steward/js/results/display.js");
        return cells.map(cell => cellText(...cell));
    }"""
    texts = new_chat(locale=locale).open().page.evaluate(script, [[case[0], whole(case[1])] for case in CASES])
    assert texts == [case[place] for case in CASES]


def test_a_metric_is_charted_and_what_was_added_to_it_is_not(chat):
    roles = {"name": "dimension", "sales": "metric", "before": "earlier", "rise": "change"}
    columns = [{"name": name, "role": role, "type": "integer"} for name, role in roles.items()]
    script = """async (result) => (await import("/static/steward/js/results/shape.js")).planChart(result)"""
    plan = chat.page.evaluate(script, {"columns": columns, "rows": [[1, 5, 2, 3], [2, 9, 1, 8]]})
    assert (plan["type"], plan["measures"]) == ("bar", [1])
