"""Queues in the sandbox."""

import json

import requests

from hack.process import wait_for
from tests.support.resources import NO_PODS, condition, flow, has_reason, queue, together


def events(namespace, name: str) -> list[str]:
    return [each["reason"] for each in namespace.all("event") if each["involvedObject"]["name"] == name]


def test_scaling_and_pausing_outlast_the_next_apply_and_replace_no_pod(namespace):
    namespace.apply(queue(workersPerPod=2))
    namespace.wait_ready("queue", "orders")
    (first,) = namespace.pods("orders")
    namespace.kubectl("scale", "queue/orders", "--replicas=3")
    namespace.kubectl("patch", "queue/orders", "--type=merge", "-p", '{"spec": {"paused": true}}')
    namespace.apply(queue(workersPerPod=2))

    status = namespace.wait("queue", "orders", has_reason("Paused"))["status"]
    assert (status["phase"], status["replicas"], status["readyReplicas"]) == ("Paused", 2, 2)
    assert first["metadata"]["uid"] in [pod["metadata"]["uid"] for pod in namespace.pods("orders")]
    wait_for(lambda: {"Ready", "Scaled", "Paused"} <= set(events(namespace, "orders")), "the Events")


def test_drift_is_repaired(namespace):
    namespace.apply(queue(**NO_PODS))
    namespace.wait_ready("queue", "orders")
    namespace.kubectl("set", "image", "deployment/headrace-orders", "worker=other")
    repaired = namespace.wait(
        "deployment",
        "headrace-orders",
        lambda it: it["spec"]["template"]["spec"]["containers"][0]["image"] == "headrace:sandbox",
    )
    namespace.kubectl("delete", "deployment/headrace-orders")
    namespace.wait(
        "deployment", "headrace-orders", lambda it: it["metadata"]["uid"] != repaired["metadata"]["uid"]
    )


def test_what_others_add_to_the_pod_is_removed_but_a_restart_stands(namespace):
    namespace.apply(queue(**NO_PODS, pod={"env": [{"name": "REGION", "value": "eu"}]}))
    namespace.wait_ready("queue", "orders")
    namespace.kubectl("rollout", "restart", "deployment/headrace-orders")
    restarted = namespace.get("deployment", "headrace-orders")["spec"]["template"]
    assert "kubectl.kubernetes.io/restartedAt" in restarted["metadata"]["annotations"]

    additions = {"containers": [{"name": "extra", "image": "other"}], "volumes": [{"name": "extra"}]}
    for edit in (
        ["patch", "-p", json.dumps({"spec": {"template": {"spec": additions}}})],
        ["set", "env", "--env=EXTRA=1", "--env=HEADRACE_POD=fixed", "--env=REGION=us"],
    ):
        namespace.kubectl(*edit, "deployment/headrace-orders")
        namespace.wait("deployment", "headrace-orders", lambda it: it["spec"]["template"] == restarted)

    namespace.apply(queue(**NO_PODS))
    namespace.wait("deployment", "headrace-orders", lambda it: "REGION" not in json.dumps(it["spec"]))


def test_every_field_of_pod_reaches_the_deployment(namespace):
    placement = {
        "serviceAccountName": "cloud",
        "priorityClassName": "batch",
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}],
        "affinity": {
            "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}
        },
        "topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
        ],
        "imagePullSecrets": [{"name": "registry"}],
    }
    container = {"image": "mine:1", "imagePullPolicy": "Always", "resources": {"limits": {"memory": "256Mi"}}}
    variable = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "shop", "key": "token"}}}
    volume, mount = {"name": "data", "emptyDir": {}}, {"name": "data", "mountPath": "/data", "subPath": "in"}
    metadata = {"labels": {"team": "sales"}, "annotations": {"note": "hello"}}
    lists = {"env": [variable], "volumes": [volume], "volumeMounts": [mount]}
    namespace.apply(queue(**NO_PODS, pod=placement | container | metadata | lists))

    template = namespace.wait("deployment", "headrace-orders")["spec"]["template"]
    pod, worker = template["spec"], template["spec"]["containers"][0]
    assert placement.items() <= pod.items()
    assert container.items() <= worker.items()
    assert (worker["env"][-1], pod["volumes"][-1], worker["volumeMounts"][-1]) == (variable, volume, mount)
    assert all(given.items() <= template["metadata"][key].items() for key, given in metadata.items())


def test_a_queue_that_cannot_have_its_deployment_is_stalled_alone(namespace):
    namespace.kubectl("create", "deployment", "headrace-taken", "--image=mine", "--replicas=0")
    crooked = queue("crooked", pod={"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}})
    longest = "x" * 63
    namespace.apply(together(crooked, queue("taken"), queue(longest)))

    namespace.wait_ready("queue", longest)
    namespace.wait("queue", "taken", has_reason("NameTaken", "Stalled"))
    refused = namespace.wait("queue", "crooked", has_reason("DeploymentRefused", "Stalled"))
    assert "must be less than or equal to cpu limit" in condition(refused)["message"]
    assert "ownerReferences" not in namespace.get("deployment", "headrace-taken")["metadata"]

    namespace.apply(queue("crooked", **NO_PODS))
    assert not condition(namespace.wait_ready("queue", "crooked"), "Stalled")


def test_unfinished_jobs_return_with_the_name_unless_the_policy_is_delete(namespace):
    manifests = together(queue("kept", **NO_PODS), queue("wiped", **NO_PODS, deletionPolicy="Delete"))
    namespace.apply(manifests)
    for name, finalizers in [("kept", None), ("wiped", ["headrace.dev/delete-jobs"])]:
        assert namespace.wait_ready("queue", name)["metadata"].get("finalizers") == finalizers
        namespace.headrace("publish", name, "1")
    namespace.kubectl("delete", "queues", "--all")
    wait_for(lambda: not namespace.all("deployment") and not namespace.all("secret"), "their objects to go")

    namespace.apply(manifests)
    waiting = {
        name: namespace.wait_ready("queue", name)["status"]["jobs"]["waiting"] for name in ("kept", "wiped")
    }
    assert waiting == {"kept": 1, "wiped": 0}


def test_autoscaling_goes_from_zero_and_back_but_spares_a_running_job(namespace, tmp_path):
    source = (
        "import asyncio, os\n"
        "async def run(message, context):\n"
        f"    while not os.path.exists({str(tmp_path)!r} + '/' + message):\n"
        "        await asyncio.sleep(0.05)\n"
    )
    waits = flow(trigger={"consume": {}}, steps=[{"name": "hold", "python": {"source": source}}])
    namespace.apply(together(queue(workers=2, autoscale={"idleAfter": "1s"}), waits))
    assert namespace.wait_ready("queue", "orders")["status"]["replicas"] == 0

    def until(running: int, replicas: int) -> dict:
        return namespace.wait(
            "queue",
            "orders",
            lambda it: (
                (it["status"]["jobs"]["running"], it["status"]["readyReplicas"]) == (running, replicas)
            ),
        )

    namespace.headrace("publish", "orders", '"short"')
    until(running=1, replicas=1)
    (older,) = namespace.pods("orders")
    namespace.headrace("publish", "orders", '"long"')
    until(running=2, replicas=2)
    (tmp_path / "short").touch()
    until(running=1, replicas=1)
    (left,) = namespace.pods("orders")
    assert left["metadata"]["name"] != older["metadata"]["name"]  # Kubernetes would have kept the older.

    (tmp_path / "long").touch()
    assert until(running=0, replicas=0)["metadata"]["generation"] == 1
    namespace.wait("flow", "import", lambda it: it["status"]["runs"] == {"completed": 2, "failed": 0})
    assert "PodsStarting" not in events(namespace, "orders")


def test_nothing_is_written_while_nothing_changes(namespace, sandbox):
    ticking = flow("clock", queue="busy", trigger={"every": {"interval": "1s"}})
    idle = flow(trigger={"cron": {"schedule": "0 0 29 2 *"}, "webhook": {}})
    namespace.apply(together(queue(**NO_PODS), queue("busy", **NO_PODS), idle, ticking))

    def versions() -> list[str]:
        held = [namespace.wait_ready("queue", "orders"), namespace.wait_ready("flow", "import")]
        return [each["metadata"]["resourceVersion"] for each in held + namespace.all("secret")]

    before = versions()
    seen = set()

    def five_ticks(clock: dict) -> bool:
        seen.add(clock["metadata"]["resourceVersion"])
        return clock["status"]["skippedTicks"] >= start + 5

    start = namespace.wait("flow", "clock", lambda it: it["status"]["skippedTicks"])["status"]["skippedTicks"]
    ticks = namespace.wait("flow", "clock", five_ticks)["status"]["skippedTicks"] - start
    assert versions() == before
    assert len(seen) <= ticks / 2 + 2

    metrics = requests.get(f"{sandbox.operator_url}/metrics", timeout=30).text
    assert "headrace_disk_used_ratio 0.0\n" not in metrics
    assert f'headrace_jobs{{namespace="{namespace.name}",queue="busy",state="waiting"}} 1.0' in metrics
    assert f'headrace_resource_ready{{kind="Flow",name="import",namespace="{namespace.name}"}} 1.0' in metrics
