"""Steward on a small file system of its own, mounted in a namespace that only this test's processes share."""

import errno
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support import shop
from tests.support.installation import Installation
from tests.support.programs import need, wait_until

pytestmark = pytest.mark.slow
PASSWORD = "a long enough password"
WIDE = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT printf('%.4000c', 'x') FROM n LIMIT 900"


@contextmanager
def small_disk(folder):
    """Give the folder as seen from outside, and the start of a command that runs inside."""
    need("unshare", "nsenter")
    folder.mkdir()
    script = f"mount -t tmpfs -o size=48m,mode=700 tmpfs {folder} && echo mounted && exec cat"
    with subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("This machine does not allow user namespaces.")
        inside = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        yield Path(f"/proc/{holder.pid}/root{folder}"), inside


def fill(path):
    with pytest.raises(OSError, match=str(errno.ENOSPC)), path.open("ab", buffering=0) as file:  # noqa: PT012
        while True:
            file.write(bytes(2**20))


def log_in(site):
    with httpx.Client(base_url=site.url) as browser:
        token = browser.get("/login").cookies["csrftoken"]
        return browser.post("/login", data={"username": "omar", "password": PASSWORD, "csrfmiddlewaretoken": token})


def test_on_a_full_disk_readiness_says_so_and_deleting_threads_makes_room(tmp_path):
    home = tmp_path / "disk"
    with small_disk(home) as (disk, inside), Installation(tmp_path, STEWARD_HOME=str(home)) as site:
        site.command = [*inside, *site.command]
        site.apply(shop.workspace(shop.sqlite_url(tmp_path / "shop.db")))
        site.run("shell", "-c", f"u = User.objects.get(username='omar'); u.set_password('{PASSWORD}'); u.save()")
        client = site.client(site.token("omar"))
        site.serve()

        def ask():
            body = {"tool": "run_select_query", "arguments": {"source": "shop", "sql": WIDE}}
            return client.post("/ai/agent/chat", json=body)

        def readiness():
            return httpx.get(f"{site.url}/readyz")

        wait_until((disk / "steward.sqlite3.reserve").exists)
        threads = [ask().json()["thread_id"] for _each in range(6)]
        assert readiness().status_code == 200

        for cause in ("another program", "Steward itself"):
            if cause == "another program":
                fill(disk / "filler")
            else:
                while (answer := ask()).status_code == 200:
                    assert answer.json()["status"] == "done"
                    threads.append(answer.json()["thread_id"])
            assert (readiness().status_code, readiness().json()["message"]) == (503, "The database's disk is full.")
            assert httpx.get(f"{site.url}/healthz").status_code == 200
            assert ((refused := ask()).status_code, refused.json()["code"]) == (507, "disk_full")
            assert client.get(f"/ai/agent/threads/{threads[0]}/messages").json()["results"][0]["results"][0]["rows"]
            assert log_in(site).status_code == 302
            for _each in range(3):
                assert client.delete(f"/ai/agent/threads/{threads.pop()}").status_code == 204
            assert readiness().status_code == 200
        assert ask().json()["status"] == "done"
        site.run("audit", "verify")
