"""An empty, migrated SQLite database. It is kept between runs, until a migration or a library changes."""

import hashlib
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from tests.support.paths import ROOT

CACHE = ROOT / ".pytest_cache/databases"
INPUTS = ("*/migrations/*.py", "*/*/migrations/*.py", "governance/audit/triggers.py", "requirements.txt")


def copy_migrated_database(target):
    digest = hashlib.sha256()
    for path in sorted(path for pattern in INPUTS for path in ROOT.glob(pattern)):
        digest.update(path.name.encode() + path.read_bytes())
    kept = CACHE / digest.hexdigest()
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not kept.exists():
            _migrate(CACHE / "new")
            (CACHE / "new").rename(kept)
    Path(target).write_bytes(kept.read_bytes())


def _migrate(target):
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "django", "migrate", "--skip-checks", "-v0", "--settings", "portal.settings"]
        subprocess.run(command, env=os.environ | {"STEWARD_HOME": home}, cwd=ROOT, check=True)
        with closing(sqlite3.connect(f"{home}/steward.sqlite3")) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
