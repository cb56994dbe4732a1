"""Whatever stops a sign-in is the source's outage, and never quotes the password."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import oracledb
import pytest

from catalog.errors import Unavailable
from tests.catalog.engines.databases import run
from tests.support.warehouses import make_authority

PLAIN, TLS = b"\0\x82", b"\0\x8a"  # a server's capabilities


def refusal(url):
    with pytest.raises(Unavailable) as error:
        run(url, "SELECT 1")
    assert "hunter2" not in error.value.message
    return error.value.message


@contextmanager
def serving(answer):
    """Yield a port, and give its first caller to `answer`."""

    def serve():
        with listener.accept()[0] as connection:
            answer(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        served = pool.submit(serve)
        yield listener.getsockname()[1]
        served.result()


def send(connection, number, packet):
    connection.sendall(len(packet).to_bytes(3, "little") + bytes([number]) + packet)


def receive(connection):
    def read(count):
        return b"".join(connection.recv(1) for _byte in range(count))

    return read(int.from_bytes(read(4)[:3], "little"))


def greet(connection, capabilities):
    greeting = b"\x0a8.0.0\0" + bytes(4) + b"saltsalt\0" + capabilities + b"\x2d\0\0\x08\0\x15" + bytes(10)
    send(connection, 0, greeting + b"s" * 12 + b"\0\0")
    receive(connection)


@pytest.mark.parametrize("plugin", [b"mysql_clear_password\0", b"dialog\0\x05Password: "])
def test_mysqls_password_is_not_given_to_a_server_that_asks_for_it_in_clear(plugin):
    def ask_for_it(connection):
        greet(connection, PLAIN)
        send(connection, 2, b"\xfe" + plugin)
        assert connection.recv(100) == b""

    with serving(ask_for_it) as port:
        assert "in clear" in refusal(f"mysql://me:hunter2@127.0.0.1:{port}/shop")


@pytest.mark.slow
def test_mariadbs_pam_dialog_which_opens_without_a_prompt(tmp_path):
    authority, context = make_authority(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")

    def open_dialog(connection):
        greet(connection, TLS)
        with context.wrap_socket(connection, server_side=True) as secure:
            receive(secure)
            send(secure, 3, b"\xfedialog\0")

    with serving(open_dialog) as port:
        assert "way of signing in" in refusal(f"mysql://me:hunter2@127.0.0.1:{port}/shop?ssl_ca={authority}")


@pytest.mark.parametrize(
    ("packet", "cause"),
    [(b"\x0a8.0.0\0", "its driver failed"), (b"\xff\xf4\x05#HY000Plugin 'pam' is not loaded", "is not loaded")],
)
def test_a_mysql_server_that_breaks_off_or_refuses_with_any_code(packet, cause):
    with serving(lambda connection: send(connection, 0, packet)) as port:
        assert cause in refusal(f"mysql://me:hunter2@127.0.0.1:{port}/shop")


def test_a_web_server_that_is_not_trino():
    def answer(connection):
        heard = b""
        while not heard.endswith(b"READ ONLY") and (more := connection.recv(4096)):
            heard += more
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    with serving(answer) as port:
        assert "its driver failed" in refusal(f"trino://me@127.0.0.1:{port}/hive/sales")


def test_an_option_that_postgresqls_driver_cannot_read(postgres):
    assert "URL" in refusal(f"postgresql://me:hunter2@127.0.0.1:{postgres.port}/shop?connect_timeout=soon")


def test_a_fault_in_oracles_driver(monkeypatch):
    monkeypatch.setattr(oracledb, "connect", lambda password, **_options: {}[password])
    assert "KeyError" in refusal("oracle://me:hunter2@127.0.0.1/shop")
