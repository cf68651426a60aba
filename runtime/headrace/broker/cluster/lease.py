"""A pod's seat: the lease that gives it the right to run a queue's jobs."""

import asyncio
import contextlib
import secrets
import time
from collections import deque
from collections.abc import Callable

from headrace.broker.errors import BrokerError, Conflict, Unavailable
from headrace.broker.formats import SeatReport
from headrace.broker.storage import LEASE, QueueStorage

RENEWAL = 2.0
MARGIN = 2.0  # A holder stops this long before anyone may evict it.
SETTLE = 0.25  # Jobs that end sooner are not worth a write of their own.


class Evicted(BrokerError):
    """Others have taken over this seat's jobs. Drop everything, and take a new seat."""


class Seat:
    def __init__(self, storage: QueueStorage, describe: Callable[[], SeatReport]) -> None:
        self.id = secrets.token_hex(6)
        self.valid_until = 0.0  # on the monotonic clock
        self._table = storage.table
        self._key = f"{storage.names.seats}.{self.id}"
        self._describe = describe
        self._revision = 0
        self._renewals: deque[tuple[float, int]] = deque()  # when each was confirmed, and its revision
        self._outlived = 0
        self._steady_since = 0.0
        self._writing = asyncio.Lock()
        self._touched = asyncio.Event()
        self._sent_at = 0.0
        self._report: SeatReport | None = None

    @property
    def valid(self) -> bool:
        return time.monotonic() < self.valid_until

    def touch(self) -> None:
        """Asks for the report to be written soon."""
        self._touched.set()

    def has_outlived(self, revision: int) -> bool:
        """Whether a write to the table is older than a lease. Compares no clocks: it came before one of ours.

        After an outage it says no for a while, so that the others have time to renew as well.
        """
        now = time.monotonic()
        self._age_renewals(now)
        return revision < self._outlived and self.valid and now > self._steady_since + RENEWAL + 1

    def _age_renewals(self, now: float) -> None:
        while self._renewals and self._renewals[0][0] <= now - LEASE:
            _, self._outlived = self._renewals.popleft()

    async def keep(self) -> None:
        while True:
            pause = RENEWAL / 2 if self._report and self._report.running else RENEWAL
            try:
                async with asyncio.timeout(self._sent_at + pause - time.monotonic()):
                    await self._await_news()
            except TimeoutError:
                pass
            try:
                await self.renew()
            except Unavailable:
                self._sent_at = 0.0
                await asyncio.sleep(0.2)

    async def _await_news(self) -> None:
        while True:
            await self._touched.wait()
            await asyncio.sleep(SETTLE)
            self._touched.clear()
            if not self._report or _gist(self._describe()) != _gist(self._report):
                return

    async def renew(self) -> None:
        """Returns once a report from no earlier than this call is stored."""
        asked_at = time.monotonic()
        async with self._writing:
            while self._sent_at < asked_at:
                try:
                    await self._write()
                except Conflict:  # Either a write of ours whose answer was lost, or an eviction.
                    report, self._revision = await self._table.get(self._key, SeatReport)
                    if report is None:
                        self.valid_until, self._revision = 0.0, -1
                        raise Evicted from None

    async def _write(self) -> None:
        if self._revision < 0:
            raise Evicted
        sent_at, report = time.monotonic(), self._describe()
        self._revision = await self._table.put(self._key, report, expect=self._revision, timeout=RENEWAL)
        now = time.monotonic()
        if now > self.valid_until - LEASE + MARGIN + 2 * RENEWAL:
            self._steady_since = now
        self._sent_at, self._report, self.valid_until = sent_at, report, sent_at + LEASE - MARGIN
        self._renewals.append((now, self._revision))
        self._age_renewals(now)

    async def leave(self) -> None:
        self.valid_until = 0.0
        with contextlib.suppress(Unavailable):  # Then it runs out.
            await self._table.put(self._key, None)


def _gist(report: SeatReport) -> object:
    return report.draining, report.flows, report.problems, report.running
