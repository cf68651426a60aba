"""An administrator's choices about the jobs that deleted namespaces left behind."""

import click

from headrace.broker.access.auth import Access
from headrace.broker.access.tenant import Tenant
from headrace_operator.kube.client import Kube


class TenantAdmin:
    def __init__(self, kube: Kube, access: Access) -> None:
        self._kube = kube
        self._access = access

    async def table(self) -> str:
        rows = [("NAMESPACE", "ACCOUNT", "STATE")]
        for tenant in sorted(await self._access.directory.all(), key=lambda tenant: tenant.namespace):
            left = await self._left_behind(tenant)
            for account in (*tenant.former, tenant.account):
                rows.append((tenant.namespace, account, "left behind" if account in left else "in use"))
        width = max(len(row[0]) for row in rows)
        return "\n".join(
            f"{namespace:{width}}   {account:36}   {state}" for namespace, account, state in rows
        )

    async def adopt(self, namespace: str, account: str | None) -> str:
        tenant, account = await self._choose(namespace, account)
        if (uid := await self._kube.namespace_uid(namespace)) is None:
            raise click.ClickException(f"namespace {namespace!r} does not exist; create it first")
        await self._access.admit(namespace, uid)
        # In an external NATS, all namespaces of one name have the same streams.
        change = Tenant.without if self._access.logins.external else Tenant.adopting
        tenant = await self._access.change(namespace, lambda stored: change(stored, account))
        await self._access.servers.push(tenant)
        return f"namespace {namespace} now has the jobs of account {account}"

    async def drop(self, namespace: str, account: str | None) -> str:
        tenant, account = await self._choose(namespace, account)
        if account == tenant.account and tenant.former:
            raise click.ClickException(
                f"drop the older accounts of {namespace!r} first: {', '.join(tenant.former)}"
            )
        await self._access.drop(tenant, account)  # First: if we die here, it is still listed.
        if account == tenant.account:
            await self._access.directory.remove(namespace)
        else:
            await self._access.change(namespace, lambda stored: stored.without(account))
        return f"the jobs of account {account} are deleted"

    async def _choose(self, namespace: str, account: str | None) -> tuple[Tenant, str]:
        tenant = next(
            (each for each in await self._access.directory.all() if each.namespace == namespace), None
        )
        left = await self._left_behind(tenant) if tenant else ()
        if not tenant or not left:
            raise click.ClickException(
                f"no earlier namespace {namespace!r} left anything; see `tenants list`"
            )
        if account is None and len(left) == 1:
            return tenant, left[0]
        if account is None or account not in left:
            raise click.ClickException(f"name one of the accounts that were left behind: {', '.join(left)}")
        return tenant, account

    async def _left_behind(self, tenant: Tenant) -> tuple[str, ...]:
        alive = await self._kube.namespace_uid(tenant.namespace) == tenant.uid
        return tenant.former if alive else (*tenant.former, tenant.account)
