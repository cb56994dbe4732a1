"""An empty database is made from the models, and must come out as the migrations would leave it."""

import pytest
from django.contrib.auth.models import Permission
from django.db import connections, migrations
from django.db.migrations.executor import MigrationExecutor

from governance.audit import triggers
from portal.installing import install
from tests.test_migrations import empty  # noqa: F401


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


def test_no_migration_of_ours_does_what_installing_leaves_out():
    ours = ("agent.", "catalog.", "fewshot.", "governance.")
    known = MigrationExecutor(None).loader.disk_migrations.values()
    steps = [step for each in known if each.__module__.startswith(ours) for step in each.operations]
    by_hand = [step for step in steps if isinstance(step, migrations.RunPython | migrations.RunSQL)]
    assert {getattr(step, "code", step) for step in by_hand} == {triggers.install}
