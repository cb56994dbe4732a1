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
