"""Operators and NATS that stop, namespaces that are full or made again. In a sandbox of their own."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator

import pytest
import requests

from hack.process import wait_for
from hack.sandbox.sandbox import Sandbox
from headrace.broker.access.accounts import CONTROL, service_user
from headrace.broker.access.keys import Keys
from tests.support.namespace import Namespace
from tests.support.resources import NO_PODS, condition, flow, has_reason, queue, together

pytestmark = pytest.mark.xdist_group("outages")


@pytest.fixture(scope="module")
def own_sandbox() -> Iterator[Sandbox]:
    with Sandbox(operator_env={"HEADRACE_NAMESPACE_QUOTA": "1Mi"}) as running:
        yield running


@pytest.fixture
def shop(own_sandbox: Sandbox) -> Iterator[Namespace]:
    created = Namespace.create(own_sandbox)
    yield created
    created.delete()


def publish(namespace: Namespace, message: object, access: dict[str, str] | None = None) -> requests.Response:
    access = access or namespace.secret("headrace-access")
    url = f"{access['url']}/v1/namespaces/{namespace.name}/queues/orders/messages"
    return requests.post(
        url, json=message, headers={"Authorization": f"Bearer {access['publish']}"}, timeout=30
    )


def waiting(jobs: int):
    return lambda it: it["status"]["jobs"]["waiting"] == jobs and condition(it)["status"] == "True"


def tenants(sandbox: Sandbox, *args: str) -> subprocess.CompletedProcess[str]:
    command = [*sandbox.operator.command, "tenants", *args]
    return subprocess.run(
        command, env=os.environ | sandbox.operator.env, text=True, capture_output=True, check=False
    )


def test_a_namespace_at_its_quota_refuses_new_jobs_and_still_drains(shop):
    shop.apply(together(queue(paused=True), flow(trigger={"consume": {}})))
    shop.wait_ready("queue", "orders")
    wait_for(lambda: not publish(shop, "x" * 300_000).ok, "the quota to be reached")
    refused = publish(shop, 1)
    assert (refused.status_code, "quota" in refused.text) == (507, True)
    shop.wait("queue", "orders", has_reason("Full"))

    shop.apply(queue(paused=False))
    shop.wait("queue", "orders", waiting(0))
    wait_for(lambda: publish(shop, 1).ok, "room")


def test_a_namespace_made_again_starts_empty_until_an_administrator_chooses(shop, own_sandbox):
    shop.apply(queue(**NO_PODS))
    shop.wait_ready("queue", "orders")
    old_access = shop.secret("headrace-access")
    assert publish(shop, "old").ok
    assert "left anything" in tenants(own_sandbox, "drop", shop.name, "--yes").stderr
    own_sandbox.kubectl("delete", "namespace", shop.name)

    Namespace.create(own_sandbox, shop.name).apply(queue(**NO_PODS))
    assert shop.wait_ready("queue", "orders")["status"]["jobs"]["waiting"] == 0
    assert publish(shop, "late", old_access).status_code == 401

    assert tenants(own_sandbox, "adopt", shop.name).returncode == 0
    shop.wait("queue", "orders", waiting(1))
    shop.apply(together(queue(paused=False), flow(trigger={"consume": {}})))
    shop.wait("flow", "import", lambda it: it["status"]["runs"]["completed"] == 1)
    assert publish(shop, "late", old_access).status_code == 401

    assert tenants(own_sandbox, "drop", shop.name, "--yes").returncode == 0
    (row,) = [line for line in tenants(own_sandbox, "list").stdout.splitlines() if shop.name in line]
    assert row.endswith("in use")


def test_a_standby_takes_over_from_a_killed_operator_and_no_tick_is_doubled(shop, own_sandbox):
    ticking = flow(trigger={"every": {"interval": "1s", "overlap": "Queue"}})
    shop.apply(together(queue(**NO_PODS), queue("doomed", **NO_PODS), ticking))
    shop.wait("queue", "orders", lambda it: it["status"]["jobs"]["waiting"])
    generation = shop.get("deployment", "headrace-orders")["metadata"]["generation"]

    with own_sandbox.new_operator("standby") as standby:
        own_sandbox.operator.kill()
        assert publish(shop, "while no operator leads").ok
        shop.kubectl("delete", "queue", "doomed")
        shop.apply(queue("later", **NO_PODS))
        shop.wait_ready("queue", "later")
        own_sandbox.operator.start()
        standby.stop()
        assert standby.exit_code == 0

    shop.apply(queue("last", **NO_PODS))
    shop.wait_ready("queue", "last")
    ids = [job["id"] for job in json.loads(shop.headrace("jobs", "orders", "-o", "json").stdout)]
    assert len(ids) == len(set(ids)) > 3
    assert "doomed" in shop.headrace("publish", "doomed", "1", check=False).stderr
    assert shop.get("deployment", "headrace-orders")["metadata"]["generation"] == generation


def test_with_nats_down_a_delete_policy_says_why_it_waits_and_can_be_given_up(shop, own_sandbox):
    deleting = [queue(name, **NO_PODS, deletionPolicy="Delete") for name in ("patient", "impatient")]
    shop.apply(together(queue("kept", **NO_PODS), *deleting))
    for name in ("kept", "patient", "impatient"):
        shop.wait_ready("queue", name)

    own_sandbox.nats.kill()
    try:
        shop.delete()
        blocked = shop.wait("queue", "impatient", has_reason("DeletionBlocked"))
        assert "KeepUnfinished" in condition(blocked)["message"]
        shop.kubectl(
            "patch", "queue/impatient", "--type=merge", "-p", '{"spec":{"deletionPolicy":"KeepUnfinished"}}'
        )
        wait_for(
            lambda: [each["metadata"]["name"] for each in shop.all("queue")] == ["patient"], "the rest to go"
        )
    finally:
        own_sandbox.nats.start()
    wait_for(lambda: not shop.all("queue"), "the last to go")


def test_after_nats_has_lost_its_volume_queues_are_made_again(shop, own_sandbox):
    shop.apply(queue(**NO_PODS))
    shop.wait_ready("queue", "orders")
    assert publish(shop, 1).ok
    shop.wait("queue", "orders", waiting(1))

    own_sandbox.nats.kill()
    for folder in ("nats-0", "nats-0-accounts"):
        shutil.rmtree(own_sandbox.folder / folder)
    own_sandbox.nats.start()

    shop.wait("queue", "orders", waiting(0))
    wait_for(lambda: publish(shop, 2).ok, "the gateway to take jobs")
    shop.wait("queue", "orders", waiting(1))


def test_in_an_external_nats_a_namespace_made_again_waits_for_the_choice(shop, own_sandbox, tmp_path):
    """Last, since it leaves the sandbox changed. One existing account plays the login that was given."""
    login = service_user(Keys((own_sandbox.folder / "seed").read_text()), CONTROL)
    for name, text in zip(("jwt", "seed"), login, strict=True):
        (tmp_path / name).write_text(text)
    for process in (own_sandbox.operator, own_sandbox.gateway):
        process.stop()
        process.env["HEADRACE_EXTERNAL_LOGIN_DIR"] = str(tmp_path)
        process.start()
    shop.apply(queue(**NO_PODS))
    shop.wait_ready("queue", "orders")
    assert publish(shop, "old").ok
    own_sandbox.kubectl("delete", "namespace", shop.name)

    Namespace.create(own_sandbox, shop.name).apply(together(queue(), flow(trigger={"consume": {}})))
    shop.wait("queue", "orders", has_reason("FormerNamespace", "Stalled"))
    assert not shop.all("secret")
    assert tenants(own_sandbox, "adopt", shop.name).returncode == 0
    shop.wait("flow", "import", lambda it: it["status"]["runs"]["completed"] == 1)
