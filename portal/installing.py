"""Makes the tables of an empty database from the models. Replaying every migration takes seconds longer."""

from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.db.migrations.executor import MigrationExecutor

from governance.audit import triggers


def install(executor: MigrationExecutor) -> None:
    """Whole or not at all. What a migration does beyond the models' own tables must be done here too."""
    connection, recorder = executor.connection, executor.recorder
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    with connection.schema_editor() as editor:
        editor.create_model(recorder.Migration)
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        if connection.vendor == "postgresql":  # Django's migration gives it DEFAULT_AUTO_FIELD, and its model does not
            editor.execute("ALTER TABLE auth_group_permissions ALTER id TYPE bigint")
        triggers.install(apps, editor)
        for migration, _backwards in plan:
            executor.record_migration(migration)
        emit_post_migrate_signal(0, False, connection.alias, apps=apps, plan=plan)  # content types and permissions
