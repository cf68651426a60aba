"""The lease that gives a pod the right to run a queue's jobs, and when it expires."""

import asyncio
import contextlib
import secrets
import time
from collections import deque
from collections.abc import Callable, Mapping

from headrace.broker.errors import BrokerError, Conflict, Unavailable
from headrace.broker.formats import LeaseReport, decode
from headrace.broker.nats.stream import Stored
from headrace.broker.storage import QueueStorage
from headrace.broker.tasks import within

LEASE_SECONDS = 15.0  # An election among three NATS servers can take ten.
RENEWAL = 2.0
MARGIN = 2.0  # A holder stops this long before anyone may evict it.


class LeaseLost(BrokerError):
    """Others have taken over this lease's jobs. Drop everything, and take a new lease."""


class Lease:
    def __init__(self, storage: QueueStorage, describe: Callable[[], LeaseReport]) -> None:
        self.id = secrets.token_hex(6)
        self.key = f"{storage.keys.leases}.{self.id}"
        self.valid_until = 0.0  # on the monotonic clock
        self._kv = storage.kv
        self._describe = describe
        self._revision = 0
        self._renewals: deque[tuple[float, int]] = deque()  # when each was confirmed, and its revision
        self._outlived = 0
        self._steady_since = 0.0
        self._writing = asyncio.Lock()
        self._news = asyncio.Event()
        self._sent_at = -RENEWAL
        self._report: LeaseReport | None = None

    @property
    def valid(self) -> bool:
        return time.monotonic() < self.valid_until

    def touch(self) -> None:
        """Has the report written now, if it has changed."""
        if not self._report or _gist(self._describe()) != _gist(self._report):
            self._news.set()

    def has_expired(self, revision: int) -> bool:
        """Whether another lease, last renewed at this revision, has expired.

        It compares no two clocks: that renewal came before one of ours which is now a whole lease old.
        After an outage it says no for a while, so that the others have time to renew as well.
        """
        now = time.monotonic()
        self._age_renewals(now)
        return revision < self._outlived and self.valid and now > self._steady_since + RENEWAL + 1

    def _age_renewals(self, now: float) -> None:
        while self._renewals and self._renewals[0][0] <= now - LEASE_SECONDS:
            _, self._outlived = self._renewals.popleft()

    async def keep(self) -> None:
        while True:
            pause = RENEWAL / 2 if self._report and self._report.runs else RENEWAL
            await within(self._sent_at + pause - time.monotonic(), self._news)
            self._news.clear()
            try:
                await self.renew()
            except Unavailable:
                self._news.set()
                await asyncio.sleep(0.2)

    async def renew(self) -> None:
        async with self._writing:
            while True:
                try:
                    return await self._write()
                except Conflict:  # Either a write of ours whose answer was lost, or an eviction.
                    report, self._revision = await self._kv.get(self.key, LeaseReport)
                    if report is None:
                        self.valid_until, self._revision = 0.0, -1

    async def _write(self) -> None:
        if self._revision < 0:
            raise LeaseLost
        sent_at, report = time.monotonic(), self._describe()
        self._revision = await self._kv.put(self.key, report, expect=self._revision, timeout=RENEWAL)
        now = time.monotonic()
        if now > self.valid_until - LEASE_SECONDS + MARGIN + 2 * RENEWAL:
            self._steady_since = now
        self._sent_at, self._report, self.valid_until = sent_at, report, sent_at + LEASE_SECONDS - MARGIN
        self._renewals.append((now, self._revision))
        self._age_renewals(now)

    async def give_up(self) -> None:
        self.valid_until = 0.0
        with contextlib.suppress(Unavailable):  # Then it expires.
            await self._kv.put(self.key, None)


def reports_in(storage: QueueStorage, values: Mapping[str, Stored]) -> dict[str, LeaseReport]:
    """The leases among some of the state's keys, by their ids."""
    prefix = f"{storage.keys.leases}."
    reports = {
        key.removeprefix(prefix): decode(stored.body, LeaseReport)
        for key, stored in values.items()
        if key.startswith(prefix)
    }
    return {id: report for id, report in reports.items() if report.epoch == storage.epoch}


def living(reports: Mapping[str, LeaseReport], now: float) -> dict[str, LeaseReport]:
    """The worker pods that still renew their leases. It goes by clocks, so it is for reports only."""
    return {id: report for id, report in reports.items() if report.pod and report.at > now - LEASE_SECONDS}


async def living_pods(storage: QueueStorage) -> dict[str, LeaseReport]:
    leases = await storage.kv.read_stale(f"{storage.keys.leases}.*")
    return living(reports_in(storage, leases), storage.connection.now())


def _gist(report: LeaseReport) -> object:
    jobs = {flow: progress.job for flow, progress in report.progress.items()}
    return report.draining, report.flows, report.problems, report.problem, report.runs, jobs
