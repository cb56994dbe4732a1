"""Import and export through the admin site, as a steward of the shop."""

import io
import json

import pytest
from django.contrib.messages import get_messages
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl import load_workbook

from catalog import snapshot
from catalog.fields import Level
from catalog.models import AnalyticPath, Column, Dimension, Metric, Source, Term
from fewshot.models import Example
from governance.models import ApprovalRequest, AuditRecord
from portal.admin.base import admin_url
from tests.catalog.engines import databases
from tests.portal.admin.world import build_world, column, table


@pytest.fixture
def world(db, tmp_path, client):
    world = build_world(tmp_path)
    client.force_login(world.steward.user)
    return world


def preview(client, model, data):
    file = SimpleUploadedFile("upload", data.encode() if isinstance(data, str) else data)
    return client.post(admin_url(model, "import"), {"file": file, "encoding": "utf-8"}).context


def confirm(client, model, page):
    return client.post(admin_url(model, "import"), {"previewed": page["previewed"]})


def verdicts(page):
    return {outcome.row.number: " ".join(outcome.errors) or outcome.verdict for outcome, _badge in page["rows"]}


def test_a_preview_saves_nothing_and_a_second_import_changes_nothing(world, client):
    Term.objects.create(name="AU", definition="Old", synonyms=["DAU"], level=Level.PUBLIC)
    Term.objects.create(name="Same", definition="As ever")
    text = 'name,definition,source,level\nau,Active users,,\nSame,As ever,,Internal\n매출,"In, net",SHOP,\n'
    recorded = AuditRecord.objects.count()
    page = preview(client, Term, text)
    assert verdicts(page) == {2: "changed", 3: "unchanged", 4: "new"}
    assert page["rows"][0][0].changes == [("definition", "Old", "Active users")]
    assert (Term.objects.count(), AuditRecord.objects.count()) == (2, recorded)

    confirm(client, Term, page)
    assert list(Term.objects.exclude(name="Same").values_list("name", "definition", "synonyms", "source", "level")) == [
        ("AU", "Active users", ["DAU"], None, Level.PUBLIC),
        ("매출", "In, net", [], world.shop.pk, Level.INTERNAL),
    ]
    assert list(AuditRecord.objects.values_list("event", "actor")[:3]) == [
        (event, "steward") for event in ("sheet_imported", "object_created", "object_changed")
    ]
    assert set(verdicts(preview(client, Term, text)).values()) == {"unchanged"}


def test_each_wrong_row_is_named_and_nothing_can_be_imported(world, client):
    lines = [
        "good,<b>d</b>,,,",
        "a,,,,",
        "b,d,payroll,,",
        "c,d,shop,nowhere,",
        "d,d,,,restricted",
        "GOOD,d,,,",
        "e,d,,,top",
    ]
    page = preview(client, Term, "\n".join(["name,definition,source,tables,level", *lines]))
    assert verdicts(page) == {
        2: "new",
        3: "definition: This field cannot be blank.",
        4: "source: payroll was not found. Check the spelling.",
        5: "tables: No table named nowhere is available to you.",
        6: "level: This level is above your clearance. Choose a lower one.",
        7: "Row 2 is about the same thing. Keep one.",
        8: "level: Use one of: public, internal, confidential, restricted.",
    }
    assert (page["previewed"], Term.objects.count()) == ("", 0)


def test_an_edit_made_since_the_preview_is_shown_before_it_is_overwritten(world, client):
    Term.objects.create(name="AU", definition="Old")
    page = preview(client, Term, "name,definition\nnew,d\nAU,Mine\n")
    Term.objects.update(definition="Theirs")
    again = confirm(client, Term, page).context
    assert again["rows"][1][0].changes == [("definition", "Theirs", "Mine")]
    assert list(Term.objects.values_list("definition", flat=True)) == ["Theirs"]


@pytest.mark.parametrize(
    ("limit", "value", "message"), [("MAX_CHANGES", 1, "before row 3"), ("MAX_SECONDS", -1, "took too long")]
)
def test_an_import_past_a_limit_is_refused_whole(world, client, monkeypatch, limit, value, message):
    page = preview(client, Term, "name,definition\na,d\nb,d\n")
    monkeypatch.setattr(f"portal.transfer.sheets.importing.{limit}", value)
    assert message in str(*get_messages(confirm(client, Term, page).wsgi_request))
    assert not Term.objects.exists()


AWKWARD = ["=SUM(A1)", "'=1", "007", "1-2", "TRUE", "a, b", '"quoted"', "-", "_x0041_", "bell\x07", "#N/A"]


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_an_export_reads_back_unchanged_and_restores_what_was_deleted(world, client, extension):
    for text in AWKWARD:
        Term.objects.create(name=text, synonyms=[text], definition=f"{text}\n둘째 줄", source=world.shop)
    stored = list(Term.objects.values_list("name", "synonyms", "definition", "source", "owner"))
    data = client.get(admin_url(Term, extension)).content
    assert list(verdicts(preview(client, Term, data)).values()) == ["unchanged"] * len(AWKWARD)
    Term.objects.all().delete()
    confirm(client, Term, preview(client, Term, data))
    assert list(Term.objects.values_list("name", "synonyms", "definition", "source", "owner")) == stored


def test_an_export_is_text_holds_only_what_the_steward_sees_and_is_audited(world, client):
    Term.objects.create(name="=open", definition="d")
    Term.objects.create(name="above", definition="d", level=Level.RESTRICTED)
    Term.objects.create(name="foreign", definition="d", source=world.payroll)
    sheet = load_workbook(io.BytesIO(client.get(admin_url(Term, "xlsx")).content)).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [("name", "s"), ("=open", "s")]
    assert sheet.column_dimensions["B"].number_format == "@"
    record = AuditRecord.objects.first()
    assert (record.event, record.actor, json.loads(record.details)["rows"]) == ("sheet_exported", "steward", 1)
    assert b"payroll" not in client.get(admin_url(Column, "csv")).content
    assert client.get(admin_url(Column, "csv", q="amount")).content.decode("utf-8-sig").splitlines()[1:] == [
        "shop,orders,amount,INTEGER,,"
    ]
    client.force_login(world.user.user)
    assert [client.get(admin_url(Term, view)).status_code for view in ("csv", "import")] == [302, 302]


def test_columns_are_described_but_never_made_and_only_in_ones_own_sources(world, client):
    text = "테이블,컬럼,설명\nmain.ORDERS,Amount,금액\n"
    wrong = verdicts(preview(client, Column, text + "orders,nothing,x\npayroll_staff,payroll_id,x\n"))
    assert wrong[3] == wrong[4] == "It is not in any source that you steward. Check the spelling."
    confirm(client, Column, preview(client, Column, text))
    assert column("orders", "amount").description == "금액"


def test_imported_examples_wait_for_review_whatever_the_file_says(world, client):
    approved = Example.objects.create(
        source=world.shop, question="Old?", sql="SELECT amount FROM orders", state="approved"
    )
    Example.objects.create(source=world.shop, question="Kept?", sql="SELECT amount FROM orders", state="approved")
    text = "question,source,sql,state\nOld?,shop,SELECT day FROM orders,approved\n"
    text += "Kept?,shop,SELECT amount FROM orders,draft\n"
    text += "New?,shop,SELECT id FROM orders,approved\n"
    found = verdicts(preview(client, Example, text + "Bad?,shop,DELETE FROM orders,\n"))
    assert found.pop(5).startswith("sql: ")
    assert found == {2: "changed", 3: "unchanged", 4: "new"}
    confirm(client, Example, preview(client, Example, text))
    assert dict(Example.objects.values_list("question", "state")) == {
        "Old?": "draft",
        "Kept?": "approved",
        "New?": "draft",
    }
    assert set(ApprovalRequest.objects.values_list("subject", "status")) == {
        (str(approved), "pending"),
        ("New?", "pending"),
    }
    assert set(verdicts(preview(client, Example, text)).values()) == {"unchanged"}


def test_paths_are_imported_with_one_default(world, client):
    client.force_login(world.admin.user)
    AnalyticPath.objects.create(name="Buyers", table=table("customers"), is_default=True)
    text = "name,aliases,source,table,default\n손익,P&L,shop,orders,TRUE\nBuyers,VIP,shop,customers,"
    assert verdicts(preview(client, AnalyticPath, text + "yes\nLost,,shop,,")) == {
        2: "new",
        3: "Row 2 is the default already. Keep one.",
        4: "This row is new, so it needs: table.",
    }
    confirm(client, AnalyticPath, preview(client, AnalyticPath, text))
    assert list(AnalyticPath.objects.values_list("name", "aliases", "table__name", "is_default")) == [
        ("Buyers", ["VIP"], "customers", False),
        ("손익", ["P&L"], "orders", True),
    ]
    exported = client.get(admin_url(AnalyticPath, "csv")).content
    assert set(verdicts(preview(client, AnalyticPath, exported)).values()) == {"unchanged"}


def test_a_terms_links_are_checked_without_reading_the_other_tables(shop):
    described = snapshot.describe_named(Source.objects.get(), "main.ORDERS.amount")
    assert [table.name for table in described.tables.values()] == ["orders"]


def test_metrics_are_added_and_changed_and_an_export_restores_them(world, client):
    databases.change(world.shop.url, "UPDATE customers SET note = '20240131'")
    text = "지표,source,table,aggregate,date column,date_table,date_format\n"
    text += "Revenue,shop,orders,MAX(amount),DAY,,\nbuyers,shop,orders,COUNT(*),note,customers,YYYYMMDD\n"
    page = preview(client, Metric, text)
    assert verdicts(page) == {2: "changed", 3: "new"}
    confirm(client, Metric, page)
    metrics = Metric.objects.filter(table__source=world.shop)
    expected = [
        ("buyers", "COUNT(*)", column("customers", "note").pk, "yyyymmdd"),
        ("revenue", "MAX(amount)", column("orders", "day").pk, ""),
    ]
    assert list(metrics.values_list("name", "aggregate", "date_column", "date_format")) == expected

    exported = client.get(admin_url(Metric, "xlsx")).content
    assert list(verdicts(preview(client, Metric, exported)).values()) == ["unchanged"] * 2
    metrics.delete()
    confirm(client, Metric, preview(client, Metric, exported))
    assert list(metrics.values_list("name", "aggregate", "date_column", "date_format")) == expected


def test_each_wrong_metric_is_named_once(world, client):
    lines = [
        "a,shop,ordrs,SUM(amount),day",
        "b,payroll,payroll_staff,COUNT(*),",
        "c,shop,orders,,",
        "revenue,shop,,SUM(amount),",
        "e,shop,orders,SUM(nothing),",
    ]
    found = verdicts(preview(client, Metric, "\n".join(["name,source,table,aggregate,date_column", *lines])))
    assert found.pop(6).startswith("aggregate: ")
    assert found == {
        2: "table: ordrs was not found. Did you mean orders?",
        3: "source: payroll was not found. Check the spelling.",
        4: "aggregate: Give an aggregate, such as SUM(amount), or write a formula.",
        5: "table: Choose a table or an entity kind, or write a formula.",
    }


def test_an_import_does_not_restore_a_suspended_metric(world, client):
    Metric.objects.update(state="suspended")
    confirm(client, Metric, preview(client, Metric, "name,description,state\nrevenue,In won,in_use\n"))
    assert Metric.objects.values_list("description", "state").get(name="revenue") == ("In won", "suspended")


def test_a_dimension_moves_with_its_table_cell_and_keeps_its_value_names(world, client):
    confirm(client, Dimension, preview(client, Dimension, "name,column,key_column\nregion,ID,id\n"))
    confirm(client, Dimension, preview(client, Dimension, "name,table\nregion,orders\n"))
    moved = Dimension.objects.get(name="region")
    assert moved.column == moved.key_column == column("orders", "id")
    assert list(moved.values.values_list("value", "names")) == [("north", ["북부"])]
    exported = client.get(admin_url(Dimension, "csv")).content.decode("utf-8-sig")
    assert exported.splitlines() == [
        "name,synonyms,source,table,column,expression,key_column,via,exact,grain,description",
        "region,,shop,orders,id,,id,,no,,",
    ]


def test_formulas_and_formats_are_imported_in_any_order(world, client):
    header = "name,source,table,aggregate,formula,format,decimals\n"
    page = preview(client, Metric, f"{header}a,shop,,,b / 2,,\nb,shop,,,nope,,\n")
    assert verdicts(page)[3].startswith("formula: nope does not name")
    text = (
        f"{header}basket,shop,,,revenue / orders.n,Percent,0\nn,shop,orders,COUNT(*),,,\nn,shop,customers,COUNT(*),,,\n"
    )
    confirm(client, Metric, preview(client, Metric, text))
    assert Metric.objects.values_list("format_style", "decimals").get(name="basket") == ("percent", 0)
    exported = client.get(admin_url(Metric, "xlsx")).content
    assert list(verdicts(preview(client, Metric, exported)).values()) == ["unchanged"] * 4
