from decimal import Decimal

from playwright.sync_api import expect

from tests.support.model_server import call

BARS = """svg => [...svg.querySelectorAll("[aria-roledescription=bar]")]
    .map(({ __data__: { datum } }) => [datum.start, datum.end])"""
# The labels that reach outside the picture.
CUT_OFF = """svg => {
    const { left, right } = svg.getBoundingClientRect();
    const outside = (box) => box.width > 0 && (box.left < left || box.right > right);
    return [...svg.querySelectorAll("text")].filter((text) => outside(text.getBoundingClientRect())).length;
}"""


def test_a_change_is_a_waterfall_live_and_from_history(chat, scripted):
    periods = {"before_start": "1994-01-01", "before_end": "1994-12-31"}
    periods |= {"after_start": "1995-01-01", "after_end": "1995-12-31"}
    scripted.script(call("explain_change", metric="order count", dimension="nation", **periods), "See the chart.")
    chat.ask("Look into the order count of 1994 and 1995 for me")
    svg = chat.last.locator("result-chart[data-type=waterfall] svg")
    expect(svg).to_be_visible()
    first, *steps, last = bars = svg.evaluate(BARS)
    totals, *parts = chat.last.locator(".rows tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert [first[1], last[1]] == [Decimal(cell) for cell in totals[:2]] == [steps[0][0], steps[-1][1]]
    assert [end - start for start, end in steps] == [Decimal(part[3]) for part in parts]

    chat.page.reload()
    expect(svg).to_be_visible()
    assert svg.evaluate(BARS) == bars
    chat.last.locator("result-chart").evaluate("chart => chart.style.width = '240px'")  # as in the side panel
    expect(svg).to_have_attribute("width", "240")
    assert svg.evaluate(CUT_OFF) == 0
