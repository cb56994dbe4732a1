"""A rename, a child or a view must not open what was protected."""

import json
from types import SimpleNamespace

import pytest
from django.urls import reverse

from catalog.errors import Conflict, Invalid, Refused, StewardError
from catalog.fields import Level
from catalog.models import Hold, Source
from governance import curation, gateway
from governance.actors import Actor, EntryPoint
from governance.curation.grants import closed_grants
from governance.models import AuditRecord, Grant, User
from governance.sources.hold_rulings import listed_holds, rule_on_holds
from governance.sources.personal_columns import rule_on
from governance.sources.services import sync_source
from tests.catalog.engines.databases import change, create_for_test
from tests.portal.admin.world import column, table
from tests.support.asking import client_of
from tests.support.snapshots import build_once

SCRIPT = """
CREATE TABLE crew (id INTEGER, who VARCHAR(20), salary INTEGER, bonus INTEGER, region VARCHAR(20), home VARCHAR(20));
INSERT INTO crew VALUES (1, 'SECRET', 7777, 5, 'north', 'south'), (2, 'SECRET', 7777, 6, 'south', 'north');
CREATE TABLE deals (deal INTEGER, terms VARCHAR(20));
INSERT INTO deals VALUES (1, 'SECRET');
CREATE TABLE notes (deal INTEGER, terms VARCHAR(20));
INSERT INTO notes VALUES (1, 'plain');
"""
ENGINES = ["sqlite", "duckdb", "postgresql", "mysql"]
EVERY_ENGINE = pytest.mark.parametrize(
    "engine", ["sqlite", *(pytest.param(engine, marks=pytest.mark.slow) for engine in ENGINES[1:])]
)


class Site(SimpleNamespace):
    def alter(self, *scripts):
        for script in scripts:
            change(self.source.url, script)
            sync_source(self.admin, self.source)

    def raise_level(self, thing):
        thing.level = Level.RESTRICTED
        curation.save(self.admin, thing)

    def protect(self):
        self.raise_level(column("crew", "salary"))
        self.raise_level(table("deals"))
        rule_on(self.admin, [column("crew", "who").pk], personal=True)
        self.grant()

    def grant(self, name=None, **terms):
        return Grant.objects.create(user=self.user.user, source=self.source, table=name and table(name), **terms)

    def read(self, name):
        try:
            return gateway.run_query(self.user, "hr", f"SELECT * FROM {name}").rows
        except StewardError:
            return None

    def leaks(self):
        shown = {each.short_name: str(self.read(each.short_name)) for each in self.source.tables.filter(present=True)}
        return {name: rows for name, rows in shown.items() if "SECRET" in rows or "7777" in rows}

    def waiting(self):
        return {(str(h.held)[4:], str(h.origin)[4:]): h.pk for h in listed_holds(self.admin).filter(ruled=False)}

    def rule(self, *, keep):
        rule_on_holds(self.admin, self.waiting().values(), keep=keep)


@pytest.fixture
def site(request, db, tmp_path):
    params = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    url = create_for_test(request, params.get("engine", "sqlite"), SCRIPT)

    def build():
        users = {role: User.objects.create_user(role, role=role) for role in ("admin", "steward", "user")}
        admin = Actor(users["admin"], EntryPoint.ADMIN)
        sync_source(admin, curation.save(admin, Source(name="hr", url=url), relations={"stewards": [users["steward"]]}))

    build_once(url.replace(str(tmp_path), ""), tmp_path, build)
    people = {user.username: Actor(user, EntryPoint.ADMIN) for user in User.objects.all()}
    return Site(source=Source.objects.get(name="hr"), **people)


def rename(*names, of="crew"):
    pairs = zip(names[::2], names[1::2], strict=True)
    return "".join(f"ALTER TABLE {of} RENAME COLUMN {old} TO {new};" for old, new in pairs)


def swap(one, other):
    return rename(one, "spare", other, one, "spare", other)


SWAP_TABLES = "ALTER TABLE deals RENAME TO t; ALTER TABLE notes RENAME TO deals; ALTER TABLE t RENAME TO notes;"
CHANGES = {
    "tables_swapped": [SWAP_TABLES],
    "swapped_with_an_empty_table": ["DELETE FROM notes", SWAP_TABLES],
    "swapped_and_written_to": [f"{SWAP_TABLES} INSERT INTO notes VALUES (2, 'x'); INSERT INTO deals VALUES (3, 'y')"],
    "rename": [rename("salary", "pay", "who", "label")],
    "rename_twice": [rename("salary", "pay"), rename("pay", "wage")],
    "swap": [swap("salary", "bonus") + swap("who", "home")],
    "hand_on": [rename("bonus", "extra", "salary", "bonus")],
    "rename_and_add_again": [rename("salary", "pay") + "ALTER TABLE crew ADD salary INTEGER"],
    "other_type": ["ALTER TABLE crew ADD pay TEXT; UPDATE crew SET pay = salary; ALTER TABLE crew DROP COLUMN salary"],
    "over_two_syncs": ["ALTER TABLE crew DROP COLUMN salary", "ALTER TABLE crew ADD pay INTEGER DEFAULT 7777"],
    "added_first": [
        "ALTER TABLE crew ADD pay INTEGER",
        "UPDATE crew SET pay = salary; ALTER TABLE crew DROP COLUMN salary",
    ],
    "to_another_table": ["ALTER TABLE notes ADD salary INTEGER DEFAULT 7777; ALTER TABLE crew DROP COLUMN salary"],
    "part_copied": ["CREATE TABLE part AS SELECT id, salary FROM crew"],
    "table": ["ALTER TABLE deals RENAME TO pacts"],
    "table_and_columns": [
        rename("salary", "pay", "who", "label") + rename("deal", "a", "terms", "b", of="deals"),
        "ALTER TABLE crew RENAME TO team; ALTER TABLE deals RENAME TO pacts;" + rename("pay", "wage", of="team"),
    ],
    "table_rebuilt": ["CREATE TABLE pacts AS SELECT terms AS words FROM deals; DROP TABLE deals"],
    "table_over_two_syncs": ["DROP TABLE deals", "CREATE TABLE pacts AS SELECT 1 AS deal, 'SECRET' AS terms"],
    "table_made_anew": ["ALTER TABLE crew RENAME TO was; CREATE TABLE crew AS SELECT * FROM was WHERE id < 0"],
    "views": [
        "CREATE VIEW a AS SELECT id, salary + 0 AS pay, upper(who) AS label FROM crew;"
        "CREATE VIEW b AS SELECT * FROM a;"
        "CREATE VIEW c AS SELECT terms FROM notes UNION ALL SELECT terms FROM deals;"
        "CREATE VIEW d (x, y) AS WITH w AS (SELECT * FROM crew) SELECT id, (SELECT max(who) FROM w) FROM w"
    ],
}
GENERATED = "ALTER TABLE crew ADD pay INTEGER GENERATED ALWAYS AS (salary + 0)"
ONLY = {
    ("postgresql", "generated"): [f"{GENERATED} STORED"],
    ("sqlite", "generated"): [GENERATED],
    ("mysql", "generated"): [GENERATED],
    ("postgresql", "child"): ["CREATE TABLE kid (x INT) INHERITS (deals); INSERT INTO kid VALUES (2, 'SECRET', 1)"],
    ("postgresql", "childs_columns"): ["CREATE TABLE kid (x INT) INHERITS (crew); INSERT INTO kid SELECT * FROM crew"],
    ("postgresql", "parent"): ["ALTER TABLE deals INHERIT notes"],
    ("postgresql", "attached"): [
        "CREATE TABLE whole (deal INT, terms VARCHAR(20)) PARTITION BY LIST (deal)",
        "ALTER TABLE whole ATTACH PARTITION deals DEFAULT",
        "CREATE VIEW part AS SELECT terms FROM deals",
        "ALTER TABLE whole DETACH PARTITION deals; ALTER TABLE deals RENAME TO loose",
    ],
    ("postgresql", "schema"): ["CREATE SCHEMA old; ALTER TABLE deals SET SCHEMA old; ALTER TABLE crew SET SCHEMA old"],
    ("postgresql", "retyped"): [rename("salary", "pay") + "ALTER TABLE crew ALTER pay TYPE text"],
    ("postgresql", "odd_views"): [
        "CREATE MATERIALIZED VIEW m AS SELECT row_to_json(c)::text AS doc FROM crew c;"
        "CREATE VIEW n AS SELECT part FROM crew, unnest(ARRAY[who]) AS part;"
        "CREATE VIEW o AS SELECT x FROM crew c, LATERAL (SELECT c.salary AS x) l;"
        "CREATE VIEW p AS SELECT w FROM crew AS c (i, w)"
    ],
}
CASES = {(engine, name): scripts for engine in ENGINES for name, scripts in CHANGES.items()} | ONLY
QUICK = {("postgresql", "child"), ("duckdb", "tables_swapped"), *(key for key in CASES if key[0] == "sqlite")}


@pytest.mark.parametrize(
    ("engine", "case"), [pytest.param(*key, marks=[] if key in QUICK else pytest.mark.slow) for key in CASES]
)
def test_what_was_protected_stays_so_until_it_is_released(site, engine, case):
    site.protect()
    for script in CASES[engine, case]:
        site.alter(script)
        assert site.leaks() == {}
    site.alter("SELECT 1")
    assert site.leaks() == {}
    while site.waiting():
        site.rule(keep=False)
    site.alter("SELECT 1")
    assert site.leaks()
    assert site.waiting() == {}


@EVERY_ENGINE
def test_changes_that_touch_nothing_protected_hold_nothing(site, engine):
    site.protect()
    site.alter(
        "ALTER TABLE crew ADD extra INTEGER; CREATE TABLE other (x INTEGER, salary INTEGER)",
        rename("bonus", "tip"),
        "ALTER TABLE crew DROP COLUMN id",
        "CREATE VIEW v AS SELECT region, count(who) AS n FROM (SELECT * FROM crew) AS c GROUP BY region ORDER BY n",
    )
    assert site.waiting() == {}
    assert sorted(site.read("v")) == [["north", 1], ["south", 1]]


@EVERY_ENGINE
def test_each_renamed_column_has_its_own_origins_protection(site, engine):
    site.protect()
    change(site.source.url, rename("salary", "pay", "who", "label"))
    assert site.read("crew") is None  # before the sync
    site.alter("SELECT 1")
    assert site.waiting().keys() == {("crew.pay", "crew.salary"), ("crew.label", "crew.who")}
    assert len(json.loads(AuditRecord.objects.get(event="protection_held").details)["held"]) == 2
    site.rule(keep=True)
    assert (column("crew", "label").personal, column("crew", "pay").level) == ("confirmed", Level.RESTRICTED)
    site.alter("ALTER TABLE crew ADD extra INTEGER")
    assert (site.read("crew")[0], site.waiting()) == ([1, "***", 5, "north", "south", None], {})


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize("case", ["rename", "swap", "hand_on", "rename_and_add_again"])
def test_a_grant_hides_and_masks_the_successor_too(site, engine, case):
    site.grant("crew", hide=["salary"], mask={"who": "full"})
    site.alter(*CHANGES[case])
    assert site.leaks() == {}
    site.rule(keep=True)
    assert site.leaks() == {}


@EVERY_ENGINE
@pytest.mark.parametrize("case", ["swap", "hand_on", "rename_and_add_again"])
def test_names_that_were_traded_show_nothing_before_the_sync(site, engine, case):
    site.protect()
    change(site.source.url, *CHANGES[case])
    assert site.leaks() == {}


@EVERY_ENGINE
def test_before_the_sync_a_harmless_change_stops_no_query_and_a_filters_swap_does(site, engine):
    site.grant("crew", hide=["salary"], rows="region = 'north'")
    change(site.source.url, "ALTER TABLE crew ADD extra INTEGER; ALTER TABLE crew DROP COLUMN salary")
    assert site.read("crew") == [[1, "SECRET", 5, "north", "south"]]
    change(site.source.url, swap("region", "home"))
    with pytest.raises(Refused, match="sync"):
        gateway.stream_query(site.user, "hr", "SELECT id FROM crew", max_rows=9).__enter__()


def test_a_grant_follows_a_column_through_a_swap_and_then_a_rename(site):
    site.grant("crew", hide=["salary"])
    site.alter(swap("salary", "bonus"), rename("bonus", "pay"))
    assert site.read("crew")[0] == [1, "SECRET", "north", "south"]


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize(("keep", "after"), [(True, None), (False, [2])])
def test_a_row_filter_on_a_name_that_changed_hands_shows_nothing(site, engine, keep, after):
    site.grant("crew", rows="region = 'north'")
    site.alter(swap("region", "home"))
    assert site.read("crew") is None
    site.rule(keep=keep)
    rows = site.read("crew")
    assert (rows and [row[0] for row in rows]) == after


def test_a_revealed_name_does_not_reveal_the_column_that_takes_it(site):
    rule_on(site.admin, [column("crew", name).pk for name in ("who", "home")], personal=True)
    site.grant("crew", reveal=["home"], hide=["salary"])
    site.alter(swap("who", "home"))
    assert site.leaks() == {}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "duckdb"])
@pytest.mark.parametrize("script", [SWAP_TABLES, "DROP TABLE notes; ALTER TABLE deals RENAME TO notes"])
def test_a_grant_does_not_open_another_table_that_takes_the_name(site, engine, script):
    grant = site.grant("notes")
    site.alter(script)
    assert "Held data" in closed_grants([grant])[grant.pk]
    assert site.read("notes") is None


@pytest.mark.parametrize("engine", ["duckdb"])
def test_new_rows_in_tables_with_the_same_columns_are_no_swap(site, engine):
    site.protect()
    site.alter("INSERT INTO notes VALUES (2, 'more')", "UPDATE notes SET deal = 5; UPDATE deals SET deal = 5")
    assert (site.waiting(), len(site.read("notes"))) == ({}, 2)


def test_a_granted_view_does_not_begin_to_show_a_hidden_column(site):
    site.alter("CREATE VIEW v AS SELECT id FROM crew")
    site.grant("crew", hide=["salary", "who"])
    site.grant("v")
    site.alter("DROP VIEW v; CREATE VIEW v AS SELECT id, salary AS pay FROM crew")
    assert site.read("v") == [[1], [2]]


@pytest.mark.parametrize(("keep", "after"), [(True, None), (False, [[1], [2]])])
def test_a_granted_view_does_not_begin_to_show_rows_outside_a_row_filter(site, keep, after):
    site.alter("CREATE VIEW v AS SELECT deal AS id FROM notes")
    site.grant("crew", rows="region = 'north'")
    site.grant("v")
    site.alter("DROP VIEW v; CREATE VIEW v AS SELECT id FROM crew")
    assert site.read("v") is None
    site.rule(keep=keep)
    site.alter("SELECT 1")
    assert (site.read("v"), site.waiting()) == (after, {})


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_row_filter_is_not_escaped_through_a_new_child_parent_or_view(site, engine):
    site.grant("deals", rows="deal = 0")
    site.grant("notes")
    site.alter(
        "CREATE TABLE kid () INHERITS (deals); INSERT INTO kid VALUES (2, 'SECRET');"
        "CREATE VIEW v AS SELECT * FROM deals; ALTER TABLE deals INHERIT notes"
    )
    assert site.leaks() == {}


def test_a_view_follows_marks_that_are_made_later_and_a_ruling_by_hand_stands(site):
    site.alter("CREATE VIEW v AS SELECT who, salary FROM crew; CREATE VIEW rich AS SELECT id FROM crew WHERE salary>9")
    site.protect()
    assert (site.read("v"), site.read("rich")) == ([["***"], ["***"]], None)
    rule_on(site.admin, [column("crew", "who").pk], personal=False)
    shown = column("v", "salary")
    shown.level = None
    curation.save(site.admin, shown)
    site.alter("SELECT 1")
    assert site.read("v")[0] == ["SECRET", 7777]
    assert site.waiting().keys() == {("rich", "crew.salary")}


@pytest.mark.parametrize("engine", ["duckdb"])
def test_a_generated_column_is_flagged_with_its_origin(site, engine):
    site.alter("CREATE TABLE calls (phone TEXT, line AS (upper(phone)), kind TEXT DEFAULT 'phone')")
    assert site.waiting().keys() == {("calls.line", "calls.phone")}


def test_releasing_one_of_two_origins_leaves_the_others_level(site):
    site.protect()
    site.raise_level(column("crew", "bonus"))
    site.alter(rename("salary", "pay", "bonus", "tip"))
    rule_on_holds(site.admin, [site.waiting()["crew.pay", "crew.bonus"]], keep=False)
    assert site.leaks() == {}
    rule_on_holds(site.admin, [site.waiting()["crew.pay", "crew.salary"]], keep=False)
    assert column("crew", "pay").level is None


def test_releasing_takes_the_clearance_and_the_source(site):
    site.protect()
    site.alter(rename("salary", "pay", "who", "label"))
    with pytest.raises(Invalid, match="clearance"):
        rule_on_holds(site.steward, site.waiting().values(), keep=False)
    stranger = Actor(User.objects.create_user("other", role="steward"), EntryPoint.ADMIN)
    with pytest.raises(Conflict):
        rule_on_holds(stranger, site.waiting().values(), keep=False)
    assert (len(site.waiting()), listed_holds(stranger).count()) == (2, 0)


def test_a_steward_rules_on_the_page_and_by_rest(site, client):
    site.protect()
    site.alter(rename("salary", "pay", "who", "label"))
    client.force_login(site.steward.user)
    assert "crew.salary" in client.get(reverse("held")).text
    client.post(reverse("held"), {"hold": site.waiting()["crew.pay", "crew.salary"], "ruling": "keep"})
    assert "crew.salary" not in client.get(reverse("held")).text
    assert "crew.salary" in client.get(reverse("held"), {"kept": ""}).text
    rest = client_of(site.steward)
    label, pay = rest.get("/api/v1/holds").json()["results"]
    assert (label["origin"], label["flagged"], pay["level"], pay["ruled"]) == ("hr: crew.who", True, "restricted", True)
    assert rest.post("/api/v1/holds/rulings", {"holds": [label["id"]], "keep": False}, "json").json() == {"ruled": 1}
    assert (site.read("crew")[0][1], Hold.objects.waiting().count()) == ("SECRET", 0)
    assert client_of(site.user).get("/api/v1/holds").status_code == 403


def test_the_quick_start_rules_on_all_flags_at_once_and_overrules_nobody(site, client):
    site.alter("CREATE TABLE people (name TEXT, phone TEXT, address TEXT, dob DATE)")
    client.force_login(site.steward.user)
    page = reverse("quickstart_flags", args=[site.source.pk])
    assert page in client.get(reverse("quickstart", args=[site.source.pk])).text
    assert "Street address" in client.get(page).text
    rule_on(site.admin, [column("people", "dob").pk], personal=True)
    chosen = {"name": "cleared", "phone": "partial", "address": "", "dob": "cleared"}
    answer = client.post(page, {f"ruling-{column('people', n).pk}": each for n, each in chosen.items()}, follow=True)
    assert "their ruling stands: hr: people.dob" in answer.text
    assert [column("people", name).personal for name in chosen] == ["cleared", "confirmed", "flagged", "confirmed"]
