import pytest
import yaml

from hack.cluster import CHART
from tests.support.install import deploy, numbers, post_to, publish_numbers, run_pod

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SERVE = (
    "echo 'max_payload: 8MB' >/tmp/conf && exec nats-server --config /tmp/conf --jetstream --store_dir /tmp"
)


def test_jobs_run_on_a_nats_that_is_not_ours(release, new_namespace, receiver, request):
    request.addfinalizer(release.reset)
    theirs, namespace = new_namespace(), new_namespace()
    image = yaml.safe_load((CHART / "values.yaml").read_text())["nats"]["image"]
    run_pod(theirs, "nats", image=image, command=["sh", "-c", SERVE])
    theirs.kubectl("expose", "pod", "nats", "--port=4222")
    release.reset(f"nats.external=nats://nats.{theirs.name}.svc:4222")

    deploy(namespace, post_to(receiver.url(namespace.name)))
    publish_numbers(namespace, 10)

    assert numbers(receiver.bodies(namespace.name, at_least=10)) == list(range(10))
    assert release.pods("nats") == []
