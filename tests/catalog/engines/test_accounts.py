"""Passwords, TLS and the read-only accounts of docs/engines.md, on real servers."""

from urllib.parse import quote

import pymysql
import pytest
from trino.client import TrinoRequest
from trino.exceptions import TrinoUserError

from catalog.engines import engine_for
from catalog.errors import QueryFailed, Unavailable
from catalog.sync import read_schema
from governance.gateway.functions import find_function
from tests.catalog.engines.databases import change, describe, run
from tests.catalog.engines.test_streaming import explain
from tests.governance.guard.support import ask, open_policy
from tests.support.warehouses import PASSWORD, documented, make_authority, mysql_server

pytestmark = pytest.mark.slow

SCRIPT = """
CREATE TABLE t (id INTEGER PRIMARY KEY, word TEXT); INSERT INTO t VALUES (1, 'a');
CREATE VIEW v AS SELECT word FROM t;
"""
MYSQL_PASSWORD = f"{PASSWORD} 비밀"


@pytest.fixture(scope="module")
def mysql_account():
    with mysql_server(tls=True) as server:
        url = server.create(SCRIPT)
        database = url.rpartition("/")[2]
        change(url, documented("sql").replace("…", MYSQL_PASSWORD).replace("shop", database))
        change(url, "ALTER USER steward REQUIRE SSL")
        yield f"mysql://steward:{quote(MYSQL_PASSWORD, safe='')}@127.0.0.1:{server.port}/{database}", server


@pytest.fixture(scope="module")
def trino_account(trino):
    if not trino.tls_port:
        pytest.skip("TEST_TRINO_PORT names no HTTPS port")
    schema = trino.create(SCRIPT).rpartition("/")[2]
    return f"trino://steward:{quote(PASSWORD, safe='')}@127.0.0.1:{trino.tls_port}/memory/{schema}", trino


@pytest.fixture(params=["mysql", "trino"])
def url(request):
    url, server = request.getfixturevalue(f"{request.param}_account")
    return f"{url}?ssl_ca={server.authority}"


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return make_authority(tmp_path_factory.mktemp("stranger"))


def refusal(url):
    with pytest.raises(Unavailable) as error:
        engine_for(url).check()
    assert "w/rd" not in error.value.message
    return error.value.message


def test_the_account_is_enough_to_sync_query_plan_and_list_functions(url):
    assert {table.name: table.is_view for table in read_schema(url).tables} == {"t": False, "v": True}
    source = describe(url)
    assert ask(open_policy(source), "SELECT id, v.word FROM t, v").rows == [[1, "a"]]
    assert explain(url, "SELECT word FROM v")
    assert find_function(source, "sum").allowed


def test_a_wrong_password_authority_or_host_name_is_refused(url, stranger):
    bare = url.partition("?")[0]
    assert any(cause in refusal(url.replace("@", "x@")) for cause in ("Access denied", "401"))
    assert "certificate" in refusal(f"{bare}?ssl_ca={stranger}")
    assert "certificate" in refusal(url.replace("127.0.0.1", "localhost"))
    assert refusal(f"{bare}?ssl_ca={stranger}.missing")


def test_mysqls_account_cannot_write_or_read_another_database(mysql_account):
    url, server = mysql_account
    own = {"user": "steward", "password": MYSQL_PASSWORD.encode(), "database": url.rpartition("/")[2]}
    with pymysql.connect(host="127.0.0.1", port=server.port, **own) as connection:
        for sql in ("DELETE FROM t", "DROP VIEW v", "CREATE TABLE made (a INTEGER)"):
            with pytest.raises(pymysql.OperationalError, match="denied"):
                connection.query(sql)
    with pytest.raises(QueryFailed, match="denied"):
        run(url, f"SELECT * FROM {server.create(SCRIPT).rpartition('/')[2]}.t")


def test_trinos_account_cannot_write_or_read_another_catalog(trino_account):
    url, server = trino_account
    for sql in ("INSERT INTO t VALUES (2, 'b')", "DROP VIEW v", "CREATE TABLE made (a INTEGER)"):
        with pytest.raises(TrinoUserError, match="Access Denied"):
            server.change(server.url(url.rpartition("/")[2]), sql, user="steward")
    with pytest.raises(QueryFailed, match="Access Denied"):
        run(f"{url}?ssl_ca={server.authority}", "SHOW SCHEMAS FROM other")


def test_mysql_uses_tls_that_is_offered_and_insists_on_it_given_an_authority(mysql_account, mysql, stranger):
    engine_for(mysql_account[0]).check()  # the account has REQUIRE SSL
    assert "SSL" in refusal(f"{mysql.create()}?ssl_ca={stranger}")


def test_trino_trusts_the_urls_authority_and_no_other(trino_account, stranger, monkeypatch):
    url, server = trino_account
    assert "certificate" in refusal(url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(server.authority))
    engine_for(url).check()
    assert "certificate" in refusal(f"{url}?ssl_ca={stranger}")


def test_trinos_password_never_travels_over_http(trino_account, monkeypatch):
    url, server = trino_account
    url += f"?ssl_ca={server.authority}"
    secure, plain = f"127.0.0.1:{server.tls_port}", f"127.0.0.1:{server.port}"
    assert "SSL" in refusal(url.replace(secure, plain))

    # Behind a proxy whose headers it ignores, a coordinator sends its client on to an http:// address.
    process = TrinoRequest.process

    def behind_a_proxy(request, response):
        page = process(request, response)
        page.next_uri = page.next_uri and page.next_uri.replace(f"https://{secure}", f"http://{plain}")
        return page

    monkeypatch.setattr(TrinoRequest, "process", behind_a_proxy)
    assert "process-forwarded" in refusal(url)
