"""Attributes that MySQL would misread."""

import pytest

from catalog.engines.mysql.types import declared_kind
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from governance.guard.filters import NO_ROWS, bound_row_filter, sample_row_filter
from governance.guard.policy import Rule
from tests.catalog.engines.databases import describe
from tests.governance.guard.support import ask, policy_of

TYPES = {"id": "int", "paid": "tinyint(1)", "flags": "bit(8)", "word": "text", "d": "date", "at": "time"}
TYPES["price"] = "decimal(5,1)"
TABLE = TableInfo(1, "shop", "t", tuple(ColumnInfo(n, t, declared_kind(t)) for n, t in TYPES.items()), False)
MYSQL = SourceInfo(1, "test", "mysql", "shop", {1: TABLE})

INTEGERS = """
id = :x; :x <> id; id <=> :x; id >= :x; NOT id < (:x); id BETWEEN 1 AND :x; :x BETWEEN id AND 9; id IN :x
id NOT IN (1, :x); paid = :x; flags = :x; id = trim(:x); id = coalesce(:x, 1); coalesce(id, 0) = :x
CASE id WHEN :x THEN 1 END; id = if(paid, :x, '1'); field(id, :x); (word, id) = ('a', :x); :x IN (SELECT id FROM t)
id IN (SELECT :x); :x = ANY (SELECT id FROM t); word IN (SELECT u.word FROM t u WHERE u.id = :x)
(SELECT max(id) FROM t) > :x; word = :x OR id = :x; id = json_unquote(:x)
"""
NUMBERS = """
price = :x; :x > 3; NOT :x; id + :x = 3; year(d) = :x; length(word) = :x; id = CAST(:x AS SIGNED)
EXISTS (SELECT 1 FROM (SELECT length(word) AS word FROM t) u WHERE u.word = :x); d > now() - INTERVAL :x DAY
left(word, :x) = ''; substring(word, :x) = ''
"""
DATES = """
d = :x; d >= :x; d IN (:x); d BETWEEN :x AND now(); date(d) > :x; :x < current_date; d > CAST(:x AS DATE)
d > :x - INTERVAL 1 DAY; d + INTERVAL 1 DAY > :x; datediff(d, :x) > 0; d > DATE(:x)
d > str_to_date(:x, '%Y-%m-%d'); :x > DATE '2020-01-01'
"""
TEXTS = """
word = :x AND id = 1; word IN :x; :x = 'admin' OR id = 1; lower(word) = lower(:x); word LIKE concat(:x, '%')
word REGEXP :x
find_in_set(id, :x); substring_index(word, '@', -1) = :x; substring(word, 1, 2) = left(:x, 2); CAST(id AS CHAR) = :x
(word, id) IN ((:x, 1)); (:x, 1) IN (SELECT word, id FROM t); id IN (SELECT id FROM t WHERE word = :x); :x IS NULL
coalesce(word, '') = :x; CASE :x WHEN 'a' THEN id = 1 END; word = CASE WHEN id = 1 THEN :x END; word ->> '$.a' = :x
EXISTS (WITH u AS (SELECT * FROM t) SELECT 1 FROM u WHERE u.word = :x); word COLLATE utf8mb4_bin = :x
word NOT LIKE :x; BINARY word = :x; CONVERT(word USING utf8mb4) = :x; :x IN (SELECT word FROM t UNION SELECT 'a')
"""
VALUES = ["abc", "7abc", "", "7", -1.5, True, "2026-01-31", "2026-01-31 09:30:00", "2026-02-31", "2026-01-31x", "09:30"]


def each(text):
    return [condition for line in text.strip().splitlines() for condition in line.split("; ")]


@pytest.mark.parametrize(
    ("conditions", "fitting"),
    [
        (each(INTEGERS), ["7", True]),
        (each(NUMBERS), ["7", -1.5, True]),
        (each(DATES), ["2026-01-31", "2026-01-31 09:30:00"]),
        (["at < :x"], ["09:30"]),
        (each(TEXTS), VALUES),
        (["EXISTS (SELECT 1 FROM (SELECT :x AS v) u WHERE u.v < d)"], []),
    ],
    ids=["integers", "numbers", "dates", "times", "texts", "unknown"],
)
def test_on_mysql_an_attribute_that_would_be_misread_matches_no_rows(conditions, fitting):
    bound = {c: [v for v in VALUES if bound_row_filter(c, MYSQL, TABLE, {"x": v}) != NO_ROWS] for c in conditions}
    assert {condition: values for condition, values in bound.items() if values != fitting} == {}


def test_one_misread_item_closes_a_list():
    assert bound_row_filter("id IN :x", MYSQL, TABLE, {"x": [1, "2"]}) == '"t".id IN (1, 2)'
    assert bound_row_filter("id IN :x", MYSQL, TABLE, {"x": [1, "2x"]}) == NO_ROWS


def test_other_engines_get_the_attribute_as_it_is():
    source = SourceInfo(2, "test", "postgresql", "shop", {1: TABLE})
    assert bound_row_filter("id = :x", source, TABLE, {"x": "7abc"}) == """"t".id = '7abc'"""


def test_a_sample_keeps_the_columns_that_no_zero_fits():
    assert sample_row_filter("d IN :x", MYSQL, TABLE) == '"t".d IN (0)'


STORED = """
CREATE TABLE plain (n INTEGER, flags BIT(8), open BIT(1), serial DECIMAL(25), word TEXT, d DATE);
INSERT INTO plain VALUES (1, 7, 1, 9007199254740993, 'a', '2026-01-31'), (2, 55, 0, 9007199254740992, '0', NULL),
    (0, 0, NULL, 0, '02', '0000-00-00');
ALTER TABLE plain ADD moment DATETIME, ADD clock TIME;
UPDATE plain SET moment = '2026-01-31 09:00:00', clock = '09:00:00' WHERE n = 1;
CREATE TABLE indexed (INDEX (n), INDEX (flags), INDEX (open), INDEX (serial), INDEX (word), INDEX (d),
    INDEX (moment), INDEX (clock)) AS SELECT * FROM plain;
"""


@pytest.fixture(scope="module")
def stored(mysql):
    return describe(mysql.create(STORED))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "value", "rows"),
    [
        ("flags = :x", 7, [1]),  # the character 7 is the byte 55
        ("flags IN :x", ["7", 8], [1]),
        ("open = :x", False, [2]),
        ("n = :x", 1.4, []),
        ("(n, word) = (:x, 'a')", "1.4", []),
        ("serial = :x", 0.4, []),
        ("serial < :x", 0.4, [0]),
        ("n = :x", 2.0, [2]),
        ("n = :x", "+02", [2]),
        ("n > :x", -1, [0, 1, 2]),
        ("n = :x", "1abc", []),
        ("n = :x", "abc", []),
        ("serial IN :x", [2**53 + 1, 1], [1]),
        (":x IN (n, serial)", str(2**53 + 1), [1]),
        (":x IN (word, serial + 1)", 0, [2]),
        ("word = :x", 2, []),
        ("word = coalesce(:x, 1)", 0, [2]),
        ("quote(word) = :x", 0, []),
        ("serial = concat('9007199254740', :x)", "0993", []),
        ("d = :x", "abc", []),
        ("d = :x", 20260131, [1]),
        ("moment = :x", "2026-01-31 09:00:00.000", [1]),
        ("moment = :x", "2026-01-31 09:00:00.4", []),
        ("clock = :x", "09:00", [1]),
        ("clock = :x", "09:00:00.4", []),
    ],
)
def test_the_server_shows_the_rows_of_that_very_value_with_or_without_an_index(stored, condition, value, rows):
    for table in ("plain", "indexed"):
        policy = policy_of(stored, {table: [Rule(rows=condition)]}, {"x": value})
        assert (table, ask(policy, f"SELECT n FROM {table} ORDER BY n").rows) == (table, [[n] for n in rows])
