import io
import json

import openpyxl
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agent.models import ModelUse
from agent.turns import events
from catalog.fields import Level
from catalog.models import Revision, Source, Table
from governance import approvals, audit, compliance
from governance.actors import Actor
from governance.approvals.access_requests import request_access
from governance.compliance.periods import Period
from governance.gateway import run_query
from governance.models import AuditRecord, Role, User
from governance.workbench import marts
from tests.governance.compliance.conftest import browser_of, records
from tests.support.asking import ask, client_of, command, tool_outputs
from tests.support.jobs import run_jobs
from tests.support.model_server import call


def rows(actor, section, *names):
    return [
        tuple(getattr(row, name) for name in names) for row in compliance.view_report(actor, Period.of()).rows(section)
    ]


def test_who_can_see_follows_effective_access_in_the_readers_own_sources(shop):
    shown = ("table", "column", "user", "sees", "all_rows")
    own = [("customers", "email", "mina", "full", False), ("customers", "email", "omar", "clear", True)]
    assert rows(shop.sue, "access", *shown) == own
    assert rows(shop.root, "access", *shown) == [("marker_staff", "mail", "omar", "clear", True), *own]
    User.objects.filter(username="omar").update(is_active=False)
    User.objects.filter(username="mina").update(clearance=Level.PUBLIC)
    assert rows(shop.root, "access", *shown) == []


def test_who_did_counts_only_reads_in_the_clear(shop):
    for sql in ("SELECT * FROM customers", """SELECT '"personal": {}' FROM customers WHERE email > ''"""):
        run_query(shop.omar, "shop", sql)
        run_query(shop.mina, "shop", sql)
    run_query(shop.omar, "shop", "SELECT region FROM customers")
    run_query(shop.omar, "hr", "SELECT mail FROM marker_staff")
    older = {"source": "shop", "source_id": Source.objects.get(name="shop").pk, "tables": ["customers", "orders"]}
    audit.record(shop.mina, audit.Event.QUERY_RUN, **older)
    assert rows(shop.sue, "reads", "table", "column", "user", "certain", "queries") == [
        ("customers", "", "mina", False, 1),
        ("customers", "email", "omar", True, 2),
    ]
    sue = client_of(shop.sue)
    assert sue.get("/api/v1/compliance/reads?until=2024-01-01").json()["count"] == 0
    assert sue.get("/api/v1/compliance/reads?search=OMAR").json()["count"] == 1
    assert sue.get("/api/v1/compliance/reads?source=hr").status_code == 404
    assert client_of(shop.omar).get("/api/v1/compliance/reads").status_code == 403


def test_the_report_is_exported_and_viewed_on_record(shop):
    Table.objects.get(name="orders").columns.filter(name="amount").update(sampling="due")
    assert rows(shop.sue, "unreviewed", "column", "reason") == [("email", "flagged"), ("amount", "due")]
    book = openpyxl.load_workbook(io.BytesIO(browser_of(shop.sue).get("/admin/compliance/?export=xlsx").content))
    assert {sheet.title: sheet.max_row for sheet in book} == {"access": 3, "reads": 1, "unreviewed": 3}
    trail = AuditRecord.objects.filter(actor="sue", event__startswith="report").values_list("event", flat=True)
    assert list(trail) == ["report_exported", "report_viewed"]


def test_a_user_learns_of_their_own_access_only(shop):
    turn = command(shop.mina, "get_access_policies")
    assert records(turn)[0] == {
        "source": "shop",
        "table": "customers",
        "columns": 4,
        "masked": "email",
        "rows_filtered": True,
    }
    assert records(command(shop.mina, "get_pii_columns")) == [
        {"source": "shop", "table": "customers", "column": "email", "you_see": "masked"}
    ]
    assert command(shop.sue, "get_access_policies", user="mina")["error"]["code"] == "forbidden"
    assert command(shop.root, "get_access_policies", user="mina", source="shoq")["error"]["code"] == "unknown_source"
    assert "'north'" in records(command(shop.root, "get_access_policies", user="mina"))[0]["row_filter"]

    request_access(shop.mina, "shop", "marker_payroll", "For the audit", None)
    assert [len(records(command(each, "list_approvals"))) for each in (shop.mina, shop.omar, shop.root)] == [1, 0, 1]


def test_a_model_gets_no_literal_or_attribute_and_nothing_above_its_ceiling(shop, model):
    shop.root.user.groups.set(shop.omar.user.groups.all())
    run_query(shop.omar, "shop", "SELECT id FROM customers WHERE name = '김하늘'")
    run_query(shop.omar, "hr", "SELECT mail FROM marker_staff")
    Table.objects.filter(name="marker_staff").update(level=Level.CONFIDENTIAL)
    Revision.bump()
    model.script(
        call("search_audit_log", event="query_run", search="customers"),
        call("get_access_policies", user="mina"),
        call("search_audit_log", event="query_run"),
        call("get_pii_columns"),
        call("get_compliance_report", section="reads"),
        "See the tables.",
    )
    turn = ask(shop.root, "Who ran what, and who may?")
    told, seen = "".join(tool_outputs(model.requests[-1])), json.dumps(turn["results"], ensure_ascii=False)
    assert "omar" in told
    for secret in ("김하늘", "'north'", "marker_staff"):
        assert (secret in told, secret in seen) == (False, True)


def test_what_a_steward_read_is_withheld_once_they_are_none(shop):
    turn = command(shop.sue, "get_pii_columns")
    assert [(row["column"], row["state"]) for row in records(turn)] == [("email", "flagged")]
    User.objects.filter(username="sue").update(role=Role.USER)
    shown = events.show_turn(shop.sue, turn["turn_id"])
    assert (shown["withheld"], shown["results"]) == (True, [])


def test_the_pages_take_no_more_queries_for_more_people_and_records(shop):
    root = browser_of(shop.root)
    paths = ["/admin/", "/admin/cost/?by=user", *(f"/admin/compliance/?section={s}" for s in compliance.SECTIONS)]

    def grow(number):
        user = User.objects.create(username=f"user{number}")
        user.groups.add(Group.objects.get(name="everything"))
        ModelUse.objects.create(user=user, model=f"openai:{number}", input_tokens=1, output_tokens=1)
        run_query(Actor(user, shop.omar.entry_point), "shop", "SELECT email FROM customers")

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert {root.get(path).status_code for path in paths} == {200}
        return len(captured)

    grow(0)
    queries()
    before = queries()
    for number in range(1, 4):
        grow(number)
    assert queries() == before
    tiles = {tile.title: tile.figure for tile in browser_of(shop.sue).get("/admin/").context["queues"]}
    assert tiles["Unreviewed personal data"] == 1


def test_a_shared_mart_counts_for_the_steward_of_its_input_while_it_is_open(shop, settings, tmp_path):
    settings.STEWARD_HOME = tmp_path
    mart = marts.create_mart(shop.omar, "contacts", "shop", "SELECT email FROM customers")
    marts.create_mart(shop.omar, "marker_mart", "hr", "SELECT mail FROM marker_staff")
    run_jobs()
    approvals.approve(shop.sue, marts.request_sharing(shop.omar, mart.pk, groups=["north"], reveal=["email"]).pk)
    run_query(shop.mina, "@marts", "SELECT * FROM contacts")
    run_query(shop.omar, "@marts", "SELECT * FROM marker_mart")

    def of_marts(section, *names):
        return [row[1:] for row in rows(shop.sue, section, "source", "table", "user", *names) if row[0] == "@marts"]

    assert of_marts("access", "sees") == [("contacts", "mina", "clear"), ("contacts", "omar", "clear")]
    assert of_marts("reads") == [("contacts", "mina")]
    shop.omar.user.groups.clear()
    assert of_marts("access") == []
