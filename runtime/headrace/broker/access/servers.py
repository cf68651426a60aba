"""What is asked of the built-in NATS servers themselves, through the system account."""

import math

import msgspec

from headrace.broker.access import accounts
from headrace.broker.access.connections import Connections
from headrace.broker.access.logins import Logins
from headrace.broker.access.tenant import Tenant
from headrace.broker.errors import Unavailable


class Servers:
    """An external NATS has its own administrator, so there is nothing to push to it or to measure."""

    def __init__(self, logins: Logins, connections: Connections) -> None:
        self._logins = logins
        self._connections = connections

    async def push(self, tenant: Tenant) -> None:
        """Tells the servers of a tenant's accounts. Only the current one admits workers."""
        if self._logins.external:
            return
        connection = await self._connections.to(accounts.SYSTEM)
        for account, holder in (dict.fromkeys(tenant.former) | {tenant.account: tenant.uid}).items():
            jwt = accounts.account_jwt(self._logins.keys, account, holder)
            answer = msgspec.json.decode(await connection.request("$SYS.REQ.CLAIMS.UPDATE", jwt.encode()))
            if error := answer.get("error"):
                raise Unavailable(f"NATS refused the account of {tenant.namespace}: {error['description']}")

    async def file_store(self) -> tuple[int, float]:
        """The bytes that one server has stored, and may store. Each holds a replica of everything."""
        if self._logins.external:
            return 0, math.inf
        connection = await self._connections.to(accounts.SYSTEM)
        report = msgspec.json.decode(await connection.request("$SYS.REQ.SERVER.PING.JSZ", b"{}"))["data"]
        return report["storage"], report["config"]["max_storage"] or math.inf
