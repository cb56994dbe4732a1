import sys
from pathlib import Path

import psycopg
import pytest

from governance.audit.triggers import TABLE
from tests.support.installation import Installation

pytestmark = pytest.mark.slow


def test_concurrent_writers_make_one_chain_that_the_database_guards(postgres, tmp_path):
    url = postgres.create()
    writers = Installation(tmp_path, DATABASE_URL=url, STEWARD_TIME_ZONE="Asia/Seoul")
    writers.command = [sys.executable, Path(__file__).with_name("writers.py")]
    head = writers.run().stdout.strip()
    assert head.startswith("135:")  # ten old records, five cuts, and 120 new ones
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in (f"UPDATE {TABLE} SET actor = 'x'", f"DELETE FROM {TABLE}", f"TRUNCATE {TABLE}"):
            with pytest.raises(psycopg.IntegrityError, match="append-only"):
                connection.execute(statement)
        connection.execute(f"ALTER TABLE {TABLE} DISABLE TRIGGER ALL; UPDATE {TABLE} SET door = '' WHERE number = 77")
    done = Installation(tmp_path, DATABASE_URL=url).run("audit", "verify", "--expect", head, check=False)
    assert (done.returncode, "Record 77 was altered" in done.stderr) == (1, True)
