"""Follows docs/backup.md, by running the commands under its headings."""

import json
import re
import shlex
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from tests.support import shop
from tests.support.installation import Installation
from tests.support.oidc import Provider
from tests.support.paths import ROOT
from tests.support.programs import need, wait_until

pytestmark = pytest.mark.slow
MANUAL = (ROOT / "docs/backup.md").read_text()
PASSWORD = "correct horse 9"
# What no entry point makes here without a model. The last group is deleted, so that its id is above all that are left.
PLANT = f"""
from django.contrib.auth.models import Group
from catalog.models import Vector
from governance.models import User
from governance.identity.api_tokens import create_token
from governance.actors import Actor
Vector.objects.create(digest="v", numbers=bytes(range(256)))
Group.objects.create(pk=70, name="gone").delete()
User.objects.filter(username="mina").update(first_name="\\\\N\\t민아\\n")
omar = User.objects.get(username="omar")
omar.set_password({PASSWORD!r})
omar.save()
print(*(create_token(Actor.operator(), user, "test")[1] for user in User.objects.order_by("username")))
"""
EVERY_ROW = """
import json
from django.apps import apps
models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
rows = {model._meta.label: list(model._base_manager.values()) for model in models}
print(json.dumps(rows, default=lambda value: value.hex() if isinstance(value, bytes | memoryview) else str(value)))
"""
RELEASE = """
from django.db import connection
from tests.e2e.test_migrations import fill, install_release
fill(install_release(connection))
"""


def follow(heading, site, backup, *, check=True):
    """Run the section's commands. What they export stays set, as it would in the operator's shell."""
    commands = re.search(rf"^## {heading}\n(?:(?!^## ).)*?```sh\n(.*?)```", MANUAL, re.S | re.M)[1]
    if "pg_" in commands:
        need("pg_dump")
    steward = f'steward() {{ {shlex.join(map(str, site.command))} "$@"; }}\n'
    script = f'{steward}{commands}status=$?; printf "\\n%s" "$STEWARD_SECRET_KEY"; exit $status'
    variables = site.environment | {"BACKUP": str(backup)}
    done = subprocess.run(["sh", "-c", script], env=variables, capture_output=True, text=True, timeout=300)
    assert (done.returncode == 0) == check, done.stdout + done.stderr
    if key := done.stdout.rpartition("\n")[2]:
        site.environment["STEWARD_SECRET_KEY"] = key
    return done.stdout + done.stderr


def python(site, code):
    return site.run("shell", "-v0", "-c", code).stdout


def head_in(output):
    return re.search(r"\d+:[0-9a-f]{64}", output)[0]


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in [folder, *folder.iterdir()]}


@contextmanager
def serving(site):
    with site:
        site.serve()
        yield


def read_mart(client):
    return (
        client.post("/query", json={"source": "@marts", "sql": "SELECT amount FROM sales ORDER BY id"})
        .json()
        .get("rows")
    )


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An embedded Steward that has been used, and the backup that was made while it ran."""
    folder = tmp_path_factory.mktemp("original")
    site, workspace = Installation(folder / "home"), shop.workspace(shop.sqlite_url(folder / "shop.db"))
    workspace["users"][1]["role"] = "steward"
    workspace["sources"][0]["stewards"] = ["omar"]
    site.apply(workspace)
    tokens = dict(zip(["mina", "omar", "root"], python(site, PLANT).split(), strict=True))
    with serving(site), site.client(tokens["mina"]) as mina:
        turn = mina.post("/ai/agent/chat", json={"message": "sales by region"}).json()
        query = {"source": "shop", "sql": "SELECT id, amount FROM orders"}
        export = mina.post("/exports", json=query | {"format": "csv"}).json()["id"]
        assert mina.post("/marts", json=query | {"name": "sales"}).is_success
        wait_until(lambda: mina.get(f"/exports/{export}").json()["download"])
        wait_until(lambda: mina.get("/marts").json()["results"][0]["state"] == "open")
        paths = [f"/ai/agent/turns/{turn['turn_id']}", f"/exports/{export}/download"]
        answers = {path: mina.get(path).raise_for_status().content for path in paths}
        assert turn["results"][0]["rows"] == [["north", 220]]
        follow("Back up an embedded Steward", site, folder / "backup")
    return SimpleNamespace(site=site, backup=folder / "backup", tokens=tokens, answers=answers)


def assert_whole(site, original):
    mina, omar, root = map(site.client, original.tokens.values())
    with serving(site), mina, omar, root, httpx.Client(base_url=site.url, timeout=90) as browser:
        assert {path: mina.get(path).content for path in original.answers} == original.answers
        total = {"source": "shop", "sql": "SELECT sum(amount) FROM orders"}
        assert [each.post("/query", json=total).json()["rows"] for each in (mina, omar)] == [[[220]], [[1120]]]
        assert [source["name"] for source in omar.get("/sources").json()["results"]] == ["shop"]
        wait_until(lambda: mina.get("/marts").json()["results"][0]["state"] == "open")
        assert read_mart(mina) == [[100], [50], [70]]
        assert root.post("/groups", json={"name": site.home.name}).json()["id"] > 70
        form = {
            "username": "omar",
            "password": PASSWORD,
            "csrfmiddlewaretoken": browser.get("/login").cookies["csrftoken"],
        }
        assert browser.post("/login", data=form).status_code == 302


def test_a_running_embedded_steward_is_backed_up_privately_and_restored_whole(original, tmp_path):
    files = dict.fromkeys(["steward.sqlite3", f"mart-{b'sales'.hex()}.duckdb", "secret_key"], 0o600)
    assert modes(original.backup) == files | {"backup": 0o700}
    site = Installation(tmp_path / "home")
    assert "File exists" in follow("Restore an embedded Steward", site, original.backup, check=False)
    site.home.rmdir()
    follow("Restore an embedded Steward", site, original.backup)
    assert_whole(site, original)


def test_moving_to_postgresql_keeps_every_value_and_so_does_a_restore_there(original, postgres, tmp_path):
    def on_postgresql(name):
        databases = {"DATABASE_URL": postgres.create(), "STEWARD_MART_URL": postgres.create()}
        return Installation(tmp_path / name, PGTZ="Asia/Seoul", **databases)

    moved, key = on_postgresql("moved"), (original.backup / "secret_key").read_text()
    assert "another secret key" in moved.run("import_backup", original.backup, check=False).stderr
    output = follow("Move from embedded to PostgreSQL", moved, original.backup)

    copy = Installation(tmp_path / "copy", STEWARD_SECRET_KEY=key)
    (copy.home / "steward.sqlite3").write_bytes((original.backup / "steward.sqlite3").read_bytes())
    before, after = (json.loads(python(site, EVERY_ROW)) for site in (copy, moved))
    lost = {label for label, rows in before.items() if any(row not in after[label] for row in rows)}
    assert lost == {
        "workbench.Mart",
        "catalog.Table",
        "catalog.Column",
        "catalog.Revision",
        "governance.AuditHead",
    }  # by the rebuild
    assert all(after[label] for label in ("catalog.Vector", "guardian.UserObjectPermission", "workbench.ExportChunk"))
    assert head_in(output) == "{number}:{digest}".format(**before["governance.AuditHead"][0])
    with (
        psycopg.connect(moved.environment["DATABASE_URL"]) as database,
        pytest.raises(psycopg.Error, match="append-only"),
    ):
        database.execute("DELETE FROM governance_auditrecord")
    assert "has tables already" in follow("Move from embedded to PostgreSQL", moved, original.backup, check=False)
    assert_whole(moved, original)

    backup = tmp_path / "backup"
    follow("Back up PostgreSQL", moved, backup)
    assert modes(backup) == {"backup": 0o700, "steward.dump": 0o600, "secret_key": 0o600}
    assert "already exists" in follow("Restore PostgreSQL", moved, backup, check=False)
    follow("Restore PostgreSQL", restored := on_postgresql("restored"), backup)
    assert_whole(restored, original)


def test_the_default_home_is_found_and_no_backup_is_made_without_the_key(original, postgres, tmp_path):
    site = Installation(tmp_path, HOME=str(tmp_path), STEWARD_HOME="")
    on_postgresql = Installation(tmp_path, **site.environment | {"DATABASE_URL": postgres.create()})
    follow("Back up PostgreSQL", on_postgresql, tmp_path / "backup", check=False)
    assert not (tmp_path / "backup").exists()
    assert "is sound" in follow("Restore an embedded Steward", site, original.backup)
    follow("Back up PostgreSQL", on_postgresql, tmp_path / "backup")
    assert (tmp_path / "backup/secret_key").read_text() == (original.backup / "secret_key").read_text()


def test_a_value_that_postgresql_refuses_leaves_the_database_empty(original, postgres, tmp_path):
    for file in original.backup.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    with closing(sqlite3.connect(tmp_path / "steward.sqlite3")) as database, database:
        database.execute("UPDATE governance_user SET first_name = ?", ["a\0b"])
    site = Installation(tmp_path / "home", DATABASE_URL=postgres.create())
    assert "a row of governance_user" in follow("Move from embedded to PostgreSQL", site, tmp_path, check=False)
    with psycopg.connect(site.environment["DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)


@pytest.mark.parametrize("kind", ["an embedded Steward", "PostgreSQL"])
def test_the_released_database_is_backed_up_and_upgraded_with_single_sign_on_switched_on(kind, postgres, tmp_path):
    site = Installation(tmp_path / "home", **({"DATABASE_URL": postgres.create()} if kind == "PostgreSQL" else {}))
    python(site, RELEASE)
    follow(f"Back up {kind}", site, tmp_path / "backup")
    assert (tmp_path / "backup/secret_key").read_text() == (site.home / "secret_key").read_text()
    with Provider() as provider, httpx.Client(base_url=site.url, timeout=90) as browser:
        site.environment |= provider.variables | {"STEWARD_OIDC_ROLES": '{"ops": "admin"}'}
        with serving(site):
            there = browser.get("/sso/login").headers["Location"]
            browser.get(provider.authorize(there, sub="s-1", preferred_username="noor", groups=["ops"]))
            assert [user["username"] for user in browser.get("/api/v1/users").json()["results"]] == ["mina", "noor"]
            assert browser.get("/admin/").status_code == 200
            assert browser.get("/admin/socialaccount/socialapp/").status_code == 404
    assert "is sound" in follow("Upgrade", site, tmp_path / "backup")
