from dataclasses import asdict
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from agent.nlq import certify
from catalog.info import Format
from catalog.sql.types import Kind
from governance.metrics.queries import MetricColumn
from tests.agent.nlq.catalogs import EVERYTHING, TODAY, access_to, dimension, metric, source, table


def text(message, rows, language="en", access=EVERYTHING):
    certified = certify(access, message, today=TODAY)
    columns = [MetricColumn("group", Kind.TEXT, "dimension")] * certified.query.groupings
    columns.append(MetricColumn("figure", Kind.DECIMAL, "metric", asdict(Format())))
    return certified.text(SimpleNamespace(columns=columns, rows=rows, truncated=False), language)


def test_the_answer_gives_the_leader_and_the_whole_reading():
    assert text("top 2 nations by sales in Asia last month", [["KOREA", "10.50"], ["JAPAN", "9.00"]]) == (
        "Highest order total: KOREA, with **10.50**\n\n"
        "How the question was read:\n\n"
        "- Metric: order total (source: shop)\n"
        "- Grouped by: nation\n"
        "- Only region: ASIA\n"
        "- Dates: 2026-06-01 to 2026-06-30, both included (by placed)\n"
        "- Ranking: top 2; ties at the cut-off are left out"
    )


def test_a_korean_answer_uses_korean_names():
    assert text("어제 아시아 매출", [["9007199254740993"]], "ko") == (
        "주문 총액: **9,007,199,254,740,993**\n\n질문을 이렇게 읽었습니다.\n\n"
        "- 지표: 주문 총액 (소스: shop)\n- 지역 조건: 아시아\n- 날짜: 2026-07-15 (placed 기준)"
    )


@pytest.mark.parametrize(
    ("message", "rows", "headline"),
    [
        ("sales", [[None]], "order total: no value, as no matching row holds one."),
        ("sales", [[103.00999999999999]], "order total: **103.01**"),
        ("orders", [[0]], "order count: **0**"),
        ("sales by nation", [], "No rows match this question."),
        ("sales by nation", [["KOREA", None]], "order total: no value, as no matching row holds one."),
        ("sales by nation", [[None, 3], ["KOREA", 2]], "Highest order total: (no value), with **3**"),
        ("bottom 2 nations by sales", [["A", -1], ["B", -1]], "Lowest order total: A, with **-1** (tied)"),
        ("monthly sales", [["2024-01-01", 1], ["2024-02-01", 2]], "2024\\-02-01: order total: **2**"),
    ],
)
def test_the_headline_says_only_what_the_result_holds(message, rows, headline):
    assert text(message, rows).splitlines()[0] == headline


@pytest.mark.parametrize(
    "name", ["*a* _b_ `c`", "[a](http://b.example)", "<b>a</b> &amp;", "# a", "1. a", "- a", "a\\"]
)
def test_names_and_cells_stay_text(name):
    things = table("things", "id:integer kind")
    catalog = source(
        "s", [things], [], [metric(things, f"{name}|things", "COUNT(*)")], [dimension(things, "kind", "kind")]
    )
    for answer in (
        text("things", [[1]], access=access_to(catalog)),
        text("things by kind", [[f"{name}\n\n{name}", 1]], access=access_to(catalog)),
    ):
        blocks = MarkdownIt().parse(answer)
        assert [block.type for block in blocks[:3]] == ["paragraph_open", "inline", "paragraph_close"]
        assert {part.type for part in blocks[1].children} == {"text", "strong_open", "strong_close"}
        assert name in blocks[1].children[0].content
