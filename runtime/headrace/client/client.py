"""One namespace's queues and flows, through the gateway."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import msgspec

from headrace.client.errors import ApiError
from headrace.client.transport import NO_READ_TIMEOUT, TIMEOUT, Query, decode, encode, fetch, stream

BATCH_MESSAGES = 5_000
BATCH_BYTES = 4 << 20

Json = dict[str, Any]
Duration = str | float | timedelta  # such as "1h30m", or seconds


class Receipt(msgspec.Struct, gc=False):
    """Proof that a job is stored."""

    id: str
    duplicate: bool = False  # it was there already, and has not been stored again
    ref: str | None = None  # names the job alone, for `cancel`, `redrive`, `journal` and `wait`


class _Stored(msgspec.Struct):
    jobs: list[Receipt]


_decode_stored = msgspec.json.Decoder(_Stored).decode


class Client:
    """Adds jobs and, with the `manage` token, manages them. Every failure raises ApiError.

    A call that is safe to repeat is repeated for `patience` seconds while the gateway is unreachable.
    Adding jobs is such a call, because each request carries an Idempotency-Key.
    """

    def __init__(
        self,
        url: str,
        *,
        namespace: str,
        token: str,
        patience: float = 30,
        session: aiohttp.ClientSession | None = None,
    ) -> None:
        self.namespace = namespace
        self._base = f"{url.rstrip('/')}/v1{_path('namespaces', namespace)}"
        self._headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}
        self._patience = patience
        self._lent_session = session
        self._own_session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._own_session:
            await self._own_session.close()
            self._own_session = None

    # Adding jobs

    async def publish(
        self,
        queue: str,
        message: Any,
        *,
        delay: Duration | None = None,
        key: str | None = None,
        id: str | None = None,
    ) -> Receipt:
        """Stores one message. `key` and `id` are templates, such as `{{message.customer}}`."""
        path = _path("queues", queue, "messages")
        return (await self._add(path, encode(message), _job_options(delay, key, id)))[0]

    async def publish_many(
        self,
        queue: str,
        messages: Iterable[Any],
        *,
        delay: Duration | None = None,
        key: str | None = None,
        id: str | None = None,
    ) -> list[Receipt]:
        """Stores messages in order, thousands to a request. On failure, see `ApiError.stored`."""
        batches = self.publish_lines(queue, map(encode, messages), delay=delay, key=key, id=id)
        return [receipt async for batch in batches for receipt in batch]

    async def publish_lines(
        self,
        queue: str,
        lines: Iterable[bytes],
        *,
        delay: Duration | None = None,
        key: str | None = None,
        id: str | None = None,
        check_only: bool = False,
    ) -> AsyncIterator[list[Receipt]]:
        """Stores lines of JSON, given without their line ends, and yields each request's receipts."""
        path = _path("queues", queue, "messages")
        first_line, stored = 1, 0
        for batch in _batches(lines):
            query = _job_options(delay, key, id) | {"firstLine": first_line, "checkOnly": check_only or None}
            try:
                receipts = await self._add(path, b"\n".join(batch), query, "application/jsonl")
            except ApiError as error:
                error.stored = stored
                raise
            first_line += len(batch)
            stored += len(receipts)
            yield receipts

    async def start(
        self,
        flow: str,
        input: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        delay: Duration | None = None,
        key: str | None = None,
        id: str | None = None,
    ) -> Receipt:
        """Queues a run. Only the `manage` token may override `params`."""
        body = encode({"input": input, "params": params or {}})
        return (await self._add(_path("flows", flow, "runs"), body, _job_options(delay, key, id)))[0]

    # Queues

    async def queues(self) -> list[Json]:
        """Every queue, with its counts as they are now."""
        return list((await self._get("/queues"))["queues"])

    async def queue(self, name: str) -> Json:
        return await self._get(_path("queues", name))

    async def in_force(self, queue: str, generation: int) -> bool:
        """Whether the queue's workers obey this generation of its spec, or a later one."""
        return bool((await self._get(_path("queues", queue, "in-force"), generation=generation))["inForce"])

    async def jobs(
        self,
        queue: str,
        *,
        state: str | None = None,
        where: str | None = None,
        contains: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Json:
        """A page `{jobs, next}`. A search may give a short page: go on until `next` is None."""
        path = _path("queues", queue, "jobs")
        return await self._get(path, state=state, where=where, contains=contains, limit=limit, cursor=cursor)

    async def purge(self, queue: str, states: Sequence[str] = ("waiting", "delayed")) -> int:
        """Removes the jobs in these states, and says how many."""
        return int((await self._change(_path("queues", queue, "purge"), states=states))["purged"])

    async def cancel(self, queue: str, job: str) -> None:
        """Removes the job with this ref or id, and stops it if it is running."""
        await self._change(_path("queues", queue, "cancel"), id=job)

    async def redrive(
        self,
        queue: str,
        ids: Sequence[str] = (),
        *,
        all: bool = False,
        where: str | None = None,
        to: str | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> int:
        """Queues dead jobs again, or moves jobs `to` another queue, and says how many."""
        path = _path("queues", queue, "redrive")
        total, cursor = 0, None
        while True:
            done = await self._change(path, ids=ids, all=all, where=where, to=to, cursor=cursor)
            total, cursor = total + int(done["redriven"]), done["next"]
            if progress:
                progress(total)
            if cursor is None:
                return total

    # The journal

    async def journal(self, **filters: str | int | None) -> Json:
        """A page `{records, next}`, newest first.

        Filters: `queue`, `flow`, `job`, `outcome`, `since` and `until` (a duration ago, or a time);
        and `limit` and `cursor`.
        """
        return await self._get("/journal", **filters)

    async def follow(self, **filters: str | int | None) -> AsyncIterator[list[Json]]:
        """Run records as they are written, a few at a time, with none missed over a lost connection.

        It takes the journal's filters, and `last`: how many earlier records to begin with.
        """
        url, cursor, deadline = f"{self._base}/journal/follow", None, None
        while True:
            try:
                query = filters | {"cursor": cursor}
                async for news in stream(self._session, url, query=query, headers=self._headers):
                    cursor, deadline = news["next"], None
                    if news["records"]:
                        yield news["records"]
            except ApiError as error:
                deadline = deadline or time.monotonic() + self._patience
                if not error.transient or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.5)

    async def wait(self, flow: str, job: str, *, since: str | None = None) -> Json:
        """The record of a started run's last attempt. `since` says how far back to look for it."""
        path, cursor = _path("flows", flow, "result"), None
        while True:
            result = await self._get(
                path, job=job, wait="20s", since=None if cursor else since, cursor=cursor
            )
            if result["record"]:
                return dict(result["record"])
            cursor = result["next"]

    async def notifications(self, *, flow: str | None = None, limit: int | None = None) -> list[Json]:
        """What flows have raised, newest first."""
        return list((await self._get("/notifications", flow=flow, limit=limit))["notifications"])

    # Flows

    async def progress(self, flow: str) -> Json:
        """The flow's newest run, live: `{running, steps}`."""
        return await self._get(_path("flows", flow, "progress"))

    async def trial(
        self,
        flow: str,
        input: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        sample: int = 100,
        dry_run: bool = False,
    ) -> Json:
        """Runs a flow in one of its pods without queueing it. Returns the record with its messages."""
        body = encode({"input": input, "params": params or {}, "sample": sample, "dryRun": dry_run})
        url = self._base + _path("flows", flow, "trials")
        answer = await fetch(
            self._session, "POST", url, body=body, headers=self._headers, timeout=NO_READ_TIMEOUT
        )
        return dict(decode(answer))

    async def state(self, flow: str) -> Json:
        """What the flow's steps remember, by step name."""
        return dict((await self._get(_path("flows", flow, "state")))["state"])

    async def set_state(self, flow: str, step: str, value: Any) -> None:
        await self.request("PUT", _path("flows", flow, "state", step), body=encode(value))

    async def reset_state(self, flow: str, step: str) -> None:
        await self.request("DELETE", _path("flows", flow, "state", step))

    # Tokens

    async def rotate(self, key: str, grace: str | None = None) -> None:
        """Replaces a token in its Secret. The old one stays good for `grace`, by default an hour."""
        await self._change("/rotate", key=key, grace=grace)

    # Requests

    async def request(
        self, method: str, path: str, *, query: Query | None = None, body: bytes | None = None
    ) -> bytes:
        """Sends one request, once, to a path below the namespace's, and returns the answer's JSON."""
        return await fetch(
            self._session, method, self._base + path, query=query, body=body, headers=self._headers
        )

    async def _get(self, path: str, **query: Any) -> Json:
        return dict(decode(await self._fetch_with_retries("GET", path, query, None, self._headers)))

    async def _change(self, path: str, **fields: Any) -> Json:
        return dict(decode(await self.request("POST", path, body=encode(fields))))

    async def _add(
        self, path: str, body: bytes, query: Query, kind: str = "application/json"
    ) -> list[Receipt]:
        headers = self._headers | {"Content-Type": kind, "Idempotency-Key": os.urandom(16).hex()}
        return _decode_stored(await self._fetch_with_retries("POST", path, query, body, headers)).jobs

    async def _fetch_with_retries(
        self, method: str, path: str, query: Query, body: bytes | None, headers: Mapping[str, str]
    ) -> bytes:
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            try:
                return await fetch(
                    self._session, method, self._base + path, query=query, body=body, headers=headers
                )
            except ApiError as error:
                if not error.transient or time.monotonic() + pause > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, 2)

    @property
    def _session(self) -> aiohttp.ClientSession:
        if self._lent_session:
            return self._lent_session
        if not self._own_session:  # made late, because it needs a running loop
            self._own_session = aiohttp.ClientSession(timeout=TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())
        return self._own_session


def _path(*segments: str) -> str:
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def _job_options(delay: Duration | None, key: str | None, id: str | None) -> Json:
    if isinstance(delay, timedelta):
        delay = delay.total_seconds()
    if isinstance(delay, int | float):
        delay = f"{round(delay * 1000)}ms"
    return {"delay": delay, "key": key, "id": id}


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if size >= BATCH_BYTES or len(batch) == BATCH_MESSAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
