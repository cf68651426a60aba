"""What only a real kubelet and the real image can show."""

import json

from tests.support.install import deploy, numbers, publish_numbers

CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""

IMPORT_EVERY_STEP = """
import importlib, pkgutil
import headrace.steps

def run(message, context):
    found = pkgutil.walk_packages(headrace.steps.__path__, "headrace.steps.")
    return [importlib.import_module(name).__name__ for _, name, _ in found if "__main__" not in name]
"""


def emitted_last(namespace):
    record = json.loads(namespace.headrace("test", "work", "-o", "json").stdout)
    return record["steps"][-1]["messages"]


def test_a_file_on_a_volume_outlives_its_pod(namespace):
    namespace.apply(CLAIM)
    pod = {
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    deploy(namespace, [{"name": "write", "writeFile": {"path": "/data/rows.xlsx"}}], pod=pod)
    namespace.headrace("start", "work", "--input", '{"zip": "01067"}', "--wait")

    namespace.kubectl("delete", "pods", "--all")
    deploy(namespace, [{"name": "read", "readFile": {"path": "/data/rows.xlsx"}}], pod=pod)

    assert emitted_last(namespace) == [{"zip": "01067"}]


def test_a_job_waits_for_the_secret_that_its_flow_names(namespace, receiver):
    deploy(namespace, [{"name": "note", "log": {"text": "x"}}])
    steps = {"spec": {"steps": [{"name": "post", "http": {"connection": "api"}}]}}
    namespace.kubectl("patch", "flow/work", "--type=merge", "-p", json.dumps(steps))
    namespace.wait("flow", "work", lambda flow: "SecretMissing" in str(flow["status"]))
    publish_numbers(namespace, 1)

    namespace.kubectl(
        "create", "secret", "generic", "api", f"--from-literal=url={receiver.url(namespace.name)}"
    )

    assert numbers(receiver.bodies(namespace.name, at_least=1)) == [0]


def test_the_image_has_every_steps_driver(namespace):
    deploy(namespace, [{"name": "load", "python": {"source": IMPORT_EVERY_STEP}}])

    assert "headrace.steps.sql.mysql" in emitted_last(namespace)[0]
