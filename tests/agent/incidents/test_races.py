import os
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

ROUNDS = 1


@pytest.mark.slow
def test_on_postgresql_racing_clicks_reports_and_workers_give_one_decision_and_one_pull_request(postgres, tmp_path):
    environment = {
        "PATH": os.environ["PATH"],
        "DJANGO_SETTINGS_MODULE": "portal.settings",
        "DATABASE_URL": postgres.create(),
        "STEWARD_HOME": str(tmp_path / "home"),
        "STEWARD_EMBEDDING_MODEL": "none",
    }
    command = [sys.executable, "-m", "tests.agent.incidents.races", str(tmp_path), str(ROUNDS)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
