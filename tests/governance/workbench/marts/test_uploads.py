import json
import sys
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from catalog.models import Source
from governance import approvals, audit
from governance.access import access_of
from governance.gateway import explain_query, run_query
from governance.guard import guard
from governance.models import AuditRecord
from governance.workbench import lineage, marts
from governance.workbench.marts import services
from governance.workbench.models.jobs import Job
from governance.workbench.models.marts import Mart, Upload
from tests.catalog.engines.databases import change, create_for_test
from tests.governance.workbench.marts.conftest import code_of, read
from tests.support import shop as shop_data
from tests.support.asking import ask, client_of, command, load_workspace
from tests.support.jobs import run_jobs

TARGETS = "Month,Region,Target\nJan 2024,North,120\nJan 2024,남부,500\nFeb 2024,North,130\nMar 2024,남부,800\n"
JOINED = (
    "SELECT t.region, count(DISTINCT c.id), max(t.target) * 100000000 FROM targets t"
    " JOIN customers c ON c.region = lower(t.region) GROUP BY t.region"
)
MYSQL = pytest.param("mysql", marks=pytest.mark.slow)
ENGINES = pytest.mark.parametrize("shop", ["sqlite", "duckdb", "postgresql", MYSQL], indirect=True)


@pytest.fixture
def shop(db, request, tmp_path):
    workspace = shop_data.workspace(create_for_test(request, getattr(request, "param", "sqlite"), shop_data.SCRIPT))
    workspace["users"] += [{"name": "stella", "role": "steward"}, {"name": "reader"}]
    workspace["sources"][0]["stewards"] = ["stella"]
    on_orders = {"source": "shop", "table": "orders", "date_column": "ordered_on"}
    workspace["metrics"] = [
        {"name": "revenue", "synonyms": ["매출"], "aggregate": "SUM(amount)", **on_orders},
        {"name": "order count", "aggregate": "COUNT(*)", **on_orders},
        {"name": "basket", "aggregate": "AVG(amount)", **on_orders},
    ]
    workspace["dimensions"][0]["values"] = {"south": ["남부"], "north": ["북부"]}
    customer = {"name": "customer", "source": "shop", "table": "customers", "column": "name", "key_column": "id"}
    workspace["dimensions"].append(customer)
    return load_workspace(workspace, tmp_path)


def post(actor, text=TARGETS, path="uploads", name="targets", **fields):
    body = {"file": SimpleUploadedFile(f"{name}.csv", text.encode()), **fields}
    return client_of(actor).post(f"/api/v1/{path}", body, format="multipart")


def upload(actor, text=TARGETS, **fields):
    response = post(actor, text, **fields)
    assert response.status_code == 202, response.json()
    assert [(job.status, job.error) for job in run_jobs()] == [("done", "")]
    return response.json()["mart"]["id"]


def share(shop, pk, *users, **options):
    approvals.approve(shop.stella, marts.request_sharing(shop.omar, pk, users=users, **options).pk)


def figures(actor, question):
    turn = ask(actor, question)
    assert turn["route"] == "certified", turn["text"]
    return turn["results"][0]["rows"]


def query(actor, **request):
    return client_of(actor).post("/api/v1/metrics/query", request, format="json").json()


BY_MONTH = [["2024-01-01", 100, 620], ["2024-02-01", 120, 130], ["2024-03-01", 900, 800]]


def plain(rows):
    """A sum of large integers is a decimal on some engines, and travels as text."""
    return [[int(cell) if str(cell).isdigit() else cell for cell in row] for row in rows]


@ENGINES
def test_a_target_stands_beside_its_metric(shop):
    upload(shop.omar)
    assert plain(figures(shop.omar, "revenue vs target by month")) == BY_MONTH
    by_region = [[region.lower(), *rest] for region, *rest in plain(figures(shop.omar, "revenue vs target by region"))]
    assert by_region == [["south", 900, 1300], ["north", 220, 250]]
    filled = query(shop.omar, metric=["revenue", "target"], group_by="region", grain="month", fill=True)["rows"]
    assert (len(filled), len({row[1] for row in filled})) == (6, 2)
    assert plain(run_query(shop.omar, "shop", JOINED).rows) == [["North", 2, 13_000_000_000]]


@pytest.mark.parametrize("shop", [MYSQL], indirect=True)
def test_it_meets_a_column_of_any_collation(shop):
    upload(shop.omar)
    for collation in "utf8mb4_unicode_520_ci", "utf8mb3_general_ci", "euckr_korean_ci":
        charset = collation.partition("_")[0]
        change(
            Source.objects.get(name="shop").url,
            f"ALTER TABLE customers CONVERT TO CHARSET {charset} COLLATE {collation}",
        )
        assert [row[1:] for row in plain(figures(shop.omar, "revenue vs target by region"))] == [
            [900, 1300],
            [220, 250],
        ]
        assert plain(run_query(shop.omar, "shop", JOINED).rows) == [["North", 2, 13_000_000_000]]


@pytest.mark.parametrize("heading", ["Target", "매출 목표", "Revenue target", "목표(원)", "Revenue"])
def test_the_usual_questions_find_it_under_the_usual_headings(shop, heading):
    upload(shop.omar, TARGETS.replace("Target", heading))
    for question in "월별 매출 목표 대비", "목표 대비 월별 매출", "monthly revenue against targets in 2024":
        assert figures(shop.omar, question) == BY_MONTH
    assert figures(shop.omar, "revenue") == [[1120]]


def test_it_adds_up_at_any_coarser_grain(shop):
    upload(shop.omar, TARGETS.replace("Jan 2024", "Feb 2024"))
    assert figures(shop.omar, "revenue vs target by quarter") == [["2024-01-01", 1120, 1550]]
    assert figures(shop.omar, "revenue vs target in north in February 2024") == [[120, 250]]
    assert figures(shop.omar, "revenue vs target") == [[1020, 1550]]  # January has no target
    assert figures(shop.omar, "revenue vs target by month")[0] == ["2024-01-01", 100, None]
    assert query(shop.omar, metric=["revenue", "target"], grain="month", fill=True)["rows"][0][2] is None
    [[reached]] = query(shop.omar, metric="revenue / target", start_date="2024-03-01", end_date="2024-03-31")["rows"]
    assert Decimal(str(reached)) == Decimal("1.125")


def test_a_period_that_the_sheet_covers_in_part_has_a_caveat(shop):
    upload(shop.omar)
    assert "run from 2024-01-01 to 2024-03-31" in str(query(shop.omar, metric=["revenue", "target"], grain="year"))
    assert query(shop.omar, metric=["revenue", "target"], grain="quarter")["caveats"] == [
        "The data ends on 2024-03-01 (ordered_on), before the period does."
    ]


def test_a_region_that_the_sheet_leaves_out_has_a_caveat(shop):
    upload(shop.omar, "month,region,target\n2024-01,North,1\n2024-02,North,1\n2024-03,North,1\n")
    warning = "target has no figure for some values of region that revenue includes"
    for asked, warned in [
        ({"metric": ["revenue", "target"], "grain": "month"}, True),
        ({"metric": "revenue / target"}, True),
        ({"metric": ["revenue", "target"], "filters": ["region=north"]}, False),
        ({"metric": ["revenue", "target"], "end_date": "2024-02-29"}, False),
        ({"metric": "target"}, False),
    ]:
        assert (warning in str(query(shop.omar, **asked)["caveats"])) == warned, asked


def test_the_actual_need_not_be_named(shop):
    upload(shop.omar, TARGETS.replace("Target", "Revenue target"))
    for question in "actual vs target by month", "monthly actual revenue vs target", "월별 목표 대비 실적":
        assert figures(shop.omar, question) == BY_MONTH
    for question in "2024년 3월 달성률", "2024년 3월 매출 목표 달성률", "target attainment in March 2024":
        assert figures(shop.omar, question) == [[1.125]]
    assert ask(shop.omar, "목표 대비는?", ask(shop.omar, "order count by month"))["results"] == []  # it has no target


def test_a_follow_up_sets_the_target_beside_the_answer_before(shop):
    upload(shop.omar)
    assert ask(shop.omar, "actual vs target")["results"] == []  # the sheet does not say of what
    for question in "vs target", "목표 대비는?":
        assert ask(shop.omar, question, ask(shop.omar, "revenue by month"))["results"][0]["rows"] == BY_MONTH


def test_what_the_sheet_cannot_give_is_declined_with_the_reason(shop):
    upload(shop.omar)
    for question, reason in {
        "revenue vs target by week": "has figures for whole months",
        "일별 매출 목표 대비": "targets",
        "revenue vs target from 2024-01-01 to 2024-02-15": "has figures for whole months",
        "revenue vs target by customer": "has no column named customer",
        "basket vs target by quarter": "cannot be added up",
    }.items():
        turn = ask(shop.omar, question)
        assert (turn["results"], reason in turn["text"]) == ([], True), turn["text"]
    assert "cannot be added up" in str(query(shop.omar, metric="basket / target", grain="quarter"))
    assert "has no column named customer" in str(query(shop.omar, metric=["revenue", "target"], group_by="customer"))


def test_a_target_keeps_the_currency_that_it_was_written_in(shop):
    upload(shop.omar, 'month,target\n2024-01,"₩1,234"\n')
    assert "January 2024: revenue: **100**, target: **₩1,234**" in ask(shop.omar, "revenue vs target by month")["text"]


def test_a_month_that_only_the_target_reaches_has_no_actual(shop):
    upload(shop.omar, TARGETS + "Apr 2024,North,140\n")
    turn = ask(shop.omar, "revenue vs target by month")
    assert turn["results"][0]["rows"][-1] == ["2024-04-01", None, 140]
    assert turn["text"].startswith("March 2024 (so far): revenue: **900**, target: **800**")


@ENGINES
def test_a_rate_is_given_only_row_by_row(shop):
    upload(shop.omar, "month,growth target\n2024-01,12%\n2024-02,8%\n")
    assert [float(row[1]) for row in figures(shop.omar, "growth target by month")] == [0.12, 0.08]
    assert "cannot be added up" in ask(shop.omar, "growth target by year")["text"]


def test_each_metric_finds_its_own_target(shop):
    upload(shop.omar, "month,revenue target,order count target\n2024-02,130,3\n")
    assert figures(shop.omar, "revenue vs target") == [[120, 130]]
    assert figures(shop.omar, "order count vs target") == [[2, 3]]
    assert ask(shop.omar, "basket vs target")["results"] == []


def test_members_that_have_keys_are_matched_by_name(shop):
    upload(shop.omar, "customer,target\nada,200\n김하늘,60\n")
    assert figures(shop.omar, "revenue vs target by customer")[1:] == [["Ada", 150, 200], ["김하늘", 70, 60]]


@ENGINES
def test_cell_text_stays_text(shop):
    cells = ["it's", "'); DROP TABLE orders; --", "a\\", "%s :x ? $1 {0}", "/*", "two\nlines"]
    upload(
        shop.omar,
        'no,"say ""x""",day,share\n' + "".join(f'{n},"{c}",,\n' for n, c in enumerate(cells)),
        types='{"day": "day", "share": "number"}',
    )
    rows = run_query(shop.omar, "shop", "SELECT say_x, day, share FROM targets ORDER BY no").rows
    assert rows == [[cell, None, None] for cell in cells] == read(shop.omar, "SELECT say_x, day, share FROM targets")


@ENGINES
def test_only_a_small_sheet_joins_the_source(shop):
    upload(shop.omar, "n,label\n" + "".join(f"{n},x\n" for n in range(2000)))
    assert run_query(shop.omar, "shop", "SELECT count(*) FROM targets JOIN orders ON n = id").rows == [[4]]
    upload(shop.omar, "n,label\n" + "".join(f"{n},x\n" for n in range(2001)))
    assert code_of(run_query, shop.omar, "shop", "SELECT * FROM targets") == "unknown_table"
    assert read(shop.omar, "SELECT count(*) FROM targets") == [[2001]]


def test_it_is_private_until_its_sharing_is_approved(shop):
    pk = upload(shop.omar)
    stored = query(shop.omar, metric=["revenue", "target"], grain="month")["query"]
    upload(shop.mina, "month,target\n2024-01,1\n", name="mine")
    assert code_of(run_query, shop.mina, "shop", JOINED) == "unknown_table"
    assert query(shop.mina, **stored)["code"] == "unknown_metric"  # and not her own target

    share(shop, pk, "mina", "reader")
    assert query(shop.mina, **stored)["rows"][2] == ["2024-03-01", None, 800]
    assert list(access_of(shop.reader).sources) == ["@marts"]
    fingerprint = run_query(shop.mina, "shop", JOINED).fingerprint
    marts.unshare(shop.omar, pk)
    assert not access_of(shop.mina).matches(fingerprint)
    assert code_of(run_query, shop.mina, "shop", JOINED) == "unknown_table"


def test_a_shared_board_does_not_share_the_sheet(shop):
    pk, owner = upload(shop.omar), client_of(shop.omar)
    board = f"/api/v1/boards/{owner.post('/api/v1/boards', {'name': 'Review'}, 'json').json()['id']}"
    tile = {"title": "Plan", "query": {"metric": ["revenue", "target"], "grain": "month"}}
    assert owner.post(f"{board}/tiles", tile, "json").status_code == 201
    owner.post(f"{board}/sharing", {"users": ["mina"]}, "json")
    upload(shop.mina, "month,target\n2024-01,1\n", name="mine")
    [refused] = client_of(shop.mina).get(f"{board}/results").json()["tiles"]
    assert (bool(refused["error"]), "target" in str(refused)) == (True, False)
    share(shop, pk, "mina")
    [shown] = client_of(shop.mina).get(f"{board}/results").json()["tiles"]
    assert [row[2] for row in shown["result"]["rows"]] == [620, 130, 800]


def test_personal_cells_are_masked_before_they_leave(shop):
    pk = upload(shop.omar, "who,target\nada@example.com,5\n")
    share(shop, pk, "mina")
    own = run_query(shop.omar, "shop", "SELECT who, target FROM targets")
    assert (own.rows, own.personal) == ([["ada@example.com", 5]], [0])
    assert run_query(shop.mina, "shop", "SELECT who, target FROM targets").rows == [["***", 5]]
    assert "example" not in guard("SELECT * FROM targets", access_of(shop.mina).policy("shop")).query.sql
    assert explain_query(shop.omar, "shop", "SELECT * FROM targets").outline
    assert "example.com" not in "".join(AuditRecord.objects.values_list("details", flat=True))
    assert json.loads(AuditRecord.objects.filter(event="query_run").latest("number").details)["tables"] == ["targets"]


def test_a_sheet_cannot_stand_in_for_a_table_that_a_row_filter_reads(shop):
    shop.mina.user.groups.get().grants.filter(table__name="customers").delete()
    upload(shop.mina, "id,region\n3,north\n", name="customers")
    sql = "SELECT count(*), sum(amount) FROM orders CROSS JOIN customers"
    assert run_query(shop.mina, "shop", sql).rows == [[3, 220]]


def test_uploading_again_replaces_the_rows_and_keeps_corrections_and_readers(shop, store):
    pk = upload(shop.omar, "branch,target\n101,5\n", types='{"branch": "text"}')
    share(shop, pk, "mina")
    assert upload(shop.omar, "branch,target,secret\n102,6.5,x\n") == pk
    assert run_query(shop.mina, "shop", "SELECT * FROM targets").rows == [["102", 6.5]]
    assert read(shop.mina, "SELECT * FROM targets") == [["102", "6.5"]]
    assert Upload.objects.count() == 1
    assert post(shop.mina).json()["code"] == "name_taken"


def test_a_build_that_dies_leaves_the_table_and_loses_no_upload(shop, store, monkeypatch):
    upload(shop.omar, "region,target\nnorth,1\n")
    post(shop.omar, "region,target\nnorth,2\n")
    with monkeypatch.context() as patch:
        patch.setattr(audit, "record", lambda *given, **details: sys.exit())  # the last step before the commits
        with pytest.raises(SystemExit):
            run_jobs()
    sql = "SELECT target FROM targets"
    assert read(shop.omar, sql) == run_query(shop.omar, "shop", sql).rows == [[1]]
    Job.objects.filter(status="running").update(status="queued")  # as when its lease ends
    run_jobs()
    assert read(shop.omar, sql) == run_query(shop.omar, "shop", sql).rows == [[2]]


def test_it_is_rebuilt_after_a_restore_and_goes_with_its_mart(shop):
    pk = upload(shop.omar)
    services.rebuild_all(shop.root)
    run_jobs()
    assert figures(shop.omar, "revenue vs target by month") == BY_MONTH
    assert code_of(marts.create_mart, shop.omar, "copy", "shop", JOINED) == "mart_on_mart"
    assert code_of(marts.change_mart, shop.omar, pk, sql="SELECT * FROM orders") == "invalid"
    marts.delete_mart(shop.omar, pk)
    assert not Upload.objects.exists()
    assert ask(shop.omar, "revenue vs target by month")["results"] == []


def test_a_preview_stores_nothing_and_a_problem_stops_the_save(shop):
    text = TARGETS + "Apr 2024,North,TBD\n"
    preview = post(shop.omar, text, "uploads/preview").json()
    assert preview["columns"][0] == {"name": "month", "type": "month"}
    assert preview["problems"][0].startswith("Row 6, target:")
    assert post(shop.omar, text).json()["code"] == "unreadable_cell"
    assert [post(shop.omar, **bad).status_code for bad in ({"types": "[1]"}, {"level": 3})] == [400, 400]
    assert post(shop.reader).status_code == 400
    assert not Mart.objects.exists()


def test_the_rest_of_steward_takes_it_for_a_table(shop, client):
    pk = upload(shop.omar)
    client_of(shop.omar).post("/api/v1/saved-queries", {"name": "Joined", "source": "shop", "sql": JOINED}, "json")
    assert [edge.end.name for edge in lineage.lineage_of(shop.omar, "@marts", "targets").downstream] == [
        "Joined",
        "target",
    ]
    assert command(shop.omar, "run_select_query", sql="SELECT count(*) FROM targets")["results"][0]["rows"] == [[4]]
    assert command(shop.omar, "get_columns", table="targets")["results"][0]["rows"][0][0] == "month"
    client.force_login(shop.omar.user)
    for path in (
        f"/marts/{pk}",
        "/catalog",
        "/catalog?table=targets",
        "/catalog?q=target",
        "/lineage?source=shop",
        "/explore",
    ):
        assert client.get(path, follow=True).status_code == 200, path
