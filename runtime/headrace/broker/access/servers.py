"""What the operator asks of the built-in NATS servers themselves, through the system account."""

import msgspec

from headrace.broker.access import accounts
from headrace.broker.access.links import Links
from headrace.broker.access.logins import Logins
from headrace.broker.access.tenant import Tenant
from headrace.broker.errors import Unavailable


class Servers:
    """An external NATS has its own administrator, so there is nothing to push to it or to measure."""

    def __init__(self, logins: Logins, links: Links) -> None:
        self._logins = logins
        self._links = links

    async def push(self, tenant: Tenant) -> None:
        """Tells the servers of a tenant's accounts. Only the current one admits workers."""
        if self._logins.external:
            return
        link = await self._links.to(accounts.SYSTEM)
        for account, holder in (dict.fromkeys(tenant.former) | {tenant.account: tenant.uid}).items():
            jwt = accounts.account_jwt(self._logins.keys, account, holder)
            answer = msgspec.json.decode(await link.request("$SYS.REQ.CLAIMS.UPDATE", jwt.encode()))
            if error := answer.get("error"):
                raise Unavailable(f"NATS refused the account of {tenant.namespace}: {error['description']}")

    async def disk_used(self) -> float:
        """The share of its file store that one server has used. Each holds a replica of everything."""
        if self._logins.external:
            return 0
        link = await self._links.to(accounts.SYSTEM)
        report = msgspec.json.decode(await link.request("$SYS.REQ.SERVER.PING.JSZ", b"{}"))["data"]
        limit = report["config"]["max_storage"]
        return float(report["storage"] / limit) if limit > 0 else 0
