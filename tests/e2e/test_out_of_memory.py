import json

import pytest

from hack.process import wait_for
from tests.support.install import deploy, numbers, post_to, publish_numbers

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SECOND_JOB_FILLS_MEMORY = """
def run(message, context):
    if message["number"] == 1:
        filled = b"x" * 900_000_000
    return message
"""


@pytest.fixture
def three_jobs(namespace, receiver):
    fill = {"name": "fill", "python": {"source": SECOND_JOB_FILLS_MEMORY}}
    steps = [fill, *post_to(receiver.url(namespace.name))]
    deploy(namespace, steps, pod={"resources": {"limits": {"memory": "256Mi"}}})
    publish_numbers(namespace, 3)


def jobs(namespace, *options):
    return json.loads(namespace.headrace("jobs", "work", *options, "-o", "json").stdout)


@pytest.mark.usefixtures("three_jobs")
def test_a_job_that_fills_its_pods_memory_ends_dead_and_the_next_one_runs(namespace, receiver):
    namespace.wait("queue", "work", lambda queue: queue["status"]["jobs"]["dead"] == 1, timeout=800)

    [dead] = jobs(namespace, "--state", "dead")
    assert dead["message"] == {"number": 1}
    assert "memory" in json.dumps(dead["error"]).lower()
    wait_for(lambda: 2 in numbers(receiver.bodies(namespace.name)), "the third job", 400)
