from decimal import Decimal

from playwright.sync_api import expect

from tests.support.model_server import call

BARS = "canvas => Chart.getChart(canvas).data.datasets[0].data"
# The labels that are wider than their axis, once the chart is as narrow as in the side panel.
CUT_OFF = """canvas => {
    const chart = Chart.getChart(canvas);
    chart.resize(240, chart.height);
    chart.ctx.font = `${Chart.defaults.font.size}px ${Chart.defaults.font.family}`;
    return [chart.scales.y, chart.scales.figures].flatMap((axis) =>
        axis.ticks.flatMap((tick) => tick.label).filter((text) => chart.ctx.measureText(text).width > axis.width));
}"""
LIMITS = """async () => {
    const { waterfallData } = await import("/static/steward/js/results/waterfall.js");
    const steps = (sign) => [1000, 1008].map((level) => ({ from: 0, to: sign * level }));
    return [1, -1].map((sign) => waterfallData(steps(sign), String).limits);
}"""


def test_a_change_is_a_waterfall_live_and_from_history(chat, scripted):
    periods = {"before_start": "1994-01-01", "before_end": "1994-12-31"}
    periods |= {"after_start": "1995-01-01", "after_end": "1995-12-31"}
    scripted.script(call("explain_change", metric="order count", dimension="nation", **periods), "See the chart.")
    chat.ask("Look into the order count of 1994 and 1995 for me")
    canvas = chat.last.locator("result-chart[data-type=waterfall] canvas")
    expect(canvas).to_be_visible()
    first, *steps, last = bars = canvas.evaluate(BARS)
    totals, *parts = chat.last.locator(".rows tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert [first[1], last[1]] == [Decimal(cell) for cell in totals[:2]] == [steps[0][0], steps[-1][1]]
    assert [end - start for start, end in steps] == [Decimal(part[3]) for part in parts]

    chat.page.reload()
    expect(canvas).to_be_visible()
    assert canvas.evaluate(BARS) == bars
    assert canvas.evaluate(CUT_OFF) == []
    assert chat.page.evaluate(LIMITS) == [{"min": 996}, {"max": -996}]
