from PIL import Image
from playwright.sync_api import expect

from governance.charts.fields import Rows, fields_of
from tests.governance.charts.results import dimension, metric, plain, result
from tests.governance.charts.test_drawing import AMOUNTS, NAMING

TILE = """async ([result, chart]) => {
    const { resultCard } = await import("/static/steward/js/results/result.js");
    const tile = document.createElement("div");
    Object.assign(tile.style, { position: "fixed", top: 0, left: 0, width: "600px", height: "300px", zIndex: 99 });
    tile.id = "tile";
    tile.append(resultCard(result, { chart, bare: true }));
    document.body.append(tile);
}"""


def drawn(within, kind):
    return within.locator(f"result-chart[data-type={kind}] svg")


def test_a_chart_is_asked_for_edited_kept_and_downloaded(chat):
    loaded = "performance.getEntriesByType('resource').some(({name}) => name.endsWith('vega.js'))"
    assert not chat.page.evaluate(loaded)
    chat.ask("order total by month and region in 1995")
    expect(drawn(chat.last, "line")).to_be_visible()
    chat.ask("as a stacked bar")
    expect(drawn(chat.last, "stacked_bar").locator("[aria-roledescription=bar]")).to_have_count(60)
    chat.last.locator("result-chart .role-legend-label text").first.hover()
    expect(chat.last.locator("[aria-roledescription=bar][opacity='1']")).to_have_count(12)

    chat.last.get_by_role("button", name="Edit chart").click()
    with chat.page.expect_response("**/chart"):
        chat.last.get_by_label("Chart type").select_option(label="Area chart")
    expect(drawn(chat.last, "area")).to_be_visible()
    chat.page.reload()
    expect(drawn(chat.last, "area")).to_be_visible()

    for kind in ("CSV", "PNG"):
        with chat.page.expect_download() as download:
            chat.last.get_by_role("button", name=kind).click()
        assert download.value.suggested_filename == f"order total by month and region in 1995.{kind.lower()}"
    assert Image.open(download.value.path()).width == 1600


def test_labels_stay_text_and_a_tile_follows_its_size(chat):
    names = ['<img src="/x" onerror="window.ran=1">', "'); window.ran=1; ('", "constructor"]
    chat.page.evaluate(TILE, [result([dimension("name"), metric()], zip(names, [3, 2, 1], strict=True)), None])
    tile = chat.page.locator("#tile")
    bars = tile.locator("[aria-roledescription=bar]")
    for place, name in enumerate(names):
        bars.nth(place).hover()
        expect(tile.locator(".chart-tooltip strong")).to_have_text(name)
    assert (tile.locator("img").count(), chat.page.evaluate("window.ran")) == (0, None)
    tile.evaluate("tile => tile.style.width = '300px'")
    expect(drawn(tile, "bar")).to_have_attribute("width", "300")


def test_tables_and_charts_agree_on_what_is_an_amount(chat):
    found = plain(" ".join(f"{name}:integer" for name in (*NAMING, *AMOUNTS)), [])
    script = "async (columns) => columns.map((await import('/static/steward/js/results/values.js')).isMeasure)"
    assert chat.page.evaluate(script, found["columns"]) == [each.is_measure for each in fields_of(Rows(**found))]


def test_the_admin_site_draws_with_the_same_library(new_chat):
    chat = new_chat("admin").open()
    chat.ask("order total by region")
    chat.page.goto("/admin/")
    expect(chat.page.locator(".steward-charts [aria-roledescription=bar]").last).to_be_attached()
    assert chat.page.evaluate("window.Chart") is None
