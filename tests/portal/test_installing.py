"""An empty database is made from the models, and must come out as the migrations would leave it."""

import re
import subprocess

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission
from django.db import connections, migrations
from django.db.migrations.executor import MigrationExecutor

from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance.access.marts import OLD_FILE
from governance.audit import triggers
from governance.workbench.marts.upgrade.store import remove_old_file
from portal.installing import install
from tests.e2e.test_migrations import empty  # noqa: F401
from tests.support.installation import Installation
from tests.support.programs import need


def schema_of(connection):
    found = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            columns = connection.introspection.get_table_description(cursor, table)
            rules = connection.introspection.get_constraints(cursor, table).values()
            found[table] = (sorted(map(repr, columns)), sorted(map(repr, rules)))
        cursor.execute("SELECT name, sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql IS NOT NULL")
        found |= dict(cursor.fetchall())
    found.pop("audit_no_delete", None)  # the suite drops it from its own database
    return found, set(Permission.objects.values_list("content_type__app_label", "codename"))


@pytest.fixture
def migrated(db):
    return schema_of(connections["default"])


def test_an_installed_database_equals_a_migrated_one(migrated, empty):  # noqa: F811
    install(MigrationExecutor(empty))

    assert schema_of(empty) == migrated
    executor = MigrationExecutor(empty)
    assert executor.migration_plan(executor.loader.graph.leaf_nodes()) == []


INSTALL = "from portal import server; server.migrate(any_key=True)"
ROWS = """
from django.apps import apps
from django.contrib.auth.models import Permission
from django.db.migrations.recorder import MigrationRecorder
print(*sorted(f"{model._meta.label} {model._base_manager.count()}" for model in apps.get_models(True)), sep="\\n")
print(*sorted(Permission.objects.values_list("content_type__app_label", "content_type__model", "codename")), sep="\\n")
print(*sorted(MigrationRecorder.Migration.objects.values_list("app", "name")), sep="\\n")
"""


def dump_of(url):
    """Each statement with its lines sorted, as a column that a migration adds comes last in its table."""
    dump = subprocess.run([need("pg_dump"), "--schema-only", url], check=True, capture_output=True, text=True).stdout
    statements = re.sub(r"^(--|\\).*", "", dump, flags=re.M).split(";\n")
    return {tuple(sorted(line.strip(" ,") for line in each.strip().splitlines())) for each in statements}


@pytest.mark.slow
def test_it_does_on_postgresql_too_with_single_sign_on(postgres, tmp_path):
    sso = {"STEWARD_OIDC_ISSUER": "http://127.0.0.1", "STEWARD_OIDC_CLIENT_ID": "steward"}
    installed, migrated = sites = [Installation(tmp_path, DATABASE_URL=postgres.create(), **sso) for _ in range(2)]
    installed.run("shell", "-c", INSTALL)
    migrated.run("migrate")

    ours, theirs = (dump_of(site.environment["DATABASE_URL"]) for site in sites)
    assert ours == theirs
    assert all(word in str(ours) for word in ("TRIGGER audit_no_delete", "CREATE INDEX", "FOREIGN KEY", "CHECK"))
    ours, theirs = (site.run("shell", "-v0", "-c", ROWS).stdout.splitlines() for site in sites)
    assert ours == theirs
    assert "('governance', '0002_append_only_audit')" in ours


def test_no_migration_of_ours_does_what_installing_leaves_out():
    ours = ("agent.", "catalog.", "fewshot.", "governance.")
    known = MigrationExecutor(None).loader.disk_migrations.values()
    steps = [step for each in known if each.__module__.startswith(ours) for step in each.operations]
    by_hand = [step for step in steps if isinstance(step, migrations.RunPython | migrations.RunSQL)]
    only_move_rows = {"give_draft_runs_jobs", "count_order_apart", "suspend", "restate", "merge", "schedule_scans"}
    only_move_rows |= {"note_readers", "move_marts", "remove_old_file"}
    assert {step.code for step in by_hand if step.code.__name__ not in only_move_rows} == {triggers.install}


def test_the_old_mart_file_stays_until_the_whole_upgrade_has_committed(
    db, settings, tmp_path, django_capture_on_commit_callbacks
):
    settings.STEWARD_HOME = tmp_path
    (old := tmp_path / OLD_FILE).touch()
    Source.objects.create(name=MART_STORE, engine="duckdb")
    with django_capture_on_commit_callbacks(execute=True):
        remove_old_file(apps, None)
        assert old.exists()
    assert not old.exists()
