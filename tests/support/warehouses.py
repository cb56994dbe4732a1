"""Throwaway MariaDB, MySQL and Trino servers, on loopback."""

import getpass
import hashlib
import json
import os
import re
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.paths import ROOT
from tests.support.programs import free_port, need, wait_until

WAREHOUSES = {"mysql", "trino"}  # engines, and the fixtures that give their servers
INSTALLED = ROOT / ".venv" / "warehouses" / "bin"  # where .ci/run puts Trino
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PASSWORD = "p@ss:w/rd%41 #?+é"  # of the user steward
STATEMENT = re.compile(r"(?:--[^\n]*|'[^']*'|[^;])+")
# What the tests' scripts declare and Trino lacks.
KEYS = re.compile(
    r",\s*(?:PRIMARY|FOREIGN) KEY \([^)]*\)(?: REFERENCES \S+ \([^)]*\))?| PRIMARY KEY| REFERENCES \w+(?: ?\([^)]*\))?"
)


class Warehouse:
    def __init__(self, port, tls_port=None, authority=None):
        self.port, self.tls_port, self.authority = port, tls_port, authority

    def create(self, script=""):
        """Make a new schema, run the script in it and return its URL."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.change(self.url(""), f"CREATE SCHEMA {name}")
        self.change(self.url(name), script)
        return self.url(name)


class MySQL(Warehouse):
    def url(self, schema):
        return f"mysql://root@127.0.0.1:{self.port}/{schema}"

    @staticmethod
    def change(url, script):
        import pymysql

        parts, mode = urlsplit(url), "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT"
        with pymysql.connect(
            host=parts.hostname, port=parts.port, user="root", database=parts.path[1:], sql_mode=mode, autocommit=True
        ) as connection:
            for statement in _statements(script):
                # TEXT cannot be a key, and a reference counts only as a clause of its own.
                statement = re.sub(r"(?<!AS) TEXT\b", " VARCHAR(255)", statement)
                statement = re.sub(r"(\w+) INTEGER REFERENCES (\w+)(?: ?\(id\))?", _foreign_key, statement)
                connection.query(statement)


class Trino(Warehouse):
    def url(self, schema):
        return f"trino://writer@127.0.0.1:{self.port}/memory/{schema}"

    @staticmethod
    def change(url, script, user="owner"):
        import trino

        parts = urlsplit(url)
        schema = parts.path.split("/")[2] or "default"
        with closing(trino.dbapi.connect(parts.hostname, parts.port, user, catalog="memory", schema=schema)) as own:
            for statement in _statements(script):
                statement = re.sub(r"\bTEXT\b", "VARCHAR", KEYS.sub("", statement).replace(" NOT NULL,", ","))
                if statement.startswith("INSERT"):
                    statement = _typed_insert(own.cursor(), statement)
                own.cursor().execute(statement).fetchall()


def _foreign_key(found):
    return f"{found[1]} INTEGER, FOREIGN KEY ({found[1]}) REFERENCES {found[2].lower()} (id)"


def _typed_insert(cursor, statement):
    """Trino does not take a string for a date."""
    table, rows = re.fullmatch(r"INSERT INTO (.+?) (VALUES.*|SELECT.*)", statement, re.DOTALL).groups()
    types = [column.type_code for column in cursor.execute(f"SELECT * FROM {table} LIMIT 0").description]
    casts = ", ".join(f"CAST(c{place} AS {name})" for place, name in enumerate(types))
    return f"INSERT INTO {table} SELECT {casts} FROM ({rows}) t({', '.join(f'c{n}' for n in range(len(types)))})"


def _statements(script):
    found = (re.sub(r"(?m)^--.*", "", each).strip() for each in STATEMENT.findall(script))
    return filter(None, found)


def documented(language):
    """Return the block in that language from docs/engines.md, which makes Steward's account."""
    [block] = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "engines.md").read_text(), re.DOTALL)
    return block


def make_authority(folder):
    """Write ca.pem, and server.pem with a key and a certificate that is for 127.0.0.1 and not for localhost."""
    new = [need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.crt -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false",
    ):
        subprocess.run([*new, *options.split()], cwd=folder, check=True, **QUIET)
    (folder / "server.pem").write_text((folder / "server.key").read_text() + (folder / "server.crt").read_text())
    return folder / "ca.pem"


@contextmanager
def mysql_server(*, tls=False):
    """MariaDB, unless the PATH has MySQL's own server. TEST_MYSQL_PORT names one that is running already."""
    import pymysql

    if not tls and (port := os.environ.get("TEST_MYSQL_PORT")):
        yield MySQL(int(port))
        return
    program, server = need("mysqld", "mariadbd", also=["/usr/sbin"]).resolve(), MySQL(free_port())
    with tempfile.TemporaryDirectory(prefix="steward-mysql-") as folder:
        own = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        if program.name == "mariadbd":
            setup = [need("mariadb-install-db"), *own, "--auth-root-authentication-method=normal", "--skip-test-db"]
        else:
            setup = [program, *own, "--initialize-insecure"]
        subprocess.run(setup, check=True, **QUIET)
        options = [f"--port={server.port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--loose-mysqlx=0"]
        options += ["--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0", "--skip-log-bin"]
        if tls:
            server.tls_port, server.authority = server.port, make_authority(Path(folder))
            options += [f"--ssl-cert={folder}/server.crt", f"--ssl-key={folder}/server.key"]
        with _running([program, *own, *options], folder):
            wait_until(lambda: server.create(), errors=pymysql.OperationalError)
            yield server


@contextmanager
def trino_server():
    """With the catalogs memory, other and tpch. TEST_TRINO_PORT names one that is running already."""
    import trino

    if port := os.environ.get("TEST_TRINO_PORT"):
        yield Trino(int(port))
        return
    prefix = need("trino-server", also=[INSTALLED]).parents[1]
    home = prefix / "opt" / "trino-server"
    with tempfile.TemporaryDirectory(prefix="steward-trino-") as name:
        folder = Path(name)
        for part in ("plugin", "etc/catalog"):
            (folder / part).mkdir(parents=True)
        for plugin in ("memory", "tpch", "password-authenticators"):
            (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        server = Trino(free_port(), free_port(), make_authority(folder))
        for path, text in _trino_files(server).items():
            (folder / path).write_text("\n".join(text.split()))
        # tpch keeps 300 MB of text in one array.
        java = [prefix / "lib/jvm/bin/java", "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M"]
        java += ["-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", "-Dconfig=config"]
        with _running([*java, "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"], folder):
            # It answers HTTP well before it can run a query.
            probe = "CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS n"
            wait_until(lambda: not server.change(server.url(""), probe), errors=trino.exceptions.Error, seconds=240)
            yield server


def _trino_files(server):
    """Over HTTP anyone may do anything, but for steward, who has the manual's rules. HTTPS asks for the password."""
    rules = json.loads(documented("json").replace("hive|iceberg", "memory|tpch"))
    rules["catalogs"].append({"user": "owner|writer", "allow": "all"})
    hashed = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), b"salt", 1000).hex()
    return {
        # A query that has ended is forgotten after min-expire-age, even if its client has yet to hear of it.
        "config": f"""
            node.environment=test node.bind-ip=127.0.0.1 node.internal-address=127.0.0.1
            discovery.uri=http://127.0.0.1:{server.port} query.max-history=10 query.min-expire-age=1m
            http-server.http.port={server.port} http-server.log.enabled=false
            http-server.https.enabled=true http-server.https.port={server.tls_port}
            http-server.https.keystore.path=server.pem internal-communication.shared-secret={uuid.uuid4().hex}
            http-server.authentication.type=PASSWORD http-server.authentication.allow-insecure-over-http=true
        """,
        "etc/catalog/memory.properties": "connector.name=memory",
        "etc/catalog/other.properties": "connector.name=memory",
        "etc/catalog/tpch.properties": "connector.name=tpch",
        "etc/password-authenticator.properties": "password-authenticator.name=file file.password-file=passwords",
        "etc/access-control.properties": "access-control.name=file security.config-file=rules.json",
        "passwords": f"steward:1000:{b'salt'.hex()}:{hashed}",
        "rules.json": json.dumps(rules),
    }


@contextmanager
def _running(command, folder):
    with subprocess.Popen(command, cwd=folder, **QUIET) as process:
        try:
            yield
        finally:
            process.kill()
