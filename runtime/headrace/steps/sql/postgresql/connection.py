"""Sends statements through libpq without blocking. psycopg's cursors would halve the rate of look-ups."""

import asyncio
import os
import select
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

import psycopg
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

from headrace.steps.core.errors import StepError
from headrace.steps.sql import session
from headrace.steps.sql.address import Address, is_loopback
from headrace.steps.sql.postgresql.errors import ServerError, connect_failure, wants_clear_password
from headrace.steps.sql.postgresql.options import libpq_options

_MOST_PREPARED = 100
_STALE_STATEMENT = "0A000"  # "cached plan must not change result type"
_COPYING = {ExecStatus.COPY_IN, ExecStatus.COPY_OUT, ExecStatus.COPY_BOTH}


class Connection:
    """Raises ServerError for a refused statement, and psycopg.OperationalError when it breaks."""

    def __init__(self, connection: psycopg.AsyncConnection[Any], server: str, files: ExitStack) -> None:
        self.info = connection.info
        self.server = server  # as the address names it, whichever of several hosts has answered
        self.prepares = False  # whether statements with parameters are kept on the server
        self._connection = connection
        self._files = files
        self._libpq = connection.pgconn
        self._socket = self._libpq.socket
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._prepared: dict[str, bytes] = {}
        self._prepared_count = 0

    @classmethod
    async def open(cls, address: Address) -> Self:
        with ExitStack() as files:
            options = libpq_options(address, files)
            server = f"{options.get('host') or options.get('hostaddr')}:{options.get('port', 5432)}"
            try:
                return cls(await _connect(options), server, files.pop_all())
            except psycopg.Error as error:
                raise connect_failure(error) from None

    async def close(self) -> None:
        try:
            if self._libpq.transaction_status == TransactionStatus.ACTIVE:
                with suppress(psycopg.Error):
                    await self._connection.cancel_safe(timeout=session.CLOSE_TIMEOUT)
        finally:
            self._libpq.finish()
            self._files.close()

    @property
    def alive(self) -> bool:
        """A server sends something to an idle connection when it is about to close it."""
        return not self._connection.closed and not self._poll.poll(0)

    @property
    def in_transaction(self) -> bool:
        return self._libpq.transaction_status != TransactionStatus.IDLE

    async def run(self, script: str) -> PGresult:
        """Runs statements with no parameters, and gives the result of the last."""
        self._libpq.send_query(script.encode())
        return await self._result()

    async def execute(self, sql: str, arguments: Sequence[str | None], *, reuse: bool = True) -> PGresult:
        """Every parameter must have the type `text`. The server checks its encoding."""
        values = [None if each is None else each.encode(errors="surrogatepass") for each in arguments]
        formats = [Format.BINARY] * len(values)  # libpq would cut the text format at a NUL.
        name = self._prepared.get(sql)
        if name is None and reuse and values and self.prepares and self._prepared_count < _MOST_PREPARED:
            name = await self._prepare(sql)
        if name is not None:
            self._libpq.send_query_prepared(name, values, formats)
            try:
                return await self._result()
            except ServerError as error:
                if error.state != _STALE_STATEMENT or self.in_transaction:
                    raise
                del self._prepared[sql]
        self._libpq.send_query_params(sql.encode(), values, None, formats)
        return await self._result()

    async def parameter_types(self, sql: str) -> list[int]:
        """The OIDs that the server infers."""
        self._libpq.send_prepare(b"", sql.encode())
        await self._result()
        self._libpq.send_describe_prepared(b"")
        described = await self._result()
        return [described.param_type(index) for index in range(described.nparams)]

    async def copy(self, statement: str, data: Iterable[bytes]) -> int:
        """Runs a COPY FROM STDIN, and returns the number of rows."""
        self._libpq.send_query(statement.encode())
        await self._result(copy=True)
        for piece in data:
            while not self._libpq.put_copy_data(piece):
                await self._flush()
            await self._flush()
        while not self._libpq.put_copy_end():
            await self._flush()
        return (await self._result()).command_tuples or 0

    async def _prepare(self, sql: str) -> bytes:
        self._prepared_count += 1
        name = b"headrace_%d" % self._prepared_count
        self._libpq.send_prepare(name, sql.encode())
        await self._result()
        self._prepared[sql] = name
        return name

    async def _result(self, *, copy: bool = False) -> PGresult:
        await self._flush()
        results = []
        while True:
            while self._libpq.is_busy():
                await self._ready()
            if (result := self._libpq.get_result()) is None:
                break
            if result.status in _COPYING:
                if copy:
                    return result
                raise StepError.plain("COPY cannot use STDIN or STDOUT here; use `writeSql` or `readSql`")
            results.append(result)
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise ServerError(result)
        return results[-1]

    async def _flush(self) -> None:
        while self._libpq.flush():
            await self._ready(writing=True)

    async def _ready(self, *, writing: bool = False) -> None:
        """Waits for the socket, and takes in what has come: the server may not read until it can write."""
        loop = asyncio.get_running_loop()
        ready = loop.create_future()
        loop.add_reader(self._socket, _wake, ready)
        if writing:
            loop.add_writer(self._socket, _wake, ready)
        try:
            await ready
        finally:
            if writing:
                loop.remove_writer(self._socket)
            loop.remove_reader(self._socket)
        self._libpq.consume_input()


def _wake(ready: asyncio.Future[None]) -> None:
    if not ready.done():
        ready.set_result(None)


async def _connect(options: dict[str, Any]) -> psycopg.AsyncConnection[Any]:
    """A server that asks for the password itself gets it only over TLS, unless the address says otherwise."""
    hosts = (options.get("hostaddr") or options.get("host") or "localhost").split(",")
    may_fall_back = options.get("sslmode", os.environ.get("PGSSLMODE", "prefer")) in ("prefer", "allow")
    if may_fall_back and "require_auth" not in options and not all(map(is_loopback, hosts)):
        try:
            return await psycopg.AsyncConnection.connect(**options, require_auth="!password")
        except psycopg.OperationalError as error:
            if not wants_clear_password(error):
                raise
        options = options | {"sslmode": "require"}
    return await psycopg.AsyncConnection.connect(**options)
