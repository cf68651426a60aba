import time

import pytest

from hack.process import wait_for
from tests.support.install import deploy, numbers, post_to, run_program
from tests.support.resources import resource

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

THREE_SERVERS = "nats.replicas=3"


@pytest.fixture
def three_servers(release):
    release.reset(THREE_SERVERS)
    yield release
    release.reset()


def test_no_job_is_lost_and_no_tick_doubled_through_deletions_and_an_upgrade(
    three_servers, namespace, receiver, figures
):
    release, jobs, ticks = three_servers, namespace.name, f"{namespace.name}-ticks"
    deploy(namespace, post_to(receiver.url(jobs)), workers=4, workersPerPod=2)
    tick = [
        {"name": "stamp", "map": {"fields": {"job": "job.id", "due": "string(job.scheduledAt)"}}},
        *post_to(receiver.url(ticks)),
    ]
    every = {"every": {"interval": "1s", "overlap": "Queue"}}
    namespace.apply(resource("Flow", "tick", queue="work", trigger=every, steps=tick))
    env = {"env": [{"name": "NAMESPACE", "value": namespace.name}]}
    run_program(namespace, "publisher", envFrom=[{"secretRef": {"name": "headrace-access"}}], **env)

    def keeps_going():
        receiver.bodies(jobs, at_least=len(receiver.bodies(jobs)) + 20)
        receiver.bodies(ticks, at_least=len(receiver.bodies(ticks)) + 2)

    keeps_going()
    leader, deleted = release.leader(), time.monotonic()
    release.home.kubectl("delete", "pod", leader, "--wait=false")
    wait_for(lambda: release.leader() not in (None, "", leader), "another leader")
    figures["from deleting the leading operator to its successor"] = f"{time.monotonic() - deleted:.1f} s"
    for component in ("gateway", "nats"):
        keeps_going()
        release.home.kubectl("delete", "pod", release.pods(component)[0])
    keeps_going()
    release.install(THREE_SERVERS, "runAsUser=65533")  # Replaces every pod of the release.
    keeps_going()

    namespace.kubectl("exec", "publisher", "--", "touch", "/tmp/stop")
    namespace.wait("pod", "publisher", lambda pod: pod["status"]["phase"] == "Succeeded")
    stored = int(namespace.kubectl("logs", "publisher").stdout)
    wait_for(lambda: set(numbers(receiver.bodies(jobs))) == set(range(stored)), "every stored job")
    fired = {(body["due"], body["job"]) for body in receiver.bodies(ticks)}
    assert len({due for due, _ in fired}) == len(fired)
    figures[f"jobs of {stored} that ran twice in the fail-over"] = str(len(receiver.bodies(jobs)) - stored)
