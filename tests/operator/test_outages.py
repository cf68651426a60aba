"""Operators and NATS that stop, namespaces that are full or made again. In a sandbox of their own."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle

import pytest
import requests

from hack.process import Process, wait_for
from hack.sandbox.sandbox import Sandbox
from headrace.broker.access.accounts import CONTROL, service_user
from headrace.broker.access.keys import Keys
from tests.support.namespace import Namespace
from tests.support.resources import NO_PODS, condition, flow, has_reason, queue, together

pytestmark = pytest.mark.xdist_group("outages")

DISK = 32 << 20
LARGE = "x" * 500_000


@pytest.fixture(scope="module")
def own_sandbox() -> Iterator[Sandbox]:
    sandbox = Sandbox()
    limit_disk(sandbox, DISK)
    with sandbox:
        yield sandbox


@pytest.fixture
def shop(own_sandbox: Sandbox) -> Iterator[Namespace]:
    created = Namespace.create(own_sandbox)
    yield created
    created.delete()


def limit_disk(sandbox: Sandbox, size: int) -> None:
    config = sandbox.folder / "nats-0.conf"
    limited = f"jetstream {{max_file_store: {size}, "
    config.write_text(re.sub(r"jetstream {(max_file_store: \d+, )?", limited, config.read_text()))


def restart(process: Process, **settings: str) -> None:
    process.stop()
    process.env |= {f"HEADRACE_{name.upper()}": value for name, value in settings.items()}
    process.start()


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


def completed(runs: int):
    return lambda it: it["status"]["runs"] == {"completed": runs, "failed": 0}


def twenty_queues(sandbox: Sandbox, *policies: str) -> Namespace:
    namespace, names = Namespace.create(sandbox), [f"q{number}" for number in range(20)]
    queues = (queue(name, **NO_PODS, deletionPolicy=each) for name, each in zip(names, cycle(policies)))
    namespace.apply(together(*queues))
    for name in names:
        namespace.wait_ready("queue", name)
    return namespace


def wait_until_gone(namespace: Namespace) -> None:
    url = f"namespaces/{namespace.name}"
    wait_for(lambda: namespace.cluster.api.get(url=url).status_code == 404, "the namespace to go")


def test_senders_cannot_fill_the_disk_so_the_queue_drains_and_nothing_is_lost(shop):
    shop.apply(together(queue(paused=True), flow(trigger={"consume": {}})))
    shop.wait_ready("queue", "orders")
    send = partial(publish, shop, access=shop.secret("headrace-access"))
    with ThreadPoolExecutor(8) as senders:  # Twice what fits, sooner than the operator looks again.
        answers = list(senders.map(send, [LARGE] * (2 * DISK // len(LARGE))))
    assert {answer.status_code for answer in answers} == {200, 507}
    assert "nats.storage" in answers[-1].text
    stored = sum(answer.ok for answer in answers)
    assert stored * len(LARGE) > 0.7 * DISK

    shop.apply(queue(paused=False))
    shop.wait("flow", "import", completed(stored))
    wait_for(lambda: send(LARGE).ok, "room")


def test_a_disk_that_nats_itself_finds_full_loses_nothing(shop, own_sandbox):
    shop.apply(together(queue(**NO_PODS), flow(trigger={"consume": {}})))
    shop.wait_ready("queue", "orders")
    assert all(publish(shop, LARGE).ok for _ in range(4))

    own_sandbox.nats.kill()
    limit_disk(own_sandbox, 3 * len(LARGE))
    own_sandbox.nats.start()
    try:
        wait_for(lambda: publish(shop, LARGE).status_code == 507, "the gateway to say why it refuses")
    finally:
        own_sandbox.nats.kill()
        limit_disk(own_sandbox, DISK)
        own_sandbox.nats.start()
    shop.apply(queue(paused=False))
    shop.wait("flow", "import", completed(4))


def test_a_namespace_at_its_quota_refuses_new_jobs_and_still_drains(shop, own_sandbox):
    restart(own_sandbox.operator, namespace_quota="1Mi")
    shop.apply(together(queue(paused=True), flow(trigger={"consume": {}})))
    shop.wait_ready("queue", "orders")
    wait_for(lambda: not publish(shop, LARGE).ok, "the quota to be reached")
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
    shop.wait("flow", "import", completed(1))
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
        own_sandbox.kubectl("delete", "lease/headrace-operator", "-n", "headrace")  # rather than let it lapse
        shop.wait_ready("queue", "later")
        own_sandbox.operator.start()
        standby.stop()
        assert standby.exit_code == 0

    shop.apply(queue("last", **NO_PODS))
    shop.wait_ready("queue", "last")
    shop.wait("queue", "orders", lambda it: it["status"]["jobs"]["waiting"] > 3)
    ids = [job["id"] for job in json.loads(shop.headrace("jobs", "orders", "-o", "json").stdout)]
    assert len(ids) == len(set(ids)) > 3
    assert "doomed" in shop.headrace("publish", "doomed", "1", check=False).stderr
    assert shop.get("deployment", "headrace-orders")["metadata"]["generation"] == generation


def test_with_nats_down_a_namespace_goes_unless_a_delete_policy_says_why_it_waits(own_sandbox):
    keeping = twenty_queues(own_sandbox, "KeepUnfinished")
    mixed = twenty_queues(own_sandbox, "KeepUnfinished", "Delete")

    own_sandbox.nats.kill()
    try:
        keeping.delete()
        mixed.delete()
        blocked = mixed.wait("queue", "q1", has_reason("DeletionBlocked"))
        assert "KeepUnfinished" in condition(blocked)["message"]
        mixed.kubectl(
            "patch", "queue/q1", "--type=merge", "-p", '{"spec":{"deletionPolicy":"KeepUnfinished"}}'
        )
        wait_for(lambda: len(mixed.all("queue")) == 9, "all to go but those that delete their jobs")
        wait_until_gone(keeping)
    finally:
        own_sandbox.nats.start()
    wait_until_gone(mixed)


def test_a_namespace_goes_with_the_operator_or_without_unless_a_delete_policy_has_warned(own_sandbox):
    normal = twenty_queues(own_sandbox, "KeepUnfinished", "Delete")
    normal.delete()
    orphaned = twenty_queues(own_sandbox, *["KeepUnfinished"] * 19, "Delete")
    wait_for(lambda: not normal.all("queue"), "the operator to release its queues")

    own_sandbox.operator.stop()
    try:
        orphaned.delete()
        wait_for(lambda: len(orphaned.all("queue")) == 1, "all to go but the one that deletes its jobs")
        assert "waits for the operator" in orphaned.get("queue", "q19")["status"]["conditions"][0]["message"]
        orphaned.kubectl("patch", "queue/q19", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
        wait_until_gone(normal)
        wait_until_gone(orphaned)
    finally:
        own_sandbox.operator.start()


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
        restart(process, external_login_dir=str(tmp_path))
    shop.apply(queue(**NO_PODS))
    shop.wait_ready("queue", "orders")
    assert publish(shop, "old").ok
    own_sandbox.kubectl("delete", "namespace", shop.name)

    Namespace.create(own_sandbox, shop.name).apply(together(queue(), flow(trigger={"consume": {}})))
    shop.wait("queue", "orders", has_reason("FormerNamespace", "Stalled"))
    assert not shop.all("secret")
    assert tenants(own_sandbox, "adopt", shop.name).returncode == 0
    shop.wait("flow", "import", completed(1))
