"""The CRDs and the manifest reader, held against a real API server and a real kubectl."""

import json

import pytest

from hack.generate import ROOT
from headrace.spec.manifests import parse
from headrace.spec.pod import Pod
from tests.support.namespace import Namespace

POD = {
    "image": "example.com/workers:1",
    "imagePullPolicy": "Always",
    "imagePullSecrets": [{"name": "registry"}],
    "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": 2, "memory": "256Mi"}},
    "env": [
        {"name": "A", "value": "1"},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ],
    "volumes": [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "b", "emptyDir": {"sizeLimit": "1Gi"}},
        {"name": "c", "configMap": {"name": "c", "items": [{"key": "k", "path": "p"}]}},
        {"name": "d", "secret": {"secretName": "s", "defaultMode": 256}},
        {"name": "e", "csi": {"driver": "example.com", "volumeAttributes": {"a": "b"}}},
    ],
    "volumeMounts": [{"name": "a", "mountPath": "/tmpfiles", "subPath": "in", "readOnly": True}],
    "serviceAccountName": "workers",
    "labels": {"app.kubernetes.io/part-of": "shop"},
    "annotations": {"example.com/team": "sales"},
    "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"key": "batch", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}],
    "affinity": {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "z"}]}
    },
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    ],
    "priorityClassName": "low",
}
LOG = {"name": "a", "log": {}}
SCALARS = """\
[y, N, no, On, off, yEs, ~, null, 010, 0o10, 089, 0x1F, 0b11, -0, +7, 1_000, _1, 1.0, 2.10, .5, 1., 1e3,
1.5e-7, 1e400, 12:30, 1:2:3, 2027-01-31, 2027-01-31T10:00:00Z,
9007199254740993, 9223372036854775808, 1e18,
123456789012345678901234567890, 0.12345678901234567890, "010", !!str 010, 1.2.3, =]"""


def queue(name="q", **spec):
    return {"apiVersion": "headrace.dev/v1alpha1", "kind": "Queue", "metadata": {"name": name}, "spec": spec}


def flow(**spec):
    return queue(**{"queue": "q", "steps": [LOG], **spec}) | {"kind": "Flow"}


def mounted_at(path):
    return queue(
        pod={"volumes": [{"name": "a", "emptyDir": {}}], "volumeMounts": [{"name": "a", "mountPath": path}]}
    )


@pytest.fixture
def space(control_plane):
    return Namespace.create(control_plane)


WRONG = [
    queue("a.b"),
    queue("a" * 64),
    queue(workers=-1),
    queue(workers="2"),
    queue(dedupeWindow="1 day"),
    queue(pod={"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}),
    queue(pod={"volumes": [{"name": "headrace-login", "emptyDir": {}}]}),
    queue(pod={"securityContext": {"runAsUser": 0}}),
    queue(pod={"env": [{"name": "headrace_queue", "value": "other"}]}),
    queue(pod={"labels": {"headrace.dev/queue": "other"}}),
    *map(mounted_at, ["/", "/tmp", "/tmp/a", "/var/run/headrace/a", "/run", "/data/../tmp", "//tmp", "data"]),
    flow(steps=[]),
    flow(steps=[LOG, LOG]),
    flow(steps=[{"name": "a"}]),
    flow(steps=[LOG | {"name": "job"}]),
    flow(steps=[LOG | {"batch": {"size": 1}}]),
    flow(steps=[{"name": "a", "publish": {}}]),
    flow(steps=[{"name": "a", "python": {"source": "x", "function": "a:b"}}]),
    flow(steps=[{"name": "a", "join": {"left": "1", "right": "1"}}]),
    flow(trigger={}),
    flow(trigger={"consume": {"batch": {"size": 10_001}}}),
    flow(onError={"policy": "Threshold"}),
    flow(notify=[{"when": ["Running"], "event": {}}]),
]


@pytest.mark.parametrize("manifest", WRONG, ids=lambda manifest: json.dumps(manifest["spec"])[-50:])
def test_the_api_server_and_validate_both_refuse(space, manifest):
    where = {
        "version": manifest["apiVersion"],
        "namespace": space.name,
        "url": f"{manifest['kind'].lower()}s",
    }
    reply = space.cluster.api.post(**where, json=manifest, params={"fieldValidation": "Strict"})
    assert reply.status_code in (400, 422), reply.text
    assert parse(json.dumps(manifest), "a.json").errors


def test_the_crds_can_be_applied_twice_and_no_field_of_a_pod_is_dropped(space):
    for _ in range(2):
        space.cluster.kubectl("apply", "-f", ROOT / "crds")
    assert POD.keys() == {field.alias for field in Pod.model_fields.values()}
    space.apply(queue(pod=POD))
    assert space.get("queue", "q")["spec"]["pod"] == POD
    assert (
        parse(json.dumps(queue(pod=POD)), "a.json").queues[0].spec.pod.model_dump(exclude_unset=True) == POD
    )


@pytest.mark.parametrize("how", ["--server-side=false", "--server-side=true"])
def test_applying_again_undoes_neither_a_scale_nor_a_pause(space, how):
    manifest = json.dumps(queue(group="sales"))
    space.kubectl("apply", how, "-f", "-", input=manifest)
    space.kubectl("scale", "queue/q", "--current-replicas=1", "--replicas=4")
    space.kubectl("patch", "queue/q", "--type=merge", "-p", '{"spec": {"paused": true}}')
    space.kubectl("apply", how, "-f", "-", input=manifest)
    spec = space.get("queue", "q")["spec"]
    assert (spec["workers"], spec["paused"]) == (4, True)


def test_a_new_resource_is_not_yet_observed_and_can_be_selected(space):
    space.apply({"apiVersion": "v1", "kind": "List", "items": [queue(group="sales"), queue("r"), flow()]})
    assert space.get("flow", "q")["status"] == {"observedGeneration": -1}
    for kind, selector in [("queue", "spec.group=sales"), ("flow", "spec.queue=q")]:
        found = space.kubectl("get", kind, "--field-selector", selector, "-o", "name").stdout
        assert found == f"{kind}.headrace.dev/q\n"


def test_the_reader_gives_what_the_cluster_holds(space):
    text = f"""\
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {{name: q}}
spec:
  queue: q
  parameters:
    z: &base {{b: 1, a: 2, "no": 3, 7: 4}}
    merged: {{b: 0, <<: *base, a: 5}}
    text: |
      no
    scalars: {" ".join(SCALARS.split())}
  steps: [{{name: a, values: {{items: [{{a: null}}, [null], 1, null]}}}}]
"""
    space.kubectl("apply", "--server-side", "-f", "-", input=text)
    stored, read = space.get("flow", "q")["spec"], parse(text, "a.yaml").flows[0].spec
    assert read.parameters == stored["parameters"]
    assert list(read.parameters["z"]) == list(stored["parameters"]["z"])
    assert read.steps[0].values.items == stored["steps"][0]["values"]["items"]


def test_a_null_that_plain_apply_drops_is_warned_of(space):
    manifest = flow(parameters={"since": None}, timeout=None)
    space.apply(manifest)
    assert space.get("flow", "q")["spec"]["parameters"] == {}
    read = parse(json.dumps(manifest), "a.json")
    assert (read.errors, "drops a key" in read.warnings[0].text) == ([], True)
