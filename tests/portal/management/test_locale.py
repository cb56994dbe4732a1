"""Commands under a locale that cannot spell Korean."""

import os
import subprocess

import pytest
import yaml

from tests.support import shop
from tests.support.installation import Installation

pytestmark = pytest.mark.slow

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize("locale", [ASCII, {"PYTHONIOENCODING": "ascii"}, {"PYTHONIOENCODING": "latin-1"}])
def test_korean_passes_through_arguments_files_input_and_output(tmp_path, locale):
    installation = Installation(tmp_path / "집", **locale)
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "가게.db"))
    workspace["metrics"][0]["name"] = "판매액"
    file = tmp_path / "작업.yaml"
    file.write_text(yaml.safe_dump(workspace, allow_unicode=True), encoding="utf-8")

    def run(*arguments, typed=""):
        command = [*installation.command, *map(os.fspath, arguments)]
        done = subprocess.run(command, env=installation.environment, input=typed.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    assert "판매액" in run("apply", "--dry-run", file)
    run("apply", file)
    sql = "SELECT name FROM customers WHERE name = '김하늘'"
    assert "김하늘" in run("query", "--user", "mina", sql)
    assert "김하늘" in run("query", "--user", "mina", typed=sql)
    assert "판매액" in run("export")
