"""A Steward of its own, in real processes, driven only through its command and its entry points."""

import os
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.database import copy_migrated_database
from tests.support.paths import ROOT
from tests.support.programs import free_port, wait_until

MANAGE = ROOT / "manage.py"


class Installation(AbstractContextManager):
    command = [sys.executable, MANAGE]

    def __init__(self, home, **variables):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "portal.settings",
            "STEWARD_HOME": str(home),
            "PYTHONUNBUFFERED": "1",
            "STEWARD_EMBEDDING_MODEL": "none",
            "STEWARD_RATE_LIMIT": "1000000",
            **variables,
        }
        self.log = self.home / "output.log"
        self.processes = []

    def migrated(self):
        """Spare its first command the migrations, for tests that are not about a first start."""
        if "DATABASE_URL" not in self.environment:
            copy_migrated_database(self.home / "steward.sqlite3")
        return self

    def run(self, *arguments, check=True):
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, cwd=self.home, capture_output=True, text=True, timeout=180)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def apply(self, workspace):
        path = self.home / "workspace.yaml"
        path.write_text(yaml.safe_dump(workspace, allow_unicode=True), encoding="utf-8")
        return self.run("apply", path)

    def token(self, user):
        return self.run("token", user).stdout.strip()

    def start(self, *arguments):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [*self.command, *arguments], env=self.environment, cwd=self.home, stdout=log, stderr=log
            )
        self.processes.append(process)
        return process

    def serve(self, command="serve"):
        """Start `steward serve` or `steward demo`, and return once it is ready."""
        process = self.start(command, "--port", str(self.port))

        def ready():
            assert process.poll() is None, self.output()
            return httpx.get(f"{self.url}/healthz").status_code == 200

        wait_until(ready, errors=httpx.TransportError, seconds=120)
        return process

    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def client(self, token):
        limits = httpx.Limits(keepalive_expiry=1)  # by default both sides close an idle connection after five seconds
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=90, limits=limits)

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            process.wait()


def second_release(folder, **variables):
    """An installation in `folder / "home"` that runs the code of 0.2.0."""
    archive = subprocess.run(["git", "archive", "15d9b75d5b03"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("The checkout has no history.")
    (folder / "old.tar").write_bytes(archive.stdout)
    shutil.unpack_archive(folder / "old.tar", folder / "old")
    old = Installation(folder / "home", PYTHONPATH=str(folder / "old"), **variables)
    old.command = [sys.executable, folder / "old/manage.py"]
    return old
