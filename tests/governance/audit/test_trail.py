import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction

from governance import audit
from governance.actors import Actor
from governance.audit import triggers
from governance.compliance import audit_trail
from governance.models import AuditHead, AuditRecord, User


def append(count=1, **details):
    return [audit.record(Actor.operator(), audit.Event.QUERY_RUN, **details) for _ in range(count)][-1]


def verify(*options):
    printed = io.StringIO()
    call_command("audit", "verify", *options, stdout=printed)
    return printed.getvalue().split()[-1]


def execute(*statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement.replace("TRAIL", triggers.TABLE))


@pytest.fixture
def trail(db, monkeypatch):
    monkeypatch.setattr("governance.audit.trail.BATCH", 4)
    return append(10, sql="SELECT '서울'")


def test_personal_data_is_filtered_before_hashing_and_the_sql_around_it_stays(db):
    mina = User.objects.create(username="mina@example.com")
    sql = "SELECT 18000000\nFROM t WHERE mail = 'ada@example.com' AND tel =\n'010-2345-6789'"
    details = {"sql": sql, "arguments": {"bo@example.com": [4111111111111111, 7, None]}}
    entry = audit.record(Actor.operator(), audit.Event.TOOL_CALLED, mina, **details)
    assert entry.object_name == f"[user {mina.pk}]"
    assert json.loads(entry.details) == {
        "sql": "SELECT 18000000\nFROM t WHERE mail = '[email]' AND tel =\n'[phone]'",
        "arguments": {"[email]": ["[card]", 7, None]},
    }
    assert verify() == f"1:{entry.digest}"


def test_neither_the_orm_nor_the_database_changes_a_record(trail):
    execute(*triggers.STATEMENTS["sqlite"])  # the suite runs without the one on DELETE
    for attempt in (
        trail.save,
        trail.delete,
        AuditRecord.objects.all().delete,
        lambda: AuditRecord.objects.update(actor="x"),
        lambda: execute("UPDATE TRAIL SET actor = 'x'"),
        lambda: execute("DELETE FROM TRAIL"),
        lambda: execute("INSERT OR REPLACE INTO TRAIL SELECT * FROM TRAIL"),
    ):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            attempt()


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        *(
            (f"UPDATE TRAIL SET {field} = '9' WHERE number = 5", "Record 5 was altered")
            for field in audit_trail.EXPORTED
            if field != "number"
        ),
        ("UPDATE TRAIL SET actor = 'x' WHERE number IN (1, 7)", "Record 1 was altered"),
        ("UPDATE TRAIL SET actor = 'x' WHERE number = 10", "Record 10 was altered"),
        ("DELETE FROM TRAIL WHERE number = 1", "Record 1 is missing"),
        ("DELETE FROM TRAIL WHERE number IN (4, 5)", "Records 4 to 5 are missing"),
        ("DELETE FROM TRAIL WHERE number > 8", "Records 9 to 10 are missing"),
        ("DELETE FROM governance_audithead", "head was set back"),
    ],
)
def test_verify_names_the_first_fault(trail, tampering, fault):
    execute("DROP TRIGGER audit_no_update", tampering)
    with pytest.raises(CommandError, match=fault):
        verify()


def test_a_noted_head_stays_valid_as_the_trail_grows_and_shows_a_cut(trail):
    head = verify()
    append(2)
    assert verify("--expect", head).startswith("12:")
    execute("DELETE FROM TRAIL WHERE number > 8")
    AuditHead.objects.update(number=8, digest=AuditRecord.objects.first().digest)
    assert verify().startswith("8:")
    with pytest.raises(CommandError, match="Records 9 to 10 are missing"):
        verify("--expect", head)
    append(5)
    with pytest.raises(CommandError, match="Record 10 is not the one"):
        verify("--expect", head)
    with pytest.raises(CommandError, match="as it was printed"):
        verify("--expect", "")


def test_another_secret_key_gets_its_own_hint(trail, settings):
    settings.SECRET_KEY = "another"
    with pytest.raises(CommandError, match=r"Record 1 .* STEWARD_SECRET_KEY"):
        verify()
