"""The queue of SQLite's writers must always move on."""

import sqlite3

import pytest
from django.db import IntegrityError, OperationalError, connection

from portal.runtime.sqlite.base import DatabaseWrapper


@pytest.fixture
def writers(tmp_path, django_db_blocker):
    options = connection.settings_dict["OPTIONS"] | {"timeout": 0}
    settings = connection.settings_dict | {"NAME": tmp_path / "state.db", "OPTIONS": options}
    first, second = DatabaseWrapper(settings), DatabaseWrapper(settings)
    with django_db_blocker.unblock():
        first.cursor().execute("CREATE TABLE t (n INTEGER PRIMARY KEY)")
        yield first, second
        first.close()
        second.close()


def insert(writer, number):
    writer.cursor().execute("INSERT INTO t VALUES (%s)", [number])


@pytest.mark.parametrize(("end", "kept"), [("commit", [1, 2]), ("rollback", [2]), ("close", [2])])
def test_a_writer_waits_in_the_queue_until_a_transaction_ends_and_a_reader_does_not(writers, end, kept):
    first, second = writers
    first.cursor().execute("BEGIN IMMEDIATE")
    insert(first, 1)
    with pytest.raises(OperationalError, match="locked") as refusal:
        insert(second, 2)
    assert not isinstance(refusal.value.__cause__, sqlite3.Error)
    assert second.cursor().execute("SELECT n FROM t").fetchall() == []

    getattr(first, end)()
    insert(second, 2)
    assert [n for (n,) in second.cursor().execute("SELECT n FROM t")] == kept


def test_a_single_write_gives_up_its_place_even_if_it_fails(writers):
    first, second = writers
    insert(first, 1)
    with pytest.raises(IntegrityError):
        insert(second, 1)
    insert(first, 2)
