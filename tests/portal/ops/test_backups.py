"""What a backup and a start refuse. tests/e2e/test_backup.py follows the manual's steps."""

import sqlite3
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from governance import audit
from governance.actors import Actor
from portal.management import server

pytestmark = pytest.mark.django_db


def test_a_backup_overwrites_nothing(tmp_path):
    (tmp_path / "secret_key").write_text("an earlier one")
    with pytest.raises(CommandError, match="is not empty"):
        call_command("backup", tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["an earlier one"]


def test_no_backup_is_made_with_a_key_that_would_not_open_it(tmp_path, settings):
    audit.record(Actor.operator(), audit.Event.QUERY_RUN)
    settings.SECRET_KEY = "another"
    with pytest.raises(CommandError, match="another secret key"):
        call_command("backup", tmp_path / "backup")
    assert not list(tmp_path.iterdir())


def test_a_backup_that_fails_leaves_nothing(tmp_path, settings):
    settings.STEWARD_HOME = tmp_path
    (tmp_path / "marts.sqlite3").write_text("not a database")
    with pytest.raises(CommandError, match="No backup was made"):
        call_command("backup", tmp_path / "backup")
    assert [file.name for file in tmp_path.iterdir()] == ["marts.sqlite3"]


def test_an_old_mart_store_that_is_written_during_a_backup_is_copied_as_it_was(tmp_path, settings, monkeypatch):
    settings.STEWARD_HOME = tmp_path
    with closing(sqlite3.connect(tmp_path / "marts.sqlite3", isolation_level=None)) as store:
        store.executescript("PRAGMA journal_mode=WAL; CREATE TABLE sales AS SELECT 1 AS amount")
        # A copy's file is made after the snapshots are taken, and before they are read.
        monkeypatch.setattr(type(tmp_path), "touch", lambda *file: store.execute("UPDATE sales SET amount = 2"))
        call_command("backup", tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "backup/marts.sqlite3")) as copy:
        assert copy.execute("SELECT amount FROM sales").fetchall() == [(1,)]


def test_a_newer_database_is_refused_but_not_one_that_had_single_sign_on():
    MigrationRecorder(connection).record_applied("socialaccount", "0001_initial")
    server.migrate()
    MigrationRecorder(connection).record_applied("governance", "9999_later")
    with pytest.raises(CommandError, match=r"A newer Steward .*governance\.9999_later"):
        server.migrate()
