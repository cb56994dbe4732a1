"""Exports, long queries and the stream under them, through REST where there is a call."""

import csv
import io
import sqlite3
from datetime import datetime

import openpyxl
import pytest
from asgiref.sync import async_to_sync
from openpyxl.utils.escape import unescape

from catalog.engines import ResultColumn
from catalog.errors import Invalid, NotFound, Refused
from catalog.sql.types import Kind
from governance import gateway
from governance.models import AuditRecord, Grant
from governance.workbench import exports, jobs, xlsx
from governance.workbench.models.jobs import Export, ExportChunk
from tests.support.asking import client_of
from tests.support.jobs import run_jobs
from tests.support.shop import ENDLESS

ORDERS = "SELECT id FROM orders ORDER BY id"


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("catalog.engines.base.BATCH_ROWS", 1)
    monkeypatch.setattr("governance.workbench.exports.CHUNK_BYTES", 5)
    monkeypatch.setattr("governance.workbench.jobs.PROGRESS_INTERVAL", 0)


def finished(client, sql, path="/api/v1/exports", **body):
    started = client.post(path, {"source": "shop", "sql": sql, **body}, format="json")
    assert (started.status_code, started.json()["job"]["status"]) == (202, "queued")
    run_jobs()
    return client.get(f"{path}/{started.json()['id']}").json()


@async_to_sync
async def content(response):
    return b"".join([part async for part in response.streaming_content])


def revoke():
    Grant.objects.filter(group__name="north", table__name="orders").update(rows="id = 1")


def sheet_of(data):
    return openpyxl.load_workbook(io.BytesIO(data)).active


def test_an_export_holds_all_that_its_owner_may_see_and_its_download_is_on_record(shop, settings):
    settings.STEWARD_MAX_ROWS = 1
    client = client_of(shop.mina)
    export = finished(client, "SELECT *, '=1+1' AS \"@sum\", 9007199254740993 AS big FROM customers")
    response = client.get(export["download"], HTTP_ACCEPT="text/csv")
    data = content(response)
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig")))) == [
        ["id", "name", "region", "email", "'@sum", "big"],
        ["1", "Ada", "north", "***", "'=1+1", "9007199254740993"],
        ["2", "김하늘", "north", "***", "'=1+1", "9007199254740993"],
    ]
    assert (response.is_async, int(response["Content-Length"]), export["job"]["done"]) == (True, len(data), 2)
    assert "only some rows" in export["caveats"][0]
    events = list(AuditRecord.objects.order_by("number").values_list("event", flat=True))
    assert events[-3:] == ["export_requested", "query_run", "result_exported"]


def test_an_export_takes_the_name_that_it_is_given(shop):
    client = client_of(shop.mina)
    response = client.get(finished(client, "SELECT id FROM customers", name="고객")["download"])
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''%EA%B3%A0%EA%B0%9D.csv"
    broken = {"source": "shop", "sql": "SELECT 1", "name": "a\nb"}
    assert client.post("/api/v1/exports", broken, format="json").status_code == 400


def test_an_export_is_its_owners_alone_to_list_download_and_delete(shop, monkeypatch):
    monkeypatch.setattr("governance.workbench.exports.CHUNK_BYTES", 1000)
    mine, admin = client_of(shop.mina), client_of(shop.root)
    export = finished(mine, ORDERS, format="xlsx")
    path = f"/api/v1/exports/{export['id']}"
    assert list(sheet_of(content(mine.get(export["download"]))).values) == [("id",), (1,), (2,), (3,)]
    assert [each.status_code for each in (admin.get(path), admin.get(export["download"]), admin.delete(path))] == [
        404
    ] * 3
    assert [client.get("/api/v1/exports").json()["results"] for client in (mine, admin)] == [[export], []]
    assert (mine.delete(path).status_code, ExportChunk.objects.count()) == (204, 0)


def test_a_change_of_access_withholds_what_was_kept_even_in_mid_download(shop, settings):
    settings.STEWARD_MAX_ROWS = 2
    client = client_of(shop.mina)
    export, long_query = finished(client, ORDERS), finished(client, ORDERS, "/api/v1/long-queries")
    assert long_query["result"] == client.post("/api/v1/query", {"source": "shop", "sql": ORDERS}, format="json").json()
    _export, parts = exports.download(shop.mina, export["id"])
    next(parts)
    revoke()
    with pytest.raises(Refused):
        next(parts)
    assert client.get(export["download"]).json()["code"] == "result_withheld"
    shown = client.get(f"/api/v1/exports/{export['id']}").json()
    assert (shown["withheld"], shown["download"], shown["caveats"]) == (True, None, [])
    assert client.get(f"/api/v1/long-queries/{long_query['id']}").json()["result"] is None


def test_an_export_past_a_limit_fails_and_keeps_nothing(shop, settings, monkeypatch):
    client = client_of(shop.omar)
    settings.STEWARD_EXPORT_ROWS = 3
    export = finished(client, ORDERS)
    assert (export["job"]["error_code"], export["download"]) == ("too_many_rows", None)
    assert client.get(f"/api/v1/exports/{export['id']}/download").status_code == 409
    monkeypatch.setattr("governance.workbench.exports.MAX_STORED_BYTES", 20)
    assert finished(client, f"{ORDERS} LIMIT 3")["job"]["error_code"] == "export_space_full"
    assert not ExportChunk.objects.exists()


def test_a_cancelled_export_keeps_nothing_and_a_repeated_one_starts_afresh(shop, monkeypatch):
    export = exports.start_export(shop.omar, "shop", ORDERS, "csv")
    export.chunks.create(attempt=0, start=0, data=b"left by a worker that died")
    run_jobs()
    _export, parts = exports.download(shop.omar, export.pk)
    assert next(parts) == b"\xef\xbb\xbfid"
    exports.delete(shop.omar, exports.EXPORT, export.pk)
    with pytest.raises(NotFound):
        next(parts)

    export, progress = exports.start_export(shop.omar, "shop", ORDERS, "csv"), jobs.Work.progress

    def cancelling(work, done):
        progress(work, done)
        if done == 2:
            jobs.cancel(shop.omar, export.job_id)

    monkeypatch.setattr(jobs.Work, "progress", cancelling)
    assert ([job.status for job in run_jobs()], ExportChunk.objects.count()) == (["cancelled"], 0)


def test_bad_sql_and_a_third_job_are_refused_at_once(shop):
    def start(actor, sql):
        return (
            client_of(actor).post("/api/v1/exports", {"source": "shop", "sql": sql}, format="json").json().get("code")
        )

    assert start(shop.mina, "SELECT * FROM marker_payroll") == "unknown_table"
    assert [start(actor, ORDERS) for actor in [*[shop.mina] * 3, shop.omar]] == [None, None, "too_many_jobs", None]


def test_long_queries_have_the_jobs_time_limit_and_only_the_latest_are_kept(shop, settings, monkeypatch):
    monkeypatch.setattr("governance.workbench.exports.LONG_QUERIES_KEPT", 1)
    client = client_of(shop.omar)
    settings.STEWARD_QUERY_TIMEOUT = 0
    assert finished(client, "SELECT 1", "/api/v1/long-queries")["result"]["rows"] == [[1]]
    settings.STEWARD_JOB_TIMEOUT = 0.01
    assert "0.01 seconds" in finished(client, ENDLESS, "/api/v1/long-queries")["job"]["error"]
    assert Export.objects.get().sql == ENDLESS


def test_a_revocation_ends_a_stream_and_its_time_is_reported(shop):
    times = []

    def note(actor, seconds, **signal):
        times.append((actor, seconds > 0))

    gateway.query_finished.connect(note)
    with gateway.stream_query(shop.mina, "shop", ORDERS, max_rows=9) as stream:
        batches = stream.batches()
        assert next(batches) == [[1]]
        revoke()
        with pytest.raises(Refused, match="access changed"):
            next(batches)
    assert (times, AuditRecord.objects.order_by("number").last().event) == ([(shop.mina, True)], "query_failed")
    with (
        pytest.raises(sqlite3.Error, match="reader's own"),
        gateway.stream_query(shop.omar, "shop", ORDERS, max_rows=9),
    ):
        raise sqlite3.OperationalError("the reader's own")


def test_xlsx_holds_each_value_exactly_and_never_as_a_formula():
    cases = [
        (Kind.TEXT, "=1+1", "=1+1"),
        (Kind.TEXT, "007", "007"),
        (Kind.TEXT, " <b>&한글\x07\r\n_x0041_ ", " <b>&한글\x07\r\n_x0041_ "),
        (Kind.INTEGER, -999_999_999_999_999, -999_999_999_999_999),
        (Kind.INTEGER, 9007199254740993, "9007199254740993"),
        (Kind.DECIMAL, "-1234.500000000000000000", -1234.5),
        (Kind.DECIMAL, "1234567890123.456", "1234567890123.456"),
        (Kind.DECIMAL, "NaN", "NaN"),
        (Kind.FLOAT, 0.1 + 0.2, 0.30000000000000004),
        (Kind.BOOLEAN, True, True),
        (Kind.DATE, "2024-02-29", datetime.fromisoformat("2024-02-29")),
        (Kind.DATE, "1900-01-01", "1900-01-01"),
        (Kind.TIMESTAMP, "2024-02-29T09:05:00.250000", datetime.fromisoformat("2024-02-29T09:05:00.25")),
        (Kind.TIMESTAMP, "2024-02-29T09:05:00.000001", "2024-02-29T09:05:00.000001"),
        (Kind.TIMESTAMP, "2024-02-29T09:05:00+09:00", "2024-02-29T09:05:00+09:00"),
        (Kind.TEXT, None, None),
        (Kind.JSON, {"a": [1]}, '{"a": [1]}'),
    ]
    kinds, values, expected = zip(*cases, strict=True)
    sheet = sheet_of(b"".join(xlsx.xlsx_parts([ResultColumn("=a", kind) for kind in kinds], [[values]])))
    assert tuple(unescape(each.value) if each.data_type == "s" else each.value for each in sheet[2]) == expected
    assert "f" not in {each.data_type for row in sheet for each in row}


def test_xlsx_shows_every_digit_of_an_exact_number():
    cases = {
        123_456_789_012: "0",
        "-123456789.10": "0.00",
        "1234.500000000000000000": "0.0",
        "0.00000000000000000012": "General",
        123_456_789_012.5: "0",
        0.25: "General",
    }
    sheet = sheet_of(b"".join(xlsx.xlsx_parts([ResultColumn("a", Kind.DECIMAL)], [[[value] for value in cases]])))
    assert [each.number_format for each in sheet["A"][1:]] == list(cases.values())


@pytest.mark.parametrize(("rows", "said"), [([["a"]] * 3, "2 rows"), ([["a"], ["😀" * 16_384]], "Cell A3")])
def test_what_xlsx_cannot_hold_is_refused(monkeypatch, rows, said):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 2)
    with pytest.raises(Invalid, match=said):
        list(xlsx.xlsx_parts([ResultColumn("a", Kind.TEXT)], [rows]))
