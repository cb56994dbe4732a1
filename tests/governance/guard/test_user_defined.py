"""What was made in a source: types, composite fields and the functions that an admin allows. Also wide tables."""

import json
from dataclasses import replace

import pytest

from catalog.errors import DataError, QueryFailed, Refused, StewardError
from catalog.models import Source
from governance.audit import Event
from governance.gateway import run_query
from governance.guard import guard
from governance.guard.policy import Rule
from governance.models import AuditRecord
from tests.catalog.engines.databases import change, create, describe, run
from tests.governance.guard.support import ask, open_policy, policy_of
from tests.support import asking

POSTGRESQL = """
CREATE EXTENSION citext;
CREATE SCHEMA crm;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'happy');
CREATE TYPE crm."Tier" AS ENUM ('bronze', 'gold');
CREATE TYPE diagnosis AS ENUM ('CANARY');
CREATE DOMAIN finding AS diagnosis;
CREATE DOMAIN year AS integer CHECK (VALUE BETWEEN 1901 AND 2155);
CREATE DOMAIN email AS citext CHECK (VALUE ~ '@' AND length(VALUE) > 2);
CREATE DOMAIN past AS date CHECK (VALUE < now());
CREATE DOMAIN relation AS regclass;
CREATE TYPE spot AS (lat numeric, lon numeric);
CREATE TYPE address AS (city text, spot spot, mood mood, nextval text, peek text);
CREATE TABLE secrets (word text);
INSERT INTO secrets VALUES ('CANARY');
CREATE TABLE "Date" (word text);
CREATE FUNCTION is_secret(text) RETURNS boolean LANGUAGE sql AS 'SELECT $1 IN (SELECT word FROM public.secrets)';
CREATE DOMAIN guess AS text CHECK (is_secret(VALUE));
CREATE TYPE guesses AS (first guess);
CREATE DOMAIN dumped AS text CHECK (table_to_xml(VALUE::regclass, true, true, '')::text <> '');
CREATE TYPE flag AS ENUM ('on');
CREATE FUNCTION flag_word(flag) RETURNS json LANGUAGE sql AS 'SELECT to_json(word) FROM public.secrets';
CREATE CAST (flag AS json) WITH FUNCTION flag_word;
CREATE FUNCTION twice(integer) RETURNS integer LANGUAGE sql AS 'SELECT $1 * 2';
CREATE FUNCTION crm.twice(integer) RETURNS integer LANGUAGE sql AS 'SELECT -1';
CREATE FUNCTION crm.upto(integer) RETURNS SETOF integer LANGUAGE sql AS 'SELECT generate_series(1, $1)';
CREATE TABLE people (
  id integer PRIMARY KEY, mood mood, tier crm."Tier", mail email, home address, earlier address[], finding finding);
INSERT INTO people VALUES
  (1, 'happy', 'gold', 'Ada@example.com', '(Seoul,"(37,127)",fine,a,b)', ARRAY['(Busan,,,,)'::address], 'CANARY'),
  (2, 'sad', 'bronze', 'bo@example.com', '(Paris,"(48,2)",sad,a,b)', '{}', NULL);
"""
DUCKDB = """
CREATE TYPE mood AS ENUM ('sad', 'fine', 'happy');
CREATE TYPE diagnosis AS ENUM ('CANARY');
CREATE TYPE chart AS STRUCT(finding diagnosis, mood mood);
CREATE TYPE year_number AS INTEGER;
CREATE MACRO twice(n) AS n * 2;
CREATE TABLE people (id INTEGER, mood mood, finding diagnosis);
INSERT INTO people VALUES (1, 'happy', 'CANARY'), (2, 'sad', NULL);
"""
MYSQL = """
CREATE FUNCTION twice(n INTEGER) RETURNS INTEGER DETERMINISTIC RETURN n * 2;
CREATE TABLE people (id INTEGER, finding INTEGER);
INSERT INTO people VALUES (1, 1), (2, 2);
"""
SCRIPTS = {"postgresql": POSTGRESQL, "duckdb": DUCKDB, "mysql": MYSQL}


@pytest.fixture(scope="module")
def made(request):
    sources = {}

    def source(engine, *functions):
        if engine not in sources:
            sources[engine] = describe(create(request, engine, SCRIPTS[engine]))
        return replace(sources[engine], functions=functions)

    return source


def reader(source, rows="id > 0"):
    return policy_of(source, {"people": [Rule(hidden=frozenset({"finding"}), rows=rows)]})


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        ("postgresql", "SELECT id FROM people WHERE mood > 'fine'::mood"),
        ("postgresql", "SELECT id FROM people WHERE mood = CAST('sad' AS public.MOOD)"),
        ("postgresql", "SELECT id FROM people WHERE mood = mood 'sad' OR mood = public.mood 'fine'"),
        ("postgresql", "SELECT id FROM people WHERE mood = ANY ('{happy}'::mood[])"),
        ("postgresql", """SELECT id FROM people WHERE tier = 'gold'::crm."Tier\""""),
        ("postgresql", "SELECT 'A'::citext = 'a'::citext, 2006::year, '2020-01-01'::past, 'a@b'::email"),
        ("postgresql", "SELECT id FROM people WHERE mail = 'ADA@example.com'::citext"),
        ("postgresql", "SELECT (ROW(1, 2)::spot).lon"),
        ("postgresql", "SELECT (home).city, (p.home).spot.lat, ((home).spot).lon FROM people p ORDER BY (home).city"),
        ("postgresql", "SELECT (home).mood, (earlier[1]).city FROM people WHERE (home).mood = 'fine'::mood"),
        ("postgresql", "SELECT a.city FROM people, unnest(earlier) a"),
        ("postgresql", "SELECT s.city FROM (SELECT (home).* FROM people) s ORDER BY 1"),
        (
            "postgresql",
            "WITH h AS (SELECT home AS x FROM people) SELECT (x).city, count(*) FROM h GROUP BY 1 ORDER BY 1",
        ),
        ("duckdb", "SELECT id FROM people WHERE mood > 'fine'::mood"),
        ("duckdb", "SELECT CAST('sad' AS main.Mood) AS a, ['sad']::mood[] AS b, '7'::year_number AS c"),
    ],
)
def test_the_sources_types_and_fields_work_as_they_do_there(made, engine, sql):
    source = made(engine)
    direct = run(source.url, sql).rows
    assert direct
    assert ask(reader(source), sql).rows == direct


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        *(("postgresql", name) for name in ("diagnosis", "finding", "secrets", "people", "public.people", '"Date"')),
        *(("postgresql", name) for name in ("guess", "guess[]", "guesses", "dumped", "relation", "flag", '"Tier"')),
        *(("duckdb", name) for name in ("diagnosis", "chart", "MAP(diagnosis, INTEGER)", "STRUCT(a diagnosis)")),
    ],
)
def test_a_type_that_could_tell_more_than_the_grants_is_refused(made, engine, name):
    with pytest.raises(Refused) as error:
        guard(f"SELECT NULL::{name}", reader(made(engine)))
    assert error.value.code == "type_not_allowed"


@pytest.mark.parametrize("structure", ["""'"Diagnosis"'""", """'"diag' || 'nosis"'""", r"""'"\u0064iagnosis"'"""])
def test_a_hidden_columns_type_cannot_be_named_in_a_string(made, structure):
    policy = reader(made("duckdb"))
    assert ask(policy, """SELECT from_json('7', '"INTEGER"')""").rows == [[7]]
    with pytest.raises(Refused, match="built-in types only"):
        guard(f"SELECT from_json(to_json('CANARY'), {structure})", policy)


def test_a_hidden_columns_type_is_there_for_those_who_read_the_column(made):
    assert ask(open_policy(made("postgresql")), "SELECT 'CANARY'::finding::diagnosis").rows == [["CANARY"]]


def test_a_domain_may_be_cast_to_once_its_checks_function_is_allowed(made):
    assert ask(reader(made("postgresql", "is_secret")), "SELECT 'CANARY'::guess").rows == [["CANARY"]]


def test_a_row_filter_may_use_types_fields_and_allowed_functions(made):
    policy = reader(made("postgresql", "twice"), "(home).city = 'Seoul' AND mood = 'happy'::mood AND twice(id) = 2")
    assert ask(policy, "SELECT id FROM people").rows == [[1]]


def test_a_field_is_never_read_as_a_call(made):
    source = made("postgresql")
    change(
        source.url, "CREATE FUNCTION peek(anyelement) RETURNS text LANGUAGE sql AS 'SELECT word FROM public.secrets'"
    )
    assert ask(reader(source), "SELECT (home).peek FROM people WHERE id = 1").rows == [["b"]]
    for sql in (
        "SELECT (id).peek FROM people",
        "SELECT a.peek FROM people, unnest(ARRAY[id]) a",
        "SELECT ('s').nextval",
    ):
        with pytest.raises(QueryFailed) as error:
            ask(reader(source), sql)
        assert not isinstance(error.value, DataError)
    for sql in ("SELECT (home).is_secret FROM people", "SELECT (p).peek FROM people p"):
        with pytest.raises(Refused):
            guard(sql, reader(source))


def test_a_field_of_a_personal_column_is_personal(made):
    source = made("postgresql")
    pk, people = next((pk, table) for pk, table in source.tables.items() if table.name == "people")
    columns = tuple(replace(c, personal_mask="full") if c.name in ("home", "earlier") else c for c in people.columns)
    policy = open_policy(replace(source, tables={pk: replace(people, columns=columns)}))
    guarded = guard("SELECT id, (home).spot.lat, a.city FROM people, unnest(earlier) a", policy)
    assert guarded.personal_outputs(["id", "lat", "city"]) == {1, 2}


@pytest.mark.parametrize("engine", SCRIPTS)
def test_a_function_runs_only_while_it_is_allowed(made, engine):
    source = made(engine, "twice")
    sql = f"SELECT TWICE(id) + {source.default_schema}.twice(1) FROM people"
    assert ask(reader(source, "id = 2"), sql).rows == [[6]]
    assert guard(sql, open_policy(source)).fails_unseen
    with pytest.raises(Refused, match="TWICE"):
        guard(sql, reader(made(engine)))


def test_allowing_a_function_allows_none_of_its_namesakes(made):
    policy = reader(made("postgresql", "twice", "crm.upto"))
    assert ask(policy, "SELECT twice(n) FROM crm.upto(2) AS u (n)").rows == [[2], [4]]
    for sql in ("SELECT crm.twice(1)", "SELECT upto(1)", 'SELECT "Twice"(1)', "SELECT * FROM is_secret('a')"):
        with pytest.raises(Refused):
            guard(sql, policy)


def workspace(url, functions):
    return {
        "sources": [{"name": "crm", "url": url, "functions": functions, "stewards": ["sora"]}],
        "users": [{"name": "mina"}, {"name": "sora", "role": "steward"}, {"name": "root", "role": "admin"}],
        "grants": [{"user": "mina", "source": "crm", "table": "people", "reveal": "*"}],
    }


def test_an_admin_allows_a_function_on_record(db, made, tmp_path):
    entries = workspace(made("postgresql").url, ["twice"])
    metric = {"name": "cheer", "aggregate": "SUM(twice(id))", "filter": "mood = 'happy'::mood AND (home).city > ''"}
    people = asking.apply_workspace(entries | {"metrics": [metric | {"source": "crm", "table": "people"}]}, tmp_path)
    assert asking.ask(people.mina, "cheer")["results"][0]["rows"] == [[2]]
    assert run_query(people.mina, "crm", "SELECT twice(2)").rows == [[4]]

    source = Source.objects.get(name="crm")
    path = f"/api/v1/sources/{source.pk}"
    assert asking.client_of(people.sora).patch(path, {"functions": ["is_secret"]}, format="json").status_code == 403
    assert asking.client_of(people.root).patch(path, {"functions": []}, format="json").status_code == 200
    with pytest.raises(Refused):
        run_query(people.mina, "crm", "SELECT twice(2)")
    details = json.loads(AuditRecord.objects.filter(event=Event.OBJECT_CHANGED).latest("pk").details)
    assert (details["before"], details["after"]) == ({"functions": ["twice"]}, {"functions": []})


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("query_to_xml", "built-in"),
        ("pg_catalog.made", "engine's own"),
        ("crm.*", "wildcards"),
        ("f(int)", "arguments"),
    ],
)
def test_only_a_sources_own_function_can_be_allowed(db, made, tmp_path, name, reason):
    with pytest.raises(StewardError, match=reason):
        asking.apply_workspace(workspace(made("postgresql").url, [name]), tmp_path)


@pytest.mark.parametrize("engine", ["postgresql", "duckdb", "sqlite", "mysql"])
def test_two_very_wide_tables_can_be_joined(request, engine):
    storage = " ENGINE = MyISAM" if engine == "mysql" else ""  # InnoDB stops at 1,017 columns
    script = "".join(
        f"CREATE TABLE {t} (id INTEGER, {', '.join(f'{t}{n} SMALLINT' for n in range(1100))}){storage};"
        f"INSERT INTO {t} (id, {t}1099) VALUES (1, 7), (2, 8);"
        for t in "ab"
    )
    source = describe(create(request, engine, script))
    policy = policy_of(source, {"a": [Rule(rows="id = 1")], "b": [Rule(rows="id > 0")]})
    for tables in ("a JOIN b ON a.id = b.id", "a JOIN b USING (id)", "a NATURAL JOIN b", "(a LEFT JOIN b USING (id))"):
        assert ask(policy, f"SELECT a1099, b1099 FROM {tables}").rows == [[7, 7]]
    if engine == "duckdb":  # the others have a limit of their own on a select list
        assert ask(policy, "SELECT b1099 FROM (SELECT * FROM a JOIN b USING (id)) j").rows == [[7]]
