"""Web, worker and beat with a home each, on PostgreSQL and Redis, behind the manual's own nginx configuration."""

import json
import re
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from websockets.sync.client import connect

from tests.support import shop
from tests.support.installation import Installation
from tests.support.model_server import ModelServer, sql
from tests.support.paths import ROOT
from tests.support.programs import free_port, need, redis_server, wait_until
from tests.support.sockets import read_until, send
from tests.support.warehouses import make_authority

pytestmark = pytest.mark.slow
MANUAL = ROOT / "docs/deployment.md"
get, post = partial(httpx.get, timeout=90), partial(httpx.post, timeout=90)


@contextmanager
def nginx(folder, plain, secure, upstream):
    """Gives what a client needs to trust its certificate."""
    authority = make_authority(folder)
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)[1]
    for old, new in {
        "127.0.0.1:8000": f"127.0.0.1:{upstream}",
        "listen 80;": f"listen 127.0.0.1:{plain};",
        "listen 443 ": f"listen 127.0.0.1:{secure} ",
        "/etc/ssl/steward.pem": f"{folder}/server.crt",
        "/etc/ssl/steward.key": f"{folder}/server.key",
    }.items():
        server = server.replace(old, new)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid nginx.pid; events {}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch} {server} }}")
    command = [need("nginx", also=[Path("/usr/sbin")]), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: get(f"http://127.0.0.1:{plain}/livez"), errors=httpx.TransportError)
            yield ssl.create_default_context(cafile=authority)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer("OK"))
        folder, plain, secure = tmp_path_factory.mktemp("site"), free_port(), free_port()
        url = f"https://127.0.0.1:{secure}"
        variables = model.variables | {
            "DATABASE_URL": postgres.create(),
            "STEWARD_MART_URL": postgres.create(),
            "REDIS_URL": stack.enter_context(redis_server()),
            "STEWARD_SECRET_KEY": "a key for all of this test's processes, which is long enough",
            "STEWARD_URL": url,
            "STEWARD_PROXY": "127.0.0.1",
            "STEWARD_LOG_FORMAT": "json",
            "STEWARD_LOG_LEVEL": "INFO",
            "STEWARD_METRICS_TOKEN": "scraper",
        }
        web, worker, beat = (stack.enter_context(Installation(folder / name, **variables)) for name in "wkb")
        workspace = shop.workspace(postgres.create(shop.SCRIPT))
        workspace["users"][1]["role"] = "admin"
        web.apply(workspace)
        worker.start("worker")
        beat.start("beat")
        web.serve()
        wait_until(lambda: "worker is running" in worker.output(), seconds=120)
        trust, token = stack.enter_context(nginx(folder, plain, secure, web.port)), web.token("omar")
        login = {"Authorization": f"Bearer {token}"}
        api = stack.enter_context(httpx.Client(base_url=f"{url}/api/v1", headers=login, verify=trust, timeout=90))
        yield SimpleNamespace(**locals())


def logged(installation, request_id):
    *whole, _unfinished = installation.output().split("\n")
    lines = [json.loads(line) for line in whole if line.startswith("{")]
    return [line["message"] for line in lines if line["request_id"] == request_id]


def test_the_deployment_checks_are_clean(site):
    assert "no issues (2 silenced)" in site.web.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_an_unnamed_proxy_gets_no_redirect_and_the_checks_say_so(site):
    unnamed = Installation(site.folder / "unnamed", **site.variables | {"STEWARD_PROXY": ""})
    assert re.findall(r"security\.W\d+", unnamed.run("check", "--deploy").stderr) == ["security.W008"]


def test_the_proxy_redirects_plain_http_but_not_probes(site):
    moved = get(f"http://127.0.0.1:{site.plain}/login?next=/a")
    assert (moved.status_code, moved.headers["Location"]) == (308, f"{site.url}/login?next=/a")
    assert post(f"http://127.0.0.1:{site.plain}/mcp").headers["Location"] == f"{site.url}/mcp"
    assert post(f"{site.url}/mcp", verify=site.trust).status_code == 401
    page = get(moved.headers["Location"], verify=site.trust)
    assert (page.status_code, page.headers["Strict-Transport-Security"]) == (200, "max-age=31536000")
    # A probe gives a busy database only seconds.
    wait_until(lambda: get(f"http://127.0.0.1:{site.plain}/readyz").status_code == 200)
    wait_until(lambda: get(f"{site.web.url}/readyz", headers={"Host": "192.0.2.7:8000"}).status_code == 200)


def test_a_websocket_passes_the_proxy(site):
    address = f"wss://127.0.0.1:{site.secure}/ws/chat/"
    with connect(address, ssl=site.trust, additional_headers=site.login, proxy=None, open_timeout=90) as socket:
        send(socket, message="sales")
        assert read_until(socket)[-1]["turn"]["results"][0]["rows"] == [[1120]]


def test_a_request_id_leads_to_the_workers_log_and_the_audit_trail(site):
    site.model.script(sql("SELECT count(*) FROM orders"), "Done.")
    asked = site.api.post("/ai/agent/chat", json={"message": "Count them"}, headers={"X-Request-ID": "mine"})
    request_id = asked.headers["X-Request-ID"]
    assert re.fullmatch("[0-9a-f]{32}", request_id)
    assert logged(site.web, request_id)[-1].startswith("POST /api/v1/ai/agent/chat 200")
    assert "Starting a turn, attempt 1" in logged(site.worker, request_id)
    records = site.api.get("/audit", params={"request_id": request_id}).json()["results"]
    assert "query_run" in [record["event"] for record in records]


def test_what_a_worker_makes_reaches_a_web_process_with_another_home(site):
    query = {"source": "shop", "sql": "SELECT sum(amount) AS total FROM orders"}
    started = site.api.post("/exports", json=query | {"format": "csv"})
    address = wait_until(lambda: site.api.get(f"/exports/{started.json()['id']}").json()["download"])
    assert site.api.get(httpx.URL(site.url).join(address)).text.split()[1] == "1120"
    assert any("Starting a job" in line for line in logged(site.worker, started.headers["X-Request-ID"]))
    mart = site.api.post("/marts", json=query | {"name": "totals"}).json()
    wait_until(lambda: site.api.get(f"/marts/{mart['id']}").json()["state"] == "open")
    assert site.api.post("/query", json={"source": "@marts", "sql": "SELECT * FROM totals"}).json()["rows"] == [[1120]]
    assert [path.name for path in site.worker.home.iterdir()] == ["output.log"]


def test_status_and_metrics_see_every_process(site):
    def counts():
        text = get(f"{site.web.url}/metrics", headers={"Authorization": "Bearer scraper"}).text
        return dict(re.findall(r'steward_processes\{role="(\w+)"\} (\d)', text))

    def unwell():
        return [part["part_of"] for part in site.api.get("/status").json()["parts"] if part["health"] != "ok"]

    wait_until(lambda: counts() == {"web": "1", "chat": "1", "queries": "1", "jobs": "1", "beat": "2"})
    wait_until(lambda: unwell() == ["judge", "embeddings", "delivery", "delivery"])  # none of them is set up


def test_on_sqlite_only_a_worker_in_the_web_process_s_home_takes_tasks(tmp_path):
    with (
        redis_server() as redis,
        Installation(tmp_path / "home", REDIS_URL=redis) as steward,
        Installation(tmp_path / "stray", REDIS_URL=redis) as stray,
    ):
        steward.apply(shop.workspace(shop.sqlite_url(tmp_path / "shop.db")))
        for each in (steward, stray):
            each.start("worker")
        wait_until(
            lambda: all("Waiting for `steward serve`" in each.output() for each in (steward, stray)), seconds=120
        )
        steward.serve()
        with steward.client(steward.token("omar")) as omar:
            assert omar.post("/ai/agent/chat", json={"message": "sales"}).json()["results"][0]["rows"] == [[1120]]
        assert ["worker is running" in each.output() for each in (steward, stray)] == [True, False]


def test_a_process_with_a_key_of_its_own_refuses_to_start(site, tmp_path):
    done = Installation(tmp_path, **site.variables | {"STEWARD_SECRET_KEY": ""}).run("worker", check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "Give every process the same STEWARD_SECRET_KEY" in done.stderr
    site.worker.run("audit", "verify")
