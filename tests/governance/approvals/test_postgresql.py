import sys
from pathlib import Path

import pytest

from tests.support.installation import MANAGE, Installation

pytestmark = pytest.mark.slow


def test_concurrent_decisions_and_edits_happen_once_and_do_not_deadlock(postgres, tmp_path):
    races = Installation(tmp_path, DATABASE_URL=postgres.create(), PYTHONPATH=str(MANAGE.parent))
    races.command = [sys.executable, Path(__file__).with_name("races.py")]
    races.run()
