"""Makes the database itself refuse to change an audit record, or to remove one that no recorded cut covers.

SQLite drops a table's triggers when a migration rebuilds it, so such a migration must call `install` again.
"""

from typing import Any

from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLE = "governance_auditrecord"
_REFUSAL = "'The audit trail is append-only.'"
_ABORT = f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
_KEPT = (
    f"OLD.number > COALESCE((SELECT CAST(object_id AS BIGINT) FROM {TABLE}"
    " WHERE event = 'trail_cut' ORDER BY number DESC LIMIT 1), 0)"
)
_RAISE = f"RAISE integrity_constraint_violation USING MESSAGE = {_REFUSAL};"
STATEMENTS = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS audit_no_update BEFORE UPDATE ON {TABLE} {_ABORT}",
        "DROP TRIGGER IF EXISTS audit_no_delete",
        f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON {TABLE} WHEN {_KEPT} {_ABORT}",
        # INSERT OR REPLACE fires neither of those.
        f"CREATE TRIGGER IF NOT EXISTS audit_no_replace BEFORE INSERT ON {TABLE}"
        f" WHEN EXISTS (SELECT 1 FROM {TABLE} WHERE number = NEW.number) {_ABORT}",
    ],
    "postgresql": [
        f"CREATE OR REPLACE FUNCTION audit_append_only() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {_RAISE} END $$",
        f"CREATE OR REPLACE TRIGGER audit_append_only BEFORE UPDATE OR TRUNCATE ON {TABLE}"
        " FOR EACH STATEMENT EXECUTE FUNCTION audit_append_only()",
        "CREATE OR REPLACE FUNCTION audit_no_delete() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN IF {_KEPT} THEN {_RAISE} END IF; RETURN OLD; END $$",
        f"CREATE OR REPLACE TRIGGER audit_no_delete BEFORE DELETE ON {TABLE}"
        " FOR EACH ROW EXECUTE FUNCTION audit_no_delete()",
    ],
}


def install(apps: Any, editor: BaseDatabaseSchemaEditor) -> None:
    """For `migrations.RunPython`."""
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement, None)
