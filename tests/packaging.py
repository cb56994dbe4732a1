"""Installs Steward as a user would, and runs the demo outside the checkout.

It downloads packages, so `make test` leaves it out and `.ci/run` names it.
"""

import re
import subprocess
import sys

import httpx
import pytest

from tests.support.installation import Installation
from tests.support.paths import ROOT


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("form", ["git", "wheel"])
def test_an_installed_package_runs_the_demo(venv, tmp_path, form):
    def pip(*arguments):
        subprocess.run([venv / "pip", "--quiet", *arguments], check=True, cwd=tmp_path)

    pip("uninstall", "--yes", "steward")
    if form == "wheel":
        pip("wheel", "--no-deps", ROOT)
    pip("install", *(tmp_path.glob("steward-*.whl") if form == "wheel" else [f"git+{ROOT.as_uri()}"]))

    with Installation(tmp_path / "home") as steward:
        steward.command = [venv / "steward"]
        steward.serve("demo")
        login = httpx.get(f"{steward.url}/login", headers={"Accept-Language": "ko"})
        assert "로그인" in login.text
        for path in re.findall(r'"(/static/[^"]+)"', login.text):
            assert httpx.get(steward.url + path).status_code == 200
        with steward.client(steward.token("analyst")) as client:
            turn = client.post("/ai/agent/chat", json={"message": "국가별 주문 총액 상위 5개"}).json()
        assert (turn["route"], len(turn["results"][0]["rows"])) == ("certified", 5)
