"""Accounts, logins and tokens, against a real NATS with TLS."""

import asyncio
import time
from dataclasses import replace

import pytest

from hack.nats import Nats
from headrace.broker.access import certificates, tokens
from headrace.broker.access.auth import Access, AccessSettings, BadToken
from headrace.broker.access.keys import Keys, new_seed
from headrace.broker.access.tenant import Tenant
from headrace.broker.access.tokens import Role
from headrace.broker.errors import Unavailable
from headrace.broker.formats import QueueEntry
from headrace.broker.nats.connection import Login, connect
from headrace.broker.nats.stream import extents
from headrace.broker.queue.intake import NewJob


async def store_a_job(access: Access, tenant: Tenant) -> None:
    store = await access.prepare(tenant, 1)
    await store.put_queue(QueueEntry("orders", 1, {}), 1)
    await store.submit("orders", [NewJob(b"1")])


async def jobs_visible_to(login: Login) -> dict[str, int]:
    connection = await connect(login, "test")
    try:
        backlogs = await extents(connection, "hr.*.q.*.*.backlog.>")
        return {name.rpartition("_")[0]: held.messages for name, held in backlogs.items()}
    finally:
        await connection.close()


async def test_a_worker_login_reaches_its_own_namespace_only(access, tenant):
    other = await access.admit(f"{tenant.namespace}-other", f"{tenant.uid}-other")
    await store_a_job(access, tenant)
    assert list((await jobs_visible_to(access.logins.worker(tenant))).values()) == [1]
    assert await jobs_visible_to(access.logins.worker(other)) == {}


async def test_a_client_refuses_a_server_of_another_installation(access, tenant):
    login = replace(access.logins.worker(tenant), ca=certificates.authority(Keys(new_seed())))
    with pytest.raises(Unavailable, match=r"(?i)certificate"):
        await connect(login, "test")


async def test_a_namespace_made_again_gets_no_tokens_or_jobs_until_it_adopts_them(access, tenant):
    await store_a_job(access, tenant)
    old_token = tokens.issue(access.keys, tenant, Role.MANAGE)

    heir = await access.admit(tenant.namespace, f"{tenant.uid}-again")
    assert await jobs_visible_to(access.logins.worker(heir)) == {}

    heir = await access.change(heir.namespace, lambda stored: stored.adopting(tenant.account))
    await access.servers.push(heir)
    assert list((await jobs_visible_to(access.logins.worker(heir))).values()) == [1]
    with pytest.raises(BadToken):
        await access.authorize(tenant.namespace, old_token)
    with pytest.raises(Unavailable, match=r"(?i)authorization"):
        await connect(access.logins.worker(tenant), "test")


@pytest.mark.parametrize("role", Role)
async def test_a_token_has_its_role_in_its_namespace_only(access, tenant, role):
    other = await access.admit(f"{tenant.namespace}-other", f"{tenant.uid}-other")
    token = tokens.issue(access.keys, tenant, role)
    assert await access.authorize(tenant.namespace, token) == (tenant, role)
    for namespace in (other.namespace, "unknown", "*", "a b"):
        with pytest.raises(BadToken):
            await access.authorize(namespace, token)


async def test_a_token_cannot_be_passed_off_as_another(access, tenant):
    view, hook = (tokens.issue(access.keys, tenant, key) for key in (Role.VIEW, "webhook.shop"))
    assert await access.authorize_webhook(tenant.namespace, "shop", hook) == tenant
    for token in (view.replace("view", "manage"), hook, view[:-1], "hr_view_é", ""):
        with pytest.raises(BadToken):
            await access.authorize(tenant.namespace, token)
    with pytest.raises(BadToken):
        await access.authorize_webhook(tenant.namespace, "other", hook)


async def test_a_rotated_token_lasts_for_the_grace_period(access, tenant):
    old, view = (tokens.issue(access.keys, tenant, key) for key in (Role.PUBLISH, Role.VIEW))
    new = await access.rotate(tenant.namespace, "publish", grace=3600)
    for token in (old, new, view):
        rotated, _ = await access.authorize(tenant.namespace, token)
    later = time.time() + 3601
    assert [tokens.is_good(access.keys, rotated, "publish", each, later) for each in (old, new)] == [
        False,
        True,
    ]


async def test_rotating_with_no_grace_ends_all_earlier_tokens(access, tenant):
    earlier = [
        tokens.issue(access.keys, tenant, Role.MANAGE),
        await access.rotate(tenant.namespace, "manage", 3600),
    ]
    await access.rotate(tenant.namespace, "manage", grace=0)
    for token in earlier:
        with pytest.raises(BadToken):
            await access.authorize(tenant.namespace, token)


async def test_an_unknown_key_is_refused_with_the_choices(access, tenant):
    with pytest.raises(ValueError, match="publish, view, manage or webhook"):
        await access.rotate(tenant.namespace, "admin", 0)


async def test_changes_made_at_once_are_all_kept(access, tenant):
    rotations = (access.rotate(tenant.namespace, "view", 0) for _ in range(5))
    await asyncio.gather(access.set_full(tenant, "no room"), *rotations)
    stored = await access.directory.get(tenant.namespace)
    assert (stored.full, stored.rotation("view").generation) == ("no room", 5)


async def test_a_webhook_signing_key_is_stored_sealed(access, tenant):
    await access.set_signing_keys(tenant, {"shop": b"open sesame"})
    stored = await access.directory.get(tenant.namespace)
    assert b"sesame" not in stored.signing_keys["shop"]
    assert access.signing_key(stored, "shop") == b"open sesame"
    assert access.signing_key(stored, "other") is None


async def test_the_disk_is_measured(access, tenant):
    before, capacity = await access.servers.file_store()
    await store_a_job(access, tenant)
    assert before < (await access.servers.file_store())[0] < capacity


async def test_an_external_nats_keeps_namespaces_in_streams_of_their_own(tmp_path):
    with Nats(tmp_path) as nats:
        settings = AccessSettings(nats_url=nats.url, external_login_dir=tmp_path)
        access = await Access.open(settings, new_seed(), "test")
        await access.directory.prepare(1)
        tenants = [await access.admit(name, f"uid-{name}") for name in ("a", "b")]
        for tenant in tenants:
            await store_a_job(access, tenant)
        await access.drop(tenants[0], tenants[0].account)
        assert await jobs_visible_to(access.logins.worker(tenants[0])) == {"backlog_b_orders": 1}
        await access.close()


def test_the_same_seed_gives_the_same_certificates():
    seed = new_seed()
    assert certificates.server_files(Keys(seed), ["nats"]) == certificates.server_files(Keys(seed), ["nats"])


def test_a_short_seed_is_refused():
    with pytest.raises(ValueError, match="64 characters"):
        Keys("secret")
