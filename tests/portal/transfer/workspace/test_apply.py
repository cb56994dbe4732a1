import re
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from django.core.management import CommandError

from catalog.errors import StewardError
from catalog.fields import Level
from catalog.models import Column, Dimension, Join, Metric, Source
from governance import gateway
from governance.actors import Actor, EntryPoint
from governance.models import AuditRecord, Grant, User
from portal.transfer.workspace.access import resolve_url
from tests.support.paths import ROOT

MANUAL = (ROOT / "docs/workspace.md").read_text(encoding="utf-8")
EXAMPLE = re.sub(r"postgresql://[^\"]+", "sqlite:///shop.db", re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])


def actor(name):
    return Actor(User.objects.get(username=name), EntryPoint.REST)


def rows(sql, user="mina"):
    return gateway.run_query(actor(user), "shop", sql).rows


def grants(*entries):
    return "grants:\n" + "".join(f"  - {{group: analysts, source: shop, {entry}}}\n" for entry in entries)


def test_the_manuals_example_applies_as_it_reads(apply):
    apply(EXAMPLE)
    assert rows("SELECT * FROM customers") == [[1, "***", "***", "north"]]
    assert rows("SELECT name FROM customers", "joon") == [["Ara"], ["Bom"], ["Cho"]]
    assert [source.name for source in actor("joon").stewarded_sources()] == ["shop"]
    assert Grant.objects.get(table=None).expires_at == datetime(2030, 1, 31, tzinfo=UTC)
    assert Column.objects.get(name="national_id").level == Level.RESTRICTED
    assert Column.objects.get(name="region").description == "Sales region."
    assert str(Join.objects.get(curated=True)) == "shop: orders(customer_id) → Customers(id)"
    metric = Metric.objects.get()
    assert (metric.synonyms, metric.filter, metric.date_column.name) == (
        ["revenue", "매출"],
        "status <> 'void'",
        "ordered_on",
    )
    assert dict(Dimension.objects.get().values.values_list("value", "names")) == {"north": ["북부"], "south": ["남부"]}


@pytest.mark.parametrize("again", [EXAMPLE, EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig")], ids=["same", "windows"])
def test_a_second_run_changes_and_audits_nothing_but_the_sync(apply, again):
    apply(EXAMPLE)
    last = AuditRecord.objects.latest("number").number
    assert "0 created, 0 changed, 0 removed" in apply(again)
    events = {record.event for record in AuditRecord.objects.filter(number__gt=last)}
    assert events == {"source_synced", "definitions_checked"}


def test_a_fault_in_the_last_entry_leaves_nothing_behind(apply):
    with pytest.raises(CommandError, match=r"grants\[2\]\.table"):
        apply(EXAMPLE.replace('table: "*"', "table: nothing"))
    assert not any(model.objects.exists() for model in (Source, User, Grant, Metric))
    assert {record.event for record in AuditRecord.objects.all()} == {"source_sampled", "definitions_checked"}


def test_the_printed_link_opens_the_set_password_page(apply, client, settings):
    settings.STEWARD_URL = "https://steward.example.com"
    User.objects.create_user("old", password="already has one")
    output = apply("users: [{name: old}, {name: new}, {name: gone, active: false}]")
    (path,) = re.findall(r"https://steward\.example\.com(\S+)", output)
    assert client.get(path, follow=True).context["form"].user.username == "new"


@pytest.mark.usefixtures("shop")
class TestEditing:
    @pytest.mark.parametrize("loose", ["table: customers", 'table: "*"', "table: CUSTOMERS, hide: [name]"])
    def test_a_tightened_grant_replaces_the_looser_one(self, apply, loose):
        apply(grants(loose))
        apply(grants('table: main.customers, hide: [EMAIL, national_id], rows: "region = :region"'))
        assert rows("SELECT * FROM customers") == [[1, "***", "north"]]
        with pytest.raises(StewardError):
            rows("SELECT * FROM products")

    def test_grants_in_one_file_add_up_until_one_is_dropped(self, apply):
        first, second = "table: customers, rows: id = 1", "table: customers, rows: id = 2"
        apply(grants(first, second, second))
        assert rows("SELECT id FROM customers ORDER BY id") == [[1], [2]]
        assert "0 created, 0 changed, 1 removed" in apply(grants(first))
        assert rows("SELECT id FROM customers") == [[1]]

    def test_grants_on_other_tables_stay_and_are_listed(self, apply):
        apply(grants("table: products") + "  - {user: mina, source: shop, table: orders}")
        output = apply(grants("table: orders"))
        assert re.findall(r"still holds: (.*?)\. ", output) == ["analysts → shop: products"]
        assert Grant.objects.count() == 3

    def test_a_past_expiry_ends_a_grant(self, apply):
        apply(grants("table: customers"))
        apply(grants("table: customers, expires: 2020-01-01"))
        with pytest.raises(StewardError):
            rows("SELECT id FROM customers")

    def test_given_keys_replace_and_others_stay(self, apply):
        apply("users: [{name: mina, role: steward, active: false}]")
        apply("users: [{name: Mina, groups: [sales], clearance: confidential}]")
        mina = User.objects.get()
        assert [group.name for group in mina.groups.all()] == ["sales"]
        assert (mina.role, mina.is_active, mina.attributes, mina.clearance) == (
            "steward",
            False,
            {"region": "north"},
            2,
        )

    def test_one_file_hands_over_from_the_last_admin(self, apply):
        apply("users: [{name: mina, role: admin}]")
        apply("users: [{name: mina, role: user}, {name: joon, role: admin}]")
        assert User.objects.get(role="admin").username == "joon"

    def test_an_edited_metric_dimension_and_join_replace_the_old_ones(self, apply):
        apply(EXAMPLE)
        apply("""
metrics: [{name: sales, source: shop, table: orders, aggregate: MAX(amount)}]
dimensions: [{name: region, source: shop, table: customers, column: region, values: {NO: 노르웨이, 007: on}}]
joins:
  - {source: shop, table: orders, columns: customer_id, target: products}
  - {source: shop, table: orders, columns: product_id, target: products}
""")
        assert list(Metric.objects.values_list("aggregate", "filter")) == [("MAX(amount)", "")]
        assert dict(Dimension.objects.get().values.values_list("value", "names")) == {"NO": ["노르웨이"], "007": ["on"]}
        assert [(join.target.name, join.curated) for join in Join.objects.all()] == [
            ("products", False),
            ("products", True),
        ]


def test_attributes_stay_as_written(apply):
    apply("""
users:
  - name: 007
    attributes: {region: NO, code: 007, on: on, day: 2026-07-15, at: 12:30, v: 1.10, e: 1e3, quoted: "7",
                 number: 7, ratio: -1.5, flag: true, many: [1, 02, yes], literal: "${HOME}"}
""")
    assert User.objects.get(username="007").attributes == {
        "region": "NO",
        "code": "007",
        "on": "on",
        "day": "2026-07-15",
        "at": "12:30",
        "v": "1.10",
        "e": "1e3",
        "quoted": "7",
        "number": 7,
        "ratio": -1.5,
        "flag": True,
        "many": [1, "02", "yes"],
        "literal": "${HOME}",
    }


FAULTS = [
    (grants("table: customers, hdie: [email]"), "grants[0]: Unknown key hdie. Did you mean hide?"),
    (
        grants("table: orders", "table: customers, hide: [emial]"),
        "grants[1].hide: emial was not found. Did you",
    ),
    (grants("table: customers, hide: [email], hide: []"), "Line 2, column 70: The key hide appears twice"),
    (grants("table: customers, rows: "), "grants[0].rows: This has no value"),
    (grants("table: customers, rows: nothing = 1"), "grants[0].rows: "),
    (grants("table: customers, mask: {email: half}"), "grants[0].mask.email: "),
    (grants("table: customers, mask: {email: full, EMAIL: partial}"), "grants[0].mask: A column is named twice"),
    (grants("table: customers, user: mina"), "grants[0]: Choose either a group or a user"),
    (grants("table: customers, expires: 01/02/2030"), "grants[0].expires: Write a date"),
    (grants('table: "*", hide: [email]'), "grants[0].hide: "),
    (grants('table: "*"', "table: customers, hide: [email]"), "grants[1].table: "),
    (grants("table: *"), 'put quotes around values such as "*"'),
    ("grants: [{group: a, table: b}]", "grants[0].source: This key is required"),
    ("grant: []", "Unknown key grant. Did you mean grants?"),
    ("users: [{name: a}, {name: A}]", "users[1].name: The file defines this twice"),
    ("users: [{name: a, email: nothing}]", "users[0].email: "),
    ("users: [{name: a, clearance: secret}]", "users[0].clearance: Use one of: public, internal"),
    ("users: [{name: a, attributes: {region: }}]", "users[0].attributes.region: Give a value"),
    ("sources: [{name: shop, stewards: [mina]}]", "sources[0].stewards: mina cannot steward a source"),
    ("sources: [{name: new}]", "sources[0].url: A new source needs a URL"),
    ("sources: [{name: new, url: 'sqlite:///missing.db'}]", "sources[0].url: "),
    ("sources: [{name: new, url: '${UNSET_URL}'}]", "sources[0].url: The environment variable UNSET_URL is not set"),
    ("sources: [{name: new, url: 'nodb://a:s3cret@host/db'}]", "sources[0].url: "),
    ("sources: [{name: new, url: nodb://a:b,s3cret@host/db}]", "sources[0]: A value here holds a comma"),
    ("sources: [{name: new, url: 'nodb://a:s3cret@host/db}]", "Line 1"),
    ("sources: ['nodb://a:s3cret@host/db']", "sources[0]: Write this as keys with values"),
    ("metrics: [{name: m, source: shop, table: orders, aggregate: SUM(nothing)}]", "metrics[0].aggregate: "),
    ("joins: [{source: shop, table: orders, columns: [id, status], target: products}]", "joins[0].target_columns: "),
    ("users: [{name: !!int abc}]", "Line 1, column 16"),
    ("", "holds no workspace"),
    ("- " * 2000, "nested too deeply"),
    ("users: [{name: 민아}]".encode("cp949"), "not UTF-8"),
]


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize(("text", "expected"), FAULTS, ids=[expected for text, expected in FAULTS])
def test_a_fault_is_named_with_its_place_and_without_a_password(apply, text, expected):
    with pytest.raises(CommandError) as caught:
        apply(text)
    assert expected in str(caught.value)
    assert "s3cret" not in str(caught.value)
    assert caught.value.returncode == 1


def test_a_password_from_a_variable_may_hold_any_character(monkeypatch):
    monkeypatch.setenv("SECRET", password := "p@ss/w:rd#?%41 &${X}한")
    monkeypatch.setenv("HOST", "db:5433")
    url = urlsplit(resolve_url("postgresql://app:${SECRET}@${HOST}/shop", Path("/")))
    assert (unquote(url.password), url.hostname, url.port, url.path) == (password, "db", 5433, "/shop")


def test_a_relative_path_starts_at_the_files_folder_whatever_its_name(apply, tmp_path):
    folder = tmp_path / "내 자료 #1 100%41?"
    folder.mkdir()
    (tmp_path / "shop.db").rename(folder / "shop.db")
    assert "Tables: 3" in apply(f"sources: [{{name: shop, url: '{resolve_url('sqlite:///shop.db', folder)}'}}]")
