"""`helm upgrade` from the last release, which holds jobs in every state."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hack.cluster import REPOSITORY
from hack.process import wait_for
from tests.support.install import IMAGE, deploy, numbers, post_to, publish_numbers
from tests.support.resources import condition, flow, has_reason, queue, together

RELEASE, OLD_IMAGE = "5303ea2", "headrace:0.1-release"
BUILD = os.environ.get("HEADRACE_E2E_BUILD", 'docker build -t "$1" "$2" && kind load docker-image "$1"')
BY_NUMBER = ("--id", "{{message.number}}")
MILLION = 1_000_000
SCRATCH = {
    "volumes": [{"name": "data", "emptyDir": {}}],
    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
}


@pytest.fixture
def old_release(release, tmp_path):
    source = subprocess.check_output(["git", "archive", RELEASE], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", tmp_path], input=source, check=True)
    subprocess.run(["sh", "-c", BUILD, "build", OLD_IMAGE, tmp_path], check=True)
    release.erase()
    release.install(chart=tmp_path / "charts/headrace", image=OLD_IMAGE)
    yield release
    release.reset()


def counts(namespace, name, **expected):
    expected = dict.fromkeys(("waiting", "running", "delayed", "blocked", "dead"), 0) | expected
    namespace.wait("queue", name, lambda it: it["status"]["jobs"] == expected)


def listed(namespace, *command):
    return json.loads(namespace.headrace(*command, "-o", "json", "--limit=1000").stdout)


def jobs(namespace, name):
    """What both releases say of each."""
    fields = "id", "state", "flow", "key", "attempt", "queuedAt", "dueAt", "message", "error"
    return [{field: job.get(field) for field in fields} for job in listed(namespace, "jobs", name)]


def attempts(namespace, name):
    return [
        (run["job"], run["outcome"], run["error"]) for run in listed(namespace, "journal", "--queue", name)
    ]


def failing_flow(name, url, exhausted, mended=False):
    check = {"name": "check", "filter": {"when": "true" if mended else "message.good"}}
    restart = {"attempts": 0, "exhausted": exhausted}
    return flow(name, queue="failures", steps=[check, *post_to(url)], restart=restart)


def cursor_flow(url):
    """Its rows are always the same, so only its first run emits any."""
    query = "SELECT value AS number FROM json_each('[1, 2, 3]')"
    read = {
        "name": "read",
        "readSql": {"url": "sqlite:////data/none.db", "query": query, "cursor": ["number"]},
    }
    create = {
        "name": "create",
        "sql": {"url": "sqlite:////data/none.db", "query": "CREATE TABLE IF NOT EXISTS t (a)"},
    }
    return flow("cursor", queue="sources", steps=[create, read, *post_to(url)])


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_all_that_the_last_release_holds_goes_on(old_release, new_namespace, receiver, figures):
    shop, bulk = new_namespace(), new_namespace()
    names = "work", "keyed", "failures", "once", "cursor", "own"
    to = {name: f"{shop.name}-{name}" for name in names}
    url = {name: receiver.url(path) for name, path in to.items()}

    deploy(shop, post_to(url["work"], timeout="20m"))
    deploy(shop, post_to(url["keyed"]), "keyed", workers=4, workersPerPod=4, paused=True)
    deploy(shop, post_to(url["own"]), "own", pod={"image": OLD_IMAGE})
    once = flow("once", queue="sources", trigger={"once": {}}, steps=post_to(url["once"]))
    policies = {"dies": "DeadLetter", "blocks": "Block"}
    failing = [failing_flow(name, url["failures"], policy) for name, policy in policies.items()]
    failures = queue("failures", workers=2, workersPerPod=2)
    shop.apply(together(queue("sources", pod=SCRATCH), once, cursor_flow(url["cursor"]), failures, *failing))
    for name in ("cursor", *policies):
        shop.wait_ready("flow", name)

    publish_numbers(shop, 10, *BY_NUMBER)
    shop.headrace("publish", "work", '{"number": 10, "hold": true}')
    publish_numbers(shop, 89, *BY_NUMBER, first=11)
    shop.headrace("publish", "work", '{"number": -1}', "--delay=1d")
    keyed = "".join(f'{{"number": {number}, "key": {number % 5}}}\n' for number in range(200))
    shop.headrace("publish", "keyed", "-f-", "--key={{message.key}}", input=keyed)
    for number, name in enumerate(policies):
        shop.headrace("start", name, f'--input={{"number": {number}}}')
    shop.headrace("start", "cursor", "--wait")
    receiver.bodies(to["once"], at_least=1)
    counts(shop, "work", waiting=89, running=1, delayed=1)
    counts(shop, "failures", dead=1, blocked=1)
    bulk.apply(queue("work", workers=0))
    bulk.wait_ready("queue", "work")
    publish_numbers(bulk, MILLION)
    tokens = shop.secret("headrace-access")
    before = {name: (jobs(shop, name), attempts(shop, name)) for name in ("keyed", "failures")}
    journal = attempts(shop, "work")

    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(old_release.install)
        bulk.wait("queue", "work", has_reason("Migrating"), timeout=300)
        began = time.monotonic()
        bulk.wait("queue", "work", has_reason("Ready"), timeout=300)
        figures["to migrate a million waiting jobs"] = f"{time.monotonic() - began:.1f} s"
        upgrade.result()
    counts(bulk, "work", waiting=MILLION)
    assert [job["message"] for job in listed(bulk, "jobs", "work")] == [{"number": n} for n in range(1000)]

    # The other namespace still waits for its running job.
    assert condition(shop.get("queue", "keyed"))["reason"] == "Migrating"
    assert "being upgraded" in shop.headrace("publish", "work", '{"number": -2}', check=False).stderr
    # If the upgrade restarts NATS for longer than a lease, the old release itself starts that job again.
    delivered = numbers(receiver.bodies(to["work"]))
    assert set(delivered) == set(range(11))
    receiver.release()
    released = time.monotonic()
    receiver.bodies(to["work"], at_least=len(delivered) + 1)
    figures["from the last old job's end to the first new one's start"] = (
        f"{time.monotonic() - released:.1f} s"
    )

    for name in ("work", "keyed", "failures", "sources"):
        shop.wait_ready("queue", name)
    assert shop.secret("headrace-access") == tokens
    assert {name: (jobs(shop, name), attempts(shop, name)) for name in before} == before
    publish_numbers(shop, 2, *BY_NUMBER, first=99)
    delivered += range(11, 101)
    assert numbers(receiver.bodies(to["work"], at_least=len(delivered))) == delivered
    counts(shop, "work", delayed=1)
    assert attempts(shop, "work")[-len(journal) :] == journal
    shop.wait("flow", "work", lambda it: it["status"]["runs"]["completed"] == 101)

    shop.headrace("resume", "keyed")
    bodies = receiver.bodies(to["keyed"], at_least=200)
    for key in range(5):
        assert numbers([body for body in bodies if body["key"] == key]) == list(range(key, 200, 5))

    for name, policy in policies.items():
        shop.apply(failing_flow(name, url["failures"], policy, mended=True))
        shop.wait_ready("flow", name)
    shop.headrace("redrive", "failures", "--all")
    assert sorted(numbers(receiver.bodies(to["failures"], at_least=2))) == [0, 1]

    shop.headrace("start", "cursor", "--wait")
    assert numbers(receiver.bodies(to["cursor"])) == [1, 2, 3]
    assert len(receiver.bodies(to["once"])) == 1

    shop.headrace("publish", "own", '{"number": 0}')
    stalled = shop.wait("queue", "own", has_reason("ImageUnfit", "Stalled"))
    assert "rebuild" in condition(stalled)["message"]
    assert not receiver.bodies(to["own"])
    shop.apply(queue("own", pod={"image": IMAGE}))
    assert numbers(receiver.bodies(to["own"], at_least=1)) == [0]
    wait_for(lambda: condition(shop.get("queue", "own")).get("status") == "True", "the rebuilt image")
