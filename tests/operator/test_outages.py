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
def sandbox() -> Iterator[Sandbox]:
    own = Sandbox()
    limit_disk(own, DISK)
    with own:
        yield own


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


def test_senders_cannot_fill_the_disk_so_the_queue_drains_and_nothing_is_lost(namespace):
    namespace.apply(together(queue(paused=True), flow(trigger={"consume": {}})))
    namespace.wait_ready("queue", "orders")
    send = partial(publish, namespace, access=namespace.secret("headrace-access"))
    with ThreadPoolExecutor(8) as senders:  # Twice what fits, sooner than the operator looks again.
        answers = list(senders.map(send, [LARGE] * (2 * DISK // len(LARGE))))
    assert {answer.status_code for answer in answers} == {200, 507}
    assert "nats.storage" in answers[-1].text
    stored = sum(answer.ok for answer in answers)
    assert stored * len(LARGE) > 0.7 * DISK

    namespace.apply(queue(paused=False))
    namespace.wait("flow", "import", completed(stored))
    wait_for(lambda: send(LARGE).ok, "room")


def test_a_flow_that_feeds_itself_stops_no_other_namespace_and_no_control(namespace):
    feed = [{"name": name, "publish": {"queue": "orders"}} for name in ("once", "twice")]
    namespace.apply(together(queue(), flow(trigger={"consume": {}}, steps=feed)))
    namespace.wait_ready("flow", "import")
    other = Namespace.create(namespace.cluster)
    other.apply(together(queue(), flow(trigger={"consume": {}})))
    other.wait_ready("flow", "import")
    assert publish(namespace, LARGE).ok

    namespace.wait("queue", "orders", has_reason("Full"))
    namespace.wait(
        "flow", "import", lambda it: "feeds itself" in it["status"].get("lastRun", {}).get("error", "")
    )
    assert publish(other, LARGE).ok
    other.wait("flow", "import", completed(1))

    namespace.apply(queue(paused=True))
    namespace.wait("queue", "orders", lambda it: it["status"]["phase"] == "Paused")
    access = namespace.secret("headrace-access")
    url = f"{access['url']}/v1/namespaces/{namespace.name}/queues/orders/purge"
    purged = requests.post(url, json={}, headers={"Authorization": f"Bearer {access['manage']}"}, timeout=60)
    assert purged.json()["purged"] > 30
    namespace.wait("queue", "orders", has_reason("Paused"))


def test_a_disk_that_nats_itself_finds_full_loses_nothing(namespace, sandbox):
    namespace.apply(together(queue(**NO_PODS), flow(trigger={"consume": {}})))
    namespace.wait_ready("queue", "orders")
    assert all(publish(namespace, LARGE).ok for _ in range(4))

    sandbox.nats.kill()
    limit_disk(sandbox, 3 * len(LARGE))
    sandbox.nats.start()
    try:
        wait_for(lambda: publish(namespace, LARGE).status_code == 507, "the gateway to say why it refuses")
    finally:
        sandbox.nats.kill()
        limit_disk(sandbox, DISK)
        sandbox.nats.start()
    namespace.apply(queue(paused=False))
    namespace.wait("flow", "import", completed(4))


def test_a_namespace_at_its_quota_refuses_new_jobs_and_still_drains(namespace, sandbox):
    restart(sandbox.operator, namespace_quota="1Mi")
    namespace.apply(together(queue(paused=True), flow(trigger={"consume": {}})))
    namespace.wait_ready("queue", "orders")
    for _ in range(3):  # No more, or the disk could be full before the operator looks.
        wait_for(lambda: publish(namespace, LARGE).ok, "the gateway to take jobs")
    namespace.wait("queue", "orders", has_reason("Full"))
    wait_for(lambda: publish(namespace, 1).status_code == 507, "the gateway to learn of it")
    assert "quota" in publish(namespace, 1).text

    namespace.apply(queue(paused=False))
    namespace.wait("queue", "orders", waiting(0))
    wait_for(lambda: publish(namespace, 1).ok, "room")


def test_a_namespace_made_again_starts_empty_until_an_administrator_chooses(namespace, sandbox):
    namespace.apply(queue(**NO_PODS))
    namespace.wait_ready("queue", "orders")
    old_access = namespace.secret("headrace-access")
    assert publish(namespace, "old").ok
    assert "left anything" in tenants(sandbox, "drop", namespace.name, "--yes").stderr
    sandbox.kubectl("delete", "namespace", namespace.name)

    Namespace.create(sandbox, namespace.name).apply(queue(**NO_PODS))
    assert namespace.wait_ready("queue", "orders")["status"]["jobs"]["waiting"] == 0
    assert publish(namespace, "late", old_access).status_code == 401

    assert tenants(sandbox, "adopt", namespace.name).returncode == 0
    namespace.wait("queue", "orders", waiting(1))
    namespace.apply(together(queue(paused=False), flow(trigger={"consume": {}})))
    namespace.wait("flow", "import", completed(1))
    assert publish(namespace, "late", old_access).status_code == 401

    assert tenants(sandbox, "drop", namespace.name, "--yes").returncode == 0
    (row,) = [line for line in tenants(sandbox, "list").stdout.splitlines() if namespace.name in line]
    assert row.endswith("in use")


def test_a_standby_takes_over_from_a_killed_operator_and_no_tick_is_doubled(namespace, sandbox):
    ticking = flow(trigger={"every": {"interval": "1s", "overlap": "Queue"}})
    namespace.apply(together(queue(**NO_PODS), queue("doomed", **NO_PODS), ticking))
    namespace.wait("queue", "orders", lambda it: it["status"]["jobs"]["waiting"])
    generation = namespace.get("deployment", "headrace-orders")["metadata"]["generation"]

    with sandbox.new_operator("standby") as standby:
        sandbox.operator.kill()
        assert publish(namespace, "while no operator leads").ok
        namespace.kubectl("delete", "queue", "doomed")
        namespace.apply(queue("later", **NO_PODS))
        sandbox.kubectl("delete", "lease/headrace-operator", "-n", "headrace")  # rather than let it lapse
        namespace.wait_ready("queue", "later")
        sandbox.operator.start()
        standby.stop()
        assert standby.exit_code == 0

    namespace.apply(queue("last", **NO_PODS))
    namespace.wait_ready("queue", "last")
    namespace.wait("queue", "orders", lambda it: it["status"]["jobs"]["waiting"] > 3)
    ids = [job["id"] for job in json.loads(namespace.headrace("jobs", "orders", "-o", "json").stdout)]
    assert len(ids) == len(set(ids)) > 3
    assert "doomed" in namespace.headrace("publish", "doomed", "1", check=False).stderr
    assert namespace.get("deployment", "headrace-orders")["metadata"]["generation"] == generation


def test_with_nats_down_a_namespace_goes_unless_a_delete_policy_says_why_it_waits(sandbox):
    keeping = twenty_queues(sandbox, "KeepUnfinished")
    mixed = twenty_queues(sandbox, "KeepUnfinished", "Delete")

    sandbox.nats.kill()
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
        sandbox.nats.start()
    wait_until_gone(mixed)


def test_a_namespace_goes_with_the_operator_or_without_unless_a_delete_policy_has_warned(sandbox):
    normal = twenty_queues(sandbox, "KeepUnfinished", "Delete")
    normal.delete()
    orphaned = twenty_queues(sandbox, *["KeepUnfinished"] * 19, "Delete")
    wait_for(lambda: not normal.all("queue"), "the operator to release its queues")

    sandbox.operator.stop()
    try:
        orphaned.delete()
        wait_for(lambda: len(orphaned.all("queue")) == 1, "all to go but the one that deletes its jobs")
        assert "waits for the operator" in orphaned.get("queue", "q19")["status"]["conditions"][0]["message"]
        orphaned.kubectl("patch", "queue/q19", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
        wait_until_gone(normal)
        wait_until_gone(orphaned)
    finally:
        sandbox.operator.start()


def test_after_nats_has_lost_its_volume_queues_are_made_again(namespace, sandbox):
    namespace.apply(queue(**NO_PODS))
    namespace.wait_ready("queue", "orders")
    assert publish(namespace, 1).ok
    namespace.wait("queue", "orders", waiting(1))

    sandbox.nats.kill()
    for folder in ("nats-0", "nats-0-accounts"):
        shutil.rmtree(sandbox.folder / folder)
    sandbox.nats.start()

    namespace.wait("queue", "orders", waiting(0))
    wait_for(lambda: publish(namespace, 2).ok, "the gateway to take jobs")
    namespace.wait("queue", "orders", waiting(1))


@pytest.mark.parametrize("fate", ["lost", "put back from a snapshot"])
def test_rotated_tokens_stay_dead_when_the_volume_of_nats_is(namespace, sandbox, tmp_path, fate):
    resources = together(queue(**NO_PODS), flow(trigger={"webhook": {}}))
    namespace.apply(resources)
    namespace.wait_ready("flow", "import")
    first, volume = namespace.secret("headrace-access"), sandbox.folder / "nats-0"
    sandbox.nats.kill()
    shutil.copytree(volume, tmp_path / "snapshot")
    sandbox.nats.start()
    wait_for(lambda: publish(namespace, 1).ok, "the gateway to take jobs")
    for key in ("publish", "webhook.import"):
        namespace.headrace("rotate", key, "--grace=0s")
    rotated = namespace.secret("headrace-access")
    namespace.kubectl("delete", "queues,flows", "--all")
    wait_for(lambda: len(namespace.all("secret")) == 1, "the Secrets with tokens to go")

    sandbox.nats.kill()
    shutil.rmtree(volume)
    if fate != "lost":
        shutil.copytree(tmp_path / "snapshot", volume)
    sandbox.nats.start()
    namespace.apply(resources)
    namespace.wait_ready("flow", "import")

    assert namespace.secret("headrace-access") == rotated
    assert {key for key in first if first[key] != rotated[key]} == {"publish", "webhook.import"}
    wait_for(lambda: publish(namespace, 2).ok, "the gateway to take jobs")
    assert publish(namespace, 3, first).status_code == 401


def test_in_an_external_nats_a_namespace_made_again_waits_for_the_choice(namespace, sandbox, tmp_path):
    """Last, since it leaves the sandbox changed. One existing account plays the login that was given."""
    login = service_user(Keys((sandbox.folder / "seed").read_text()), CONTROL)
    for name, text in zip(("jwt", "seed"), login, strict=True):
        (tmp_path / name).write_text(text)
    for process in (sandbox.operator, sandbox.gateway):
        restart(process, external_login_dir=str(tmp_path))
    namespace.apply(queue(**NO_PODS))
    namespace.wait_ready("queue", "orders")
    assert publish(namespace, "old").ok
    sandbox.kubectl("delete", "namespace", namespace.name)

    Namespace.create(sandbox, namespace.name).apply(together(queue(), flow(trigger={"consume": {}})))
    namespace.wait("queue", "orders", has_reason("FormerNamespace", "Stalled"))
    assert not namespace.all("secret")
    assert tenants(sandbox, "adopt", namespace.name).returncode == 0
    namespace.wait("flow", "import", completed(1))
