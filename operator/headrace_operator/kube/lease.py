"""The Lease that lets one operator act while the others stand by."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from headrace_operator.kube.client import LEASE, MANAGER, Body, Kube, KubeError

log = logging.getLogger(__name__)

DURATION = 14  # seconds for which a standby must see no renewal before it takes over
GIVE_UP = 11  # seconds without a renewal after which the holder stops by itself
RENEW_EVERY = 2
LOOK_EVERY = 1


class Lease:
    """Each side times the Lease on its own clock, so the clocks need not agree."""

    def __init__(self, kube: Kube, namespace: str, holder: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._holder = holder
        self._version = ""
        self._changed_at = 0.0  # when this version was first seen
        self._renewed_at = 0.0

    async def acquire(self) -> None:
        while not await self.claim(time.monotonic()):
            await asyncio.sleep(LOOK_EVERY)

    async def keep(self) -> None:
        """Renews the Lease, and returns when another operator may have taken it."""
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout(self._renewed_at + GIVE_UP - time.monotonic()):
                    await asyncio.sleep(RENEW_EVERY)
                    await self.acquire()

    async def release(self) -> None:
        """Lets a standby take over at once."""
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(RENEW_EVERY):
                lease = await self._kube.get(LEASE, self._namespace, MANAGER)
                if lease and lease["spec"].get("holderIdentity") == self._holder:
                    await self._kube.replace(LEASE, lease | {"spec": {}})

    async def claim(self, now: float) -> bool:
        """One attempt to take or renew it."""
        try:
            lease = await self._kube.get(LEASE, self._namespace, MANAGER)
            if lease is None:
                await self._kube.create(LEASE, LEASE.body(self._namespace, MANAGER, spec=self._spec()))
            elif self._is_available(lease, now):
                await self._kube.replace(LEASE, lease | {"spec": self._spec()})
            else:
                return False
        except KubeError as error:
            log.warning("cannot claim the Lease: %s", error)
            return False
        self._renewed_at = now
        return True

    def _is_available(self, lease: Body, now: float) -> bool:
        if lease["metadata"]["resourceVersion"] != self._version:
            self._version, self._changed_at = lease["metadata"]["resourceVersion"], now
        return (
            lease["spec"].get("holderIdentity") in (None, self._holder) or now - self._changed_at > DURATION
        )

    def _spec(self) -> Body:
        renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {"holderIdentity": self._holder, "leaseDurationSeconds": DURATION, "renewTime": renewed}
