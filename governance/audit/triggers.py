"""Makes the database itself refuse to change or remove an audit record.

SQLite drops a table's triggers when a migration rebuilds it, so such a migration must call `install` again.
"""

from typing import Any

from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLE = "governance_auditrecord"
_REFUSAL = "'The audit trail is append-only.'"
_ABORT = f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
STATEMENTS = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS audit_no_update BEFORE UPDATE ON {TABLE} {_ABORT}",
        f"CREATE TRIGGER IF NOT EXISTS audit_no_delete BEFORE DELETE ON {TABLE} {_ABORT}",
        # INSERT OR REPLACE fires neither of those.
        f"CREATE TRIGGER IF NOT EXISTS audit_no_replace BEFORE INSERT ON {TABLE}"
        f" WHEN EXISTS (SELECT 1 FROM {TABLE} WHERE number = NEW.number) {_ABORT}",
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_append_only() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = {_REFUSAL}; END $$",
        f"CREATE OR REPLACE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {TABLE}"
        " FOR EACH STATEMENT EXECUTE FUNCTION audit_append_only()",
    ],
}


def install(apps: Any, editor: BaseDatabaseSchemaEditor) -> None:
    """For `migrations.RunPython`."""
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement, None)
