"""Real database servers on loopback, and a plain client for them that shares no code with the product.

with fresh_database("postgresql") as database:
    database.run("CREATE TABLE t (id int)")
    assert database.rows("SELECT * FROM t") == []
"""

import asyncio
import atexit
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import aiosqlite
import asyncmy
import asyncpg

from hack.process import Process, free_port, listens
from hack.tools import conda_prefix, debian_prefix, library_path
from tests.support.certificates import lax_authority

SERVERS = ("postgresql", "mysql", "mariadb")
KINDS = (*SERVERS, "sqlite")
POOLERS = ("pgbouncer-session", "pgbouncer-transaction")
USER, PASSWORD = "tester", "s3cret-of-the-tests"
# PostgreSQL and PgBouncer refuse to run as root. They get another user, and keep root's access to files.
_AS_DAEMON = [
    *("setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups"),
    *("--inh-caps=+dac_override", "--ambient-caps=+dac_override", "--securebits=+no_setuid_fixup"),
]
_NOT_AS_ROOT = _AS_DAEMON if os.geteuid() == 0 else []


class Database:
    """One connection, which commits each statement unless it runs BEGIN. It serves in async tests too."""

    def __init__(self, kind: str, url: str) -> None:
        self.kind = kind
        self.url = url
        self._connection = _wait(self._connect())

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.rows(statement)

    def script(self, file: Path) -> None:
        self.run(*filter(str.strip, file.read_text().split(";\n")))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in _wait(self._fetch(query))]

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]

    def reconnect(self) -> None:
        self.close()
        self._connection = _wait(self._connect())

    def close(self) -> None:
        mysql = self.url.startswith("mysql")
        _wait(self._connection.ensure_closed() if mysql else self._connection.close())

    async def _connect(self) -> Any:
        if self.kind == "postgresql":
            return await asyncpg.connect(self.url)
        url = urlsplit(self.url)
        if self.kind == "sqlite":
            return await aiosqlite.connect(url.path[1:], isolation_level=None)
        return await asyncmy.connect(
            host=url.hostname,
            port=url.port,
            user=url.username,
            password=url.password,
            database=url.path[1:] or None,
            autocommit=True,
            allow_public_key_retrieval=True,
        )

    async def _fetch(self, query: str) -> Any:
        if self.kind == "postgresql":
            return await self._connection.fetch(query)
        if self.kind == "sqlite":
            return await self._connection.execute_fetchall(query)
        async with self._connection.cursor() as cursor:
            await cursor.execute(query)
            return await cursor.fetchall()


class Server:
    """Its time zone is not UTC and MySQL's modes are lax, so that nothing works by luck."""

    def __init__(self, kind: str, folder: Path, *, durable: bool = False) -> None:
        self.kind = kind
        self.folder = folder
        self.port = free_port()
        scheme = "postgresql" if kind == "postgresql" else "mysql"
        self.url = f"{scheme}://{USER}:{PASSWORD}@127.0.0.1:{self.port}"
        self.admin_url = f"{self.url}/{'postgres' if kind == 'postgresql' else ''}"
        self._durable = durable
        command, env = {"postgresql": self._postgresql, "mysql": self._mysql, "mariadb": self._mariadb}[
            kind
        ]()
        self.process = Process(command, folder / f"{kind}.log", env, ready=self._answers)

    def __enter__(self) -> Self:
        self.process.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.kind == "postgresql" and self.process.exit_code is None:
            # Its quickest way out that still gives back its shared memory.
            os.kill(self.process.pid, signal.SIGQUIT)
            self.process.stop()
        self.process.kill()

    @contextmanager
    def database(self) -> Iterator[Database]:
        name = f"test_{secrets.token_hex(4)}"
        with closing(Database(self.kind, self.admin_url)) as admin:
            admin.run(f"CREATE DATABASE {name}")
        with closing(Database(self.kind, f"{self.url}/{name}")) as database:
            yield database

    def _answers(self) -> bool:
        try:
            Database(self.kind, self.admin_url).close()
        except (OSError, asyncpg.PostgresError, asyncmy.MySQLError):
            return False
        return True

    def _postgresql(self) -> tuple[list[str], dict[str, str]]:
        programs = conda_prefix("postgresql=18") / "bin"
        (self.folder / "password").write_text(PASSWORD)
        options = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256", "--locale=C", "-EUTF8"]
        self._prepare([*_NOT_AS_ROOT, f"{programs}/initdb", "--no-sync", *options, "data"])
        settings = [f"--port={self.port}", "--unix_socket_directories=", "--timezone=America/Lima"]
        quick = [] if self._durable else ["--fsync=off"]
        return [*_NOT_AS_ROOT, f"{programs}/postgres", "-Ddata", "-h127.0.0.1", *settings, *quick], {}

    def _mysql(self) -> tuple[list[str], dict[str, str]]:
        server = [f"{conda_prefix('mysql-server=9')}/bin/mysqld", *self._mysql_options(), "--mysqlx=off"]
        self._prepare([*server, "--initialize-insecure"])
        return [*server, *self._mysql_login()], {}

    def _mariadb(self) -> tuple[list[str], dict[str, str]]:
        """Needs no system tables to be made first, as it is told to check no login."""
        prefix = debian_prefix("mariadb-server-core")
        (self.folder / "data").mkdir()
        server = [f"{prefix}/usr/sbin/mariadbd", *self._mysql_options(), f"--basedir={prefix}/usr"]
        return [*server, "--skip-grant-tables", "--skip-ssl"], _libraries(prefix)

    def _mysql_options(self) -> list[str]:
        return [
            "--no-defaults",
            *(["--user=root"] if os.geteuid() == 0 else []),
            f"--datadir={self.folder}/data",
            f"--socket={self.folder}/socket",
            f"--port={self.port}",
            "--bind-address=127.0.0.1",
            "--skip-log-bin",
            "--performance-schema=off",
            "--character-set-server=utf8mb4",
            "--default-time-zone=-05:00",
            "--sql-mode=",
            *([] if self._durable else ["--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0"]),
        ]

    def _mysql_login(self) -> list[str]:
        (self.folder / "login.sql").write_text(
            f"CREATE USER IF NOT EXISTS {USER} IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
        )
        return [f"--init-file={self.folder}/login.sql"]

    def _prepare(self, command: list[str]) -> None:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def server(kind: str) -> Server:
    """Started on first use, and shared until the process ends."""
    folder = Path(tempfile.mkdtemp(prefix=f"headrace-{kind}-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    started = Server(kind, folder).__enter__()
    atexit.register(started.__exit__)
    return started


@cache
def pgbouncer(mode: str) -> str:
    """The address of a PgBouncer that demands TLS, in front of the shared PostgreSQL."""
    backend, port, prefix = server("postgresql"), free_port(), debian_prefix("pgbouncer")
    (folder := backend.folder / mode).mkdir()
    lax_authority(folder, "localhost")
    (folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={backend.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"pool_mode = {mode}\nserver_round_robin = 1\nserver_idle_timeout = 1\n"
        "query_wait_timeout = 30\n"
        "auth_type = scram-sha-256\nauth_file = users\n"
        "client_tls_sslmode = require\nclient_tls_cert_file = tls.crt\nclient_tls_key_file = tls.key\n"
    )
    command = [*_NOT_AS_ROOT, f"{prefix}/usr/sbin/pgbouncer", "pgbouncer.ini"]
    process = Process(command, folder / "pgbouncer.log", _libraries(prefix), ready=lambda: listens(port))
    atexit.register(process.__enter__().kill)
    return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}"


def _libraries(prefix: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": library_path(prefix)}


@contextmanager
def fresh_database(kind: str) -> Iterator[Database]:
    """For one of POOLERS, `url` leads through the pooler, while the test's own connection is direct."""
    if kind in POOLERS:
        with server("postgresql").database() as database:
            database.url = pgbouncer(kind.removeprefix("pgbouncer-")) + urlsplit(database.url).path
            yield database
    elif kind in SERVERS:
        with server(kind).database() as database:
            yield database
    else:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Database(kind, f"sqlite:///{folder}/test.db")) as database,
        ):
            yield database


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _wait(work: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()
