import socket
import stat

import httpx
import pytest

from tests.support.installation import Installation
from tests.support.programs import free_port

pytestmark = pytest.mark.slow


def test_with_no_settings_it_is_private_and_offers_a_set_up_link(tmp_path):
    with Installation(tmp_path) as steward:
        steward.serve()
        assert "one-time link" in steward.output()
        assert stat.S_IMODE((tmp_path / "secret_key").stat().st_mode) == 0o600
        assert len((tmp_path / "secret_key").read_text()) >= 50
        assert "DEBUG" not in httpx.get(f"{steward.url}/no-such-page").text
        assert httpx.get(f"{steward.url}/login", headers={"Host": "elsewhere.example"}).status_code == 400
        with socket.socket() as other:
            other.bind(("127.0.0.2", steward.port))  # would fail if the server held every address


def test_commands_fail_with_a_sentence(tmp_path):
    down = Installation(tmp_path, DATABASE_URL=f"postgresql://u:hunter2@127.0.0.1:{free_port()}/steward")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, said in [
            (["serve", "--port", taken.getsockname()[1]], "another port"),
            (["worker"], "REDIS_URL"),
            (["token", "mina"], "DATABASE_URL"),
        ]:
            done = down.run(*arguments, check=False)
            assert (done.returncode, said in done.stderr) == (1, True), done.stderr
            assert "Traceback" not in done.stderr
            assert "hunter2" not in done.stderr
