"""What the operator asks of the built-in NATS servers themselves, through the system account."""

import asyncio
from contextlib import suppress

import msgspec

from headrace.broker.access import accounts
from headrace.broker.access.directory import reaching_nats
from headrace.broker.access.logins import Logins
from headrace.broker.access.tenant import Tenant
from headrace.broker.errors import Unavailable
from headrace.broker.link import Link, connect

_TIMEOUT_SECONDS = 5
_STRAGGLER_SECONDS = 0.5


class Servers:
    """An external NATS has its own administrator, so there is nothing to push to it or to measure."""

    def __init__(self, logins: Logins, name: str) -> None:
        self._logins = logins
        self._name = name
        self._link: Link | None = None
        self._opening = asyncio.Lock()

    async def push(self, tenant: Tenant) -> None:
        """Tells the servers of a tenant's accounts. Only the current one admits workers."""
        if self._logins.external:
            return
        nats = (await self._system()).nats
        for account, holder in (dict.fromkeys(tenant.former) | {tenant.account: tenant.uid}).items():
            jwt = accounts.account_jwt(self._logins.keys, account, holder)
            with reaching_nats():
                reply = await nats.request("$SYS.REQ.CLAIMS.UPDATE", jwt.encode(), timeout=_TIMEOUT_SECONDS)
            if error := msgspec.json.decode(reply.data).get("error"):
                raise Unavailable(f"NATS refused the account of {tenant.namespace}: {error['description']}")

    async def disk_used(self) -> float:
        """The share of its file store that the fullest server has used."""
        if self._logins.external:
            return 0
        nats = (await self._system()).nats
        shares = []
        with reaching_nats():
            replies = await nats.subscribe(nats.new_inbox())
            try:
                await nats.publish("$SYS.REQ.SERVER.PING.JSZ", b"{}", reply=replies.subject)
                shares.append(_share((await replies.next_msg(_TIMEOUT_SECONDS)).data))
                with suppress(TimeoutError):
                    while True:
                        shares.append(_share((await replies.next_msg(_STRAGGLER_SECONDS)).data))
            finally:
                await replies.unsubscribe()
        return max(shares)

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    async def _system(self) -> Link:
        async with self._opening:
            if self._link is None:
                self._link = await connect(self._logins.service(accounts.SYSTEM), name=self._name)
        return self._link


def _share(reply: bytes) -> float:
    report = msgspec.json.decode(reply)["data"] if reply else {}
    limit = report.get("config", {}).get("max_storage")
    return report["storage"] / limit if limit else 0.0
