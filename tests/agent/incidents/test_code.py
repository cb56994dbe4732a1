import base64
import io
import os
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from django.core.management import CommandError, call_command

from agent.incidents.code import index, repository
from agent.incidents.code.index import search
from agent.incidents.code.layout import Layout
from agent.incidents.code.ranking import locate
from agent.incidents.code.repository import Folder, open_repository
from agent.incidents.code.traces import Frame
from catalog.errors import StewardError
from catalog.search import embedding
from tests.support.repositories import commit, git, make_repository, write

SHOP = {
    "src/shop/__init__.py": "",
    "src/shop/views.py": "from .orders import total\n\ndef show(order):\n    return total(order)\n",
    "src/shop/orders.py": "from shop import rates\n\ndef total(order):\n    return order.net / rates.of(order)\n",
    "src/shop/rates.py": "def of(order):\n    print 'old syntax'\n    return RATES.get(order.country, 0)\n",
    "src/shop/mail.py": "def send_receipt(to):\n    log('영수증을 보냈습니다')\n    return total\n",
    "CHANGES.md": "ZeroDivisionError: division by zero in total, show and send_receipt\n",
}
TRACE = """Traceback (most recent call last):
  File "/app/shop/views.py", line 4, in show
  File "/app/shop/orders.py", line 4, in total
  File "/usr/lib/python3.11/site-packages/money/mail.py", line 1, in divide
ZeroDivisionError: division by zero
"""
RANKED = ["src/shop/orders.py", "src/shop/views.py", "src/shop/rates.py"]


def code_of(function, *arguments):
    with pytest.raises(StewardError) as caught:
        function(*arguments)
    return caught.value.code


@pytest.fixture
def shop_tree(tmp_path):
    return Folder(write(tmp_path, SHOP))


def test_only_tracked_regular_text_is_read(tmp_path):
    folder = make_repository(tmp_path, {"한 글.py": "a\r\n", "logo.png": b"\0", "big.txt": "a" * 1_000_001, "run": ""})
    (folder / "link.py").symlink_to("run")
    (folder / "run").chmod(0o755)
    head = commit(folder, {})
    write(folder, {"untracked.py": ""})
    tree = open_repository(str(folder), "main")
    assert (tree.commit, tree.paths) == (head, ("big.txt", "logo.png", "run", "한 글.py"))
    assert (tree.read("한 글.py"), tree.mode("run")) == ("a\r\n", "100755")
    codes = [code_of(tree.read, path) for path in ("link.py", "untracked.py", "../run", "logo.png", "big.txt")]
    assert codes == [*["unknown_file"] * 3, "not_text", "file_too_large"]


def test_the_mirror_follows_the_branch_and_is_made_again(tmp_path):
    url = str(make_repository(tmp_path, {"a.py": "one"}))
    old = open_repository(url, "main")
    commit(tmp_path, {"a.py": "two"})
    (old.cache / "mirror/shallow.lock").touch()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda branch: open_repository(url, branch).read("a.py"), ["main", ""])) == ["two"] * 2
    assert old.read("a.py") == "one"
    shutil.rmtree(old.cache)
    assert open_repository(url, "main").read("a.py") == "two"
    assert code_of(open_repository, url, "gone") == "unknown_branch"
    assert code_of(open_repository, f"{url}/gone", "main") == "repository_unavailable"


@pytest.mark.parametrize("url", ["", "--upload-pack=true", "ext::true", "fd::3", "ssh://-oX/a", "a/b", "/a\nb"])
def test_an_address_is_never_an_option_or_a_command(url):
    assert code_of(open_repository, url, "main") == "invalid_repository"


@pytest.mark.parametrize("branch", ["--all", "a:b", "*", "a b", "../a", "a\0"])
def test_a_branch_is_never_an_option_or_a_refspec(branch, tmp_path):
    assert code_of(open_repository, str(tmp_path), branch) == "invalid_branch"


def test_missing_and_slow_git_are_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert code_of(open_repository, str(tmp_path), "main") == "git_missing"
    write(tmp_path, {"git": "#!/bin/sh\n/bin/sleep 30\n"}).joinpath("git").chmod(0o755)
    monkeypatch.setattr(repository, "SECONDS", 0.05)
    assert code_of(open_repository, str(tmp_path), "main") == "repository_timeout"


def test_a_token_reaches_the_server_and_nothing_else(monkeypatch):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")))
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/shop.git"
        try:
            for arguments in ((url, "main", "s3cret"), (url.replace("//", "//me:s3cret@"), "main")):
                with pytest.raises(StewardError, match="Authentication failed") as caught:
                    open_repository(*arguments)
                assert "s3cret" not in caught.value.message
        finally:
            server.shutdown()
    assert set(logins) == {b"", b"x-access-token:s3cret", b"me:s3cret"}
    assert not any(b"s3cret" in file.read_bytes() for file in repository.cache_of(url).rglob("*") if file.is_file())


def test_frames_lead_and_their_imports_follow(shop_tree):
    assert locate(shop_tree, TRACE, 3) == RANKED


def test_without_frames_code_comes_before_prose(shop_tree):
    assert locate(shop_tree, "send_receipt failed", 2) == ["src/shop/mail.py", "CHANGES.md"]


def test_a_function_called_wrongly_is_a_suspect_without_a_frame(shop_tree):
    text = 'File "/app/shop/views.py", line 4, in show\nTypeError: send_receipt() takes 1 positional argument'
    assert set(locate(shop_tree, text, 2)) == {"src/shop/views.py", "src/shop/mail.py"}


@pytest.mark.parametrize(
    ("frame", "files"),
    [
        (Frame("C:/venv/Lib/site-packages/shop/api/json.py"), ["shop/api/json.py"]),
        (Frame("/usr/lib/python3.11/json.py"), []),
        (Frame("/opt/other/json.py"), []),
        (Frame("/opt/other/__init__.py"), []),
        (Frame("com/acme/Cart.java", module="com.acme.Cart"), ["src/main/java/com/acme/Cart.java"]),
        (Frame("org/other/Cart.java", module="org.other.Cart"), []),
        (Frame("/app/dist/cart.js"), ["web/cart.ts"]),
        (Frame("/app/node_modules/web/cart.js"), []),
    ],
)
def test_a_librarys_frame_is_not_taken_for_a_file_of_the_same_name(frame, files):
    paths = ["shop/__init__.py", "shop/api/__init__.py", "shop/api/json.py", "src/main/java/com/acme/Cart.java"]
    assert Layout([*paths, "web/cart.ts"]).files_of(frame) == files


@pytest.mark.parametrize(
    ("path", "text", "files"),
    [
        ("p/q/a.py", "from .. import b as c\nimport p.c, json\nprint 'x'\n# import p.d", "p/b.py p/c.py"),
        ("p/a.py", "from . import name\nfrom .d import *", "p/__init__.py p/d.py"),
        ("j/x/A.java", "import static y.B.of; class A { C c = D.of(); }", "j/y/B.java j/x/C.java j/x/D.java"),
        ("w/a.ts", "import b from './b.js'; require('../w/c'); f('./d'); import 'd'", "w/b.ts w/c/index.js"),
    ],
)
def test_imports_lead_to_files(path, text, files):
    assert Layout([*files.split(), "p/__init__.py", "p/d.py", "p/json.py", "w/d.js"]).imported_by(path, text) == set(
        files.split()
    )


@pytest.mark.parametrize(
    ("query", "path", "line"),
    [
        ("total", "orders", 3),
        ("order.net / rates", "orders", 4),
        ("보냈", "mail", 2),
        ("rates by country", "rates", 3),
        ("views.py", "views", 1),
    ],
)
def test_search_finds_definitions_exact_strings_words_and_names(shop_tree, query, path, line):
    [found] = search(shop_tree, query, 1)
    assert (found.path, found.line) == (f"src/shop/{path}.py", line)


def test_vectors_find_a_file_that_shares_no_word(shop_tree, db, monkeypatch):
    def embed(text):
        return np.array([1, 0] if "invoice" in text or "mail" in text else [0, 1], np.float32)

    def embed_all(texts):
        return {digest: embed(text) for digest, text in texts.items()}

    assert search(shop_tree, "invoice") == []
    model = SimpleNamespace(loaded=True, reads=bool, digest=str, embed_query=embed, embed_and_store=embed_all)
    monkeypatch.setattr(embedding, "embedder", lambda: model)
    assert (
        [found.path for found in search(shop_tree, "invoice")] == locate(shop_tree, "invoice") == ["src/shop/mail.py"]
    )


def test_only_changed_files_are_indexed_again_in_bounded_room(tmp_path, monkeypatch):
    described, describe = [], index._describe
    monkeypatch.setattr(index, "_describe", lambda text: described.append(text) or describe(text))
    write(tmp_path, {"same.py": "same"})
    versions = ["ant", "bear", "camel", "donkey", "echidna", "flamingo"]
    for version in versions:
        tree = Folder(write(tmp_path, {"changed.py": version}))
        assert (locate(tree, version), locate(tree, "ant") == []) == (["changed.py"], version != "ant")
    assert sorted(described) == [*versions, "same"]
    with closing(sqlite3.connect(tree.cache / index.FILE)) as store:
        assert store.execute("SELECT count(*) FROM blobs").fetchone() == (4,)
    (tree.cache / index.FILE).write_text("damaged" * 100)
    assert locate(tree, "same") == ["same.py"]


def test_the_cache_of_a_repository_long_unused_is_removed(tmp_path):
    old = Folder(tmp_path / "old")
    assert locate(old, TRACE) == []
    os.utime(old.cache, (0, 0))
    assert (Folder(tmp_path).cache.exists(), old.cache.exists()) == (True, False)


def test_the_command_prints_only_paths_and_needs_no_database(tmp_path, monkeypatch, capsys):
    def run(folder, text=TRACE):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode() + b"\xff" * bool(text))))
        call_command("locate", str(folder), "--limit=3")
        return capsys.readouterr().out.splitlines()

    assert run(write(tmp_path, SHOP)) == RANKED
    git(tmp_path, "init", "--template=")
    assert run(tmp_path) == RANKED
    commit(tmp_path, {})
    assert run(write(tmp_path, {"app/shop/orders.py": "untracked"})) == RANKED
    with pytest.raises(CommandError, match="There is no folder"):
        run(tmp_path / "gone")
    with pytest.raises(CommandError, match="No stack trace"):
        run(tmp_path, "")
