"""Throwaway MariaDB, MySQL and Trino servers, on loopback."""

import getpass
import os
import re
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.programs import free_port, need, wait_until

WAREHOUSES = {"mysql", "trino"}  # engines, and the fixtures that give their servers
INSTALLED = Path(__file__).parents[2] / ".venv" / "warehouses" / "bin"  # where .ci/run puts Trino
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
STATEMENT = re.compile(r"(?:--[^\n]*|'[^']*'|[^;])+")
# What the tests' scripts declare and Trino lacks.
KEYS = re.compile(
    r",\s*(?:PRIMARY|FOREIGN) KEY \([^)]*\)(?: REFERENCES \S+ \([^)]*\))?| PRIMARY KEY| REFERENCES \w+(?: ?\([^)]*\))?"
)


class Warehouse:
    def __init__(self, port):
        self.port = port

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
        return f"trino://steward@127.0.0.1:{self.port}/memory/{schema}"

    @staticmethod
    def change(url, script):
        import trino

        parts = urlsplit(url)
        schema = parts.path.split("/")[2] or "default"
        with closing(trino.dbapi.connect(parts.hostname, parts.port, "owner", catalog="memory", schema=schema)) as own:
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


@contextmanager
def mysql_server():
    """MariaDB, unless the PATH has MySQL's own server. TEST_MYSQL_PORT names one that is running already."""
    import pymysql

    if port := os.environ.get("TEST_MYSQL_PORT"):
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
        with _running([program, *own, *options], folder):
            wait_until(lambda: server.create(), errors=pymysql.OperationalError)
            yield server


@contextmanager
def trino_server():
    """With two catalogs, memory and other. TEST_TRINO_PORT names one that is running already."""
    import trino

    if port := os.environ.get("TEST_TRINO_PORT"):
        yield Trino(int(port))
        return
    prefix, server = need("trino-server", also=[INSTALLED]).parents[1], Trino(free_port())
    home = prefix / "opt" / "trino-server"
    with tempfile.TemporaryDirectory(prefix="steward-trino-") as name:
        folder = Path(name)
        for part in ("plugin", "etc/catalog"):
            (folder / part).mkdir(parents=True)
        (folder / "plugin" / "memory").symlink_to(home / "plugin" / "memory")
        for catalog in ("memory", "other"):  # not tpch, whose text takes a third of the heap
            (folder / "etc" / "catalog" / f"{catalog}.properties").write_text("connector.name=memory\n")
        (folder / "config").write_text(
            f"node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={server.port}\nhttp-server.log.enabled=false\n"
            f"discovery.uri=http://127.0.0.1:{server.port}\nquery.max-history=10\nquery.min-expire-age=10s\n"
        )
        java = [prefix / "lib/jvm/bin/java", "-Xmx1G", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M"]
        java += ["-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", "-Dconfig=config"]
        with _running([*java, "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"], folder):
            # It answers HTTP well before it can run a query.
            probe = "CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS n"
            wait_until(lambda: not server.change(server.url(""), probe), errors=trino.exceptions.Error, seconds=240)
            yield server


@contextmanager
def _running(command, folder):
    with subprocess.Popen(command, cwd=folder, **QUIET) as process:
        try:
            yield
        finally:
            process.kill()
