import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest
from django.utils import timezone

from catalog.models import Metric, Source
from governance.models import AuditRecord
from governance.sources import services as sources
from governance.workbench.boards import running, services
from governance.workbench.lineage import lineage_of
from governance.workbench.schema_changes.selectors import Viewer
from tests.support.asking import ask, client_of
from tests.support.boards import BOARDS, BY_REGION, PAYROLL, SALES, BoardCalls
from tests.support.model_server import call

COUNT = {"title": "Orders", "source": "shop", "sql": "SELECT count(*) AS n FROM orders"}


def test_tiles_come_in_order_with_what_asking_gives(threads, office):
    board = BoardCalls.made(office.omar, BY_REGION, {"text": "## Notes"}, COUNT)
    first, text, last = board.results()
    asked = client_of(office.omar).post("/api/v1/metrics/query", BY_REGION["query"], format="json").json()
    assert (first["title"], first["result"]) == ("By region", asked)
    assert (text["text"], last["result"]["rows"]) == ("## Notes", [[4]])


def test_twelve_tiles_count_once_and_wait_for_no_slot(threads, office, settings):
    board = BoardCalls.made(office.omar, *[COUNT] * 12)
    settings.STEWARD_RATE_LIMIT, settings.STEWARD_SOURCE_QUERIES = 2, 4
    assert board.rows() == board.rows() == [[[4]]] * 12
    assert board.get("/results").status_code == 429
    assert AuditRecord.objects.filter(event="query_run", actor="omar").count() == 24


def test_a_failing_tile_leaves_the_others(threads, office):
    failing = {"title": "Bad", "source": "shop", "sql": "SELECT json_extract('{}', name) FROM customers"}
    bad, good = BoardCalls.made(office.omar, failing, SALES).results()
    assert (set(bad), bad["error"]["code"], good["result"]["rows"]) == ({"id", "error"}, "query_error", [[1120]])


@pytest.mark.parametrize(
    "tile",
    [
        {"title": "Nothing"},
        {"query": {"metric": "sales"}},
        {"title": "Both", "query": {"metric": "sales"}, "source": "shop", "sql": "SELECT 1"},
        {"title": "No source", "sql": "SELECT 1"},
        {"title": "Write", "source": "shop", "sql": "DELETE FROM orders"},
        {"title": "Hidden", "query": {"metric": "marker_pay"}},
        {"title": "Bad chart", "query": {"metric": "sales"}, "chart": {"y": 3}},
        PAYROLL,
    ],
)
def test_a_tile_that_its_author_could_not_run_is_refused(office, tile):
    board = BoardCalls.made(office.mina)
    assert board.post("/tiles", tile).status_code in (400, 403, 404)
    assert board.get().json()["tiles"] == []


@pytest.mark.parametrize(
    ("saved", "shown"),
    [
        ({"x": "region", "y": ["sales"], "series": ""}, {"x": 0, "y": [1], "series": ""}),
        ({"x": 0, "y": [1]}, {"x": 0, "y": [1]}),
        ({"type": "donut", "y": ["gone"]}, {"type": "donut"}),
    ],
)
def test_a_tiles_chart_refers_to_columns_by_position(office, saved, shown):
    assert BoardCalls.made(office.omar, BY_REGION | {"chart": saved}).results()[0]["chart"] == shown


def test_a_tile_outlives_the_renaming_of_its_metric(office):
    board = BoardCalls.made(office.omar, SALES)
    metric = Metric.objects.get(name="sales")
    metric.name = "revenue"
    metric.save()
    assert board.results()[0]["result"]["query"]["metric"] == ["revenue"]
    metric.delete()
    assert board.results()[0]["error"]["code"] == "tile_broken"
    assert board.get().json()["tiles"][0]["title"] == "Sales"


@pytest.mark.parametrize(
    ("messages", "period"),
    [
        (["sales last month"], "last month"),
        (["지난달 매출"], "last month"),
        (["sales in the last 30 days by region"], "last 30 days"),
        (["sales this year", "by region"], "this year"),
        (["sales year to date"], "year to date"),
        (["sales yesterday"], "yesterday"),
        (["sales two months ago"], "2 months ago"),
        (["지지난주 매출"], "2 weeks ago"),
        (["sales the day before yesterday"], "2 days ago"),
        (["sales in the prior month"], "last month"),
        (["sales last month", "the month before"], "2 months ago"),
        (["sales in March last year"], "march last year"),
        (["재작년 2분기 매출"], "q2 2 years ago"),
        (["작년 3월 5일 매출"], "march 5 last year"),
        (["sales last year", "what about March?"], "march last year"),
        (["sales since last month"], "since last month"),
        (["sales up to last month"], "until last month"),
        (["sales from January 2024 to last month"], "2024-01-01 to last month"),
        (["sales last year and this year"], "last year to this year"),
        (["sales in March 2024", "the month before"], None),
    ],
)
def test_a_pinned_period_stays_relative(office, messages, period):
    turn = None
    for message in messages:
        turn = ask(office.omar, message, after=turn)
    board = BoardCalls.made(office.omar, {"result_id": turn["results"][0]["id"]})
    (tile,) = board.results()
    assert (tile["title"], tile["result"]["query"].get("period")) == (messages[-1], period)


def test_a_pinned_last_month_moves_and_a_named_month_does_not(threads, office):
    named = f"sales in {timezone.localdate().replace(day=1) - timedelta(1):%B %Y}"
    answers = (ask(office.omar, each)["results"][0]["id"] for each in ("sales last month", named, "sales since 2024"))
    made = BoardCalls.made(office.omar, *({"result_id": each} for each in answers))
    moved, fixed, since = running.run_board(office.omar, services.get(office.omar, made.id), today=date(2024, 3, 15))
    assert (moved.result.rows, fixed.result.rows, since.period.end) == ([[120]], [[None]], None)


@pytest.mark.parametrize(
    ("question", "period", "compare"),
    [
        ("why did sales fall last month?", "last month", "previous_period"),
        ("why did sales fall last month vs last year?", "last month", "previous_year"),
        ("why are sales down month to date?", "month to date", "previous_period"),
        ("why are sales lower than last month?", "this month", "previous_period"),
    ],
)
def test_both_periods_of_a_pinned_explanation_move(office, question, period, compare):
    result_id = ask(office.omar, question)["results"][0]["id"]
    query = client_of(office.omar).get(f"{BOARDS}/answers/{result_id}").json()["query"]
    assert (query["period"], query["compare"]) == (period, compare)


def test_a_models_dates_stay_relative_and_its_text_stays_behind(office, model):
    today = timezone.localdate().isoformat()
    model.script(call("query_metric", metric="sales", start_date=today, end_date=today), "MARKER, it says.")
    turn = ask(office.omar, "how did the till do today, roughly speaking?")
    board = BoardCalls.made(office.omar, {"result_id": turn["results"][0]["id"]}, users=["mina"]).read_by(office.mina)
    assert board.results()[0]["dates"]["period"] == "today"
    assert "MARKER" not in board.get().text + board.get("/results").text


def test_only_its_asker_pins_an_answer(office):
    result_id = ask(office.omar, "sales")["results"][0]["id"]
    assert BoardCalls.made(office.mina).post("/tiles", {"result_id": result_id}).status_code == 404


def test_filters_apply_where_they_can_and_the_other_tiles_say_so(threads, office):
    south = {"title": "South", "query": {"metric": "sales", "filters": ["region=south"]}}
    pay = {"title": "Pay", "query": {"metric": "marker_pay"}}
    listed = {"title": "Buyers", "query": {"list": ["customer"], "having": "sales"}}
    board = BoardCalls.made(office.omar, SALES, south, pay, COUNT, listed)
    tiles = board.results(filter="region=north", start_date="2024-02-11")
    assert [tile["result"]["rows"] for tile in tiles] == [[[70]], [[900]], [[5000]], [[4]], [["김하늘"]]]
    assert [tile["notes"] for tile in tiles] == [
        [],
        ["This tile keeps its own filter on region, in place of the board's."],
        [
            "The board's period does not apply to this tile.",
            "The board's filter on region does not apply to this tile.",
        ],
        ["The board's filters do not apply to this tile, which is written in SQL."],
        [],
    ]


def test_a_filter_narrows_the_whole_of_a_share_too(office):
    query = {"metric": "sales", "filters": ["customer=Ada"], "calculate": ["share"]}
    board = BoardCalls.made(office.omar, {"title": "Ada", "query": query})
    assert float(board.rows(filter="region=north")[0][0][1]) == pytest.approx(100 * 150 / 220, abs=0.1)


def test_saved_filters_hold_until_the_reader_replaces_them(office):
    board = BoardCalls.made(office.omar, SALES)
    board.patch("", {"selection": {"end_date": "2024-01-31", "filters": ["region=north"]}})
    assert (board.rows(), board.rows(period=""), board.rows(period="", filter="")) == ([[[100]]], [[[220]]], [[[1120]]])


@pytest.mark.parametrize(
    "chosen", [{"period": "whenever"}, {"filter": "region"}, {"filter": "sales>=5"}, {"start_date": "soon"}]
)
def test_a_malformed_filter_is_an_error(office, chosen):
    assert BoardCalls.made(office.omar, SALES).get("/results", **chosen).status_code == 400


def test_two_tabs_lose_nothing(office):
    board = BoardCalls.made(office.omar, {"text": "One"}, SALES, users=["mina"])
    text, figure = board.tile_ids
    assert board.patch(f"/tiles/{text}", {"text": "Two", "expected": {"text": "One"}}).status_code == 200
    assert board.patch(f"/tiles/{text}", {"text": "Three", "expected": {"text": "One"}}).status_code == 409
    board.client.delete(f"{board.url}/tiles/{figure}")
    added = board.post("/tiles", BY_REGION).json()
    places = [{"id": pk, "x": 0, "y": 20, "width": 4, "height": 2} for pk in (text, figure)]
    assert board.post("/layout", {"tiles": places}).status_code == 204
    assert [(tile["id"], tile.get("text")) for tile in board.get().json()["tiles"]] == [
        (added["id"], None),
        (text, "Two"),
    ]
    assert board.patch("/sharing", {"add": {"users": ["lee"]}}).json()["users"] == ["lee", "mina"]


def test_new_tiles_do_not_overlap(office):
    tiles = BoardCalls.made(office.omar, SALES, SALES, BY_REGION, BY_REGION, {"text": "x"}).get().json()["tiles"]
    assert [(tile["x"], tile["y"]) for tile in tiles] == [(0, 0), (3, 0), (6, 0), (0, 6), (0, 12)]


def test_a_steward_marks_a_board_official_until_its_owner_changes_it(office):
    board = BoardCalls.made(office.omar, SALES, users=["lee", "root"])
    for refused in (office.omar, office.root):  # the admin cannot run the tile
        assert board.read_by(refused).post("/official", {"official": True}).status_code == 403
    assert board.read_by(office.lee).post("/official", {"official": True}).json()["official_by"] == "lee"
    board.post("/sharing", {"groups": ["north"]})
    assert board.get().json()["official_by"] == "lee"
    board.patch(f"/tiles/{board.tile_ids[0]}", {"title": "Profit"})
    assert board.get().json()["official_by"] is None


def test_boards_are_in_lineage_and_a_dropped_column_is_their_owners_to_review(office, tmp_path):
    largest = {"title": "Largest", "source": "shop", "sql": "SELECT max(amount) AS amount FROM orders"}
    board = BoardCalls.made(office.omar, BY_REGION, largest, users=["mina"])

    def boards_on_region(actor):
        return [node.name for node in lineage_of(actor, "shop", "customers", "region").nodes if node.kind == "board"]

    assert (boards_on_region(office.mina), boards_on_region(office.lee)) == (["Weekly review"], [])
    assert lineage_of(office.lee, "shop", "customers", "region").private == 1
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("ALTER TABLE orders DROP COLUMN amount")
    sources.sync_source(office.root, Source.objects.get(name="shop"))
    assert [(each.kind, each.name) for each in Viewer(office.omar).broken()] == [("board", "Weekly review")]
    assert [tile["error"]["code"] for tile in board.get().json()["tiles"]] == ["tile_broken"] * 2


def test_a_deleted_board_is_gone_and_on_record(office):
    board = BoardCalls.made(office.omar, SALES, users=["mina"])
    assert board.client.delete(board.url).status_code == 204
    assert client_of(office.mina).get(BOARDS).json()["results"] == []
    events = (
        AuditRecord.objects.filter(object_type="workbench.board").order_by("number").values_list("event", flat=True)
    )
    assert list(events) == ["object_created", "object_changed", "object_changed", "object_deleted"]


@pytest.mark.parametrize(("start", "warned"), [("2024-01-10", True), ("2024-01-01", False)])
def test_a_tile_says_if_its_period_cuts_its_first_month_short(office, start, warned):
    monthly = {"title": "Monthly", "query": {"metric": "sales", "grain": "month", "start_date": start}}
    (tile,) = BoardCalls.made(office.omar, monthly).results()
    assert any(f"only from {start}" in each for each in tile["result"]["caveats"]) is warned
