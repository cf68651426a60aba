"""How operator and gateway reach a namespace's jobs, and decide who else may."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Mapping
from typing import Self

from msgspec.structs import replace

from headrace.broker.access import accounts, tokens
from headrace.broker.access.connections import Connections
from headrace.broker.access.directory import Directory
from headrace.broker.access.disk import Disk
from headrace.broker.access.keys import Keys
from headrace.broker.access.logins import AccessSettings, Logins
from headrace.broker.access.servers import Servers
from headrace.broker.access.tenant import Tenant
from headrace.broker.access.tokens import Role
from headrace.broker.errors import NotFound, Unavailable
from headrace.broker.store import Store

__all__ = ["Access", "AccessSettings", "BadToken"]

log = logging.getLogger(__name__)

_REMEMBER_SECONDS = 1  # how long a gateway may go on with a rotated token, or past a quota
_NAMESPACE = re.compile(r"[a-z0-9-]{1,63}")


class BadToken(Exception):
    """The token is not one of this namespace's. Says no more, so as not to tell which namespaces exist."""

    def __init__(self) -> None:
        super().__init__(
            f"the token is not valid here; take it from the namespace's Secret {tokens.ACCESS_SECRET}"
        )


class Access:
    def __init__(self, settings: AccessSettings, seed: str, name: str) -> None:
        self.keys = Keys(seed)
        self.logins = Logins(settings, self.keys)
        self._connections = Connections(self.logins, name)
        self.directory = Directory(self._connections)
        self.servers = Servers(self.logins, self._connections)
        self.disk = Disk(self.servers)
        self._tenants: dict[str, tuple[float, Tenant]] = {}
        self._stores: dict[str, Store] = {}

    @classmethod
    async def open(cls, settings: AccessSettings, seed: str, name: str) -> Self:
        """Like the constructor, but waits until NATS answers."""
        access = cls(settings, seed, name)
        while True:
            try:
                await access._connections.to(accounts.CONTROL)
            except Unavailable as error:
                log.warning("waiting for NATS: %s", error)
                await asyncio.sleep(0.5)
            else:
                return access

    async def close(self) -> None:
        await asyncio.gather(*(store.close() for store in self._stores.values()))
        await self._connections.close_all()

    @property
    def connected(self) -> bool:
        return self._connections.connected(accounts.CONTROL)

    async def authorize(self, namespace: str, token: str) -> tuple[Tenant, Role]:
        role = tokens.claimed_role(token)
        if role is None:
            raise BadToken
        return await self._owner(namespace, role, token), role

    async def authorize_webhook(self, namespace: str, flow: str, token: str) -> Tenant:
        return await self._owner(namespace, tokens.webhook_key(flow), token)

    def signing_key(self, tenant: Tenant, flow: str) -> bytes | None:
        sealed = tenant.signing_keys.get(flow)
        return None if sealed is None else self.keys.unseal(sealed)

    async def store(self, tenant: Tenant) -> Store:
        """A tenant's jobs, with its catalog loaded."""
        store = await self._store(tenant)
        await store.watch()
        return store

    async def prepare(self, tenant: Tenant, replicas: int) -> Store:
        """The same for the operator, which first makes the streams."""
        store = await self._store(tenant)
        await store.prepare(replicas)
        return store

    async def release(self, account: str) -> None:
        """Closes an account's Store and its connection."""
        if store := self._stores.pop(account, None):
            await store.close()
        await self._connections.close(account)

    async def drop(self, tenant: Tenant, account: str) -> None:
        """Deletes all that one of a tenant's accounts holds."""
        await self.servers.push(tenant)
        await Store(await self._connections.to(account), tenant.namespace).drop()
        await self.release(account)

    async def admit(self, namespace: str, uid: str, generations: Mapping[str, int] | None = None) -> Tenant:
        """Gives a namespace its account. If its name was another's, that one's workers are shut out.

        `generations` are those that its tokens are known to have reached. They are stored in the same
        write, so that an older token is not good even for a moment.
        """

        def edit(tenant: Tenant | None) -> Tenant:
            if tenant is None:
                tenant = Tenant(namespace, uid, account=uid)
            elif tenant.uid != uid:
                tenant = tenant.succeeded_by(uid)
            return tenant.at_least(generations or {})

        tenant = await self.directory.change(namespace, edit)
        await self.servers.push(tenant)
        return tenant

    async def rotate(self, namespace: str, key: str, grace: float) -> str:
        """Replaces a token and returns the new one. The one replaced stays good for `grace` seconds."""
        if key not in tuple(Role) and not key.startswith(tokens.WEBHOOK_PREFIX):
            raise ValueError(f"there is no key {key!r}; choose one of {', '.join(Role)} or webhook.<flow>")
        tenant = await self.change(namespace, lambda tenant: tenant.rotated(key, time.time() + grace))
        return tokens.issue(self.keys, tenant, key)

    async def set_signing_keys(self, tenant: Tenant, by_flow: Mapping[str, bytes]) -> Tenant:
        sealed = {flow: self.keys.seal(key) for flow, key in by_flow.items()}
        if sealed == tenant.signing_keys:
            return tenant
        return await self.change(tenant.namespace, lambda stored: replace(stored, signing_keys=sealed))

    async def set_full(self, tenant: Tenant, why: str | None) -> Tenant:
        if why == tenant.full:
            return tenant
        return await self.change(tenant.namespace, lambda stored: replace(stored, full=why))

    async def change(self, namespace: str, edit: Callable[[Tenant], Tenant]) -> Tenant:
        def edit_existing(tenant: Tenant | None) -> Tenant:
            if tenant is None:
                raise NotFound(f"namespace {namespace!r} has never had a Queue")
            return edit(tenant)

        changed = await self.directory.change(namespace, edit_existing)
        self._tenants.pop(namespace, None)
        return changed

    async def _store(self, tenant: Tenant) -> Store:
        connection = await self._connections.to(tenant.account)
        known = self._stores.get(tenant.account)
        if known and known.storage.connection is connection:
            return known
        self._stores[tenant.account] = store = Store(connection, tenant.namespace)
        if known:
            await known.close()
        return store

    async def _owner(self, namespace: str, key: str, token: str) -> Tenant:
        now = time.time()
        read_at, tenant = self._tenants.get(namespace, (0, None))
        if (
            tenant
            and 0 <= now - read_at < _REMEMBER_SECONDS
            and tokens.is_good(self.keys, tenant, key, token, now)
        ):
            return tenant
        # A refusal is never given from memory: another gateway may just have issued this token.
        if _NAMESPACE.fullmatch(namespace) and (tenant := await self.directory.get(namespace)):
            self._tenants[namespace] = now, tenant
            if tokens.is_good(self.keys, tenant, key, token, now):
                return tenant
        raise BadToken
