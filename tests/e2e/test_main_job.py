import time

from hack.process import wait_for
from tests.support.install import deploy, numbers, post_to, publish_numbers
from tests.support.namespace import is_ready
from tests.support.resources import resource


def ready_pods(namespace):
    return [pod["metadata"]["name"] for pod in namespace.pods("work") if is_ready(pod)]


def test_three_pods_deliver_a_thousand_messages_once_each(namespace, receiver, figures):
    deploy(namespace, post_to(receiver.url(namespace.name)), workers=3)
    wait_for(lambda: len(ready_pods(namespace)) == 3, "three pods")

    publish_numbers(namespace, 1000)

    namespace.wait("flow", "work", lambda flow: flow["status"]["runs"]["completed"] == 1000)
    assert sorted(numbers(receiver.bodies(namespace.name))) == list(range(1000))
    assert "1000" in namespace.kubectl("get", "flows").stdout.split()
    memory = namespace.kubectl("exec", ready_pods(namespace)[0], "--", "grep", "VmRSS", "/proc/1/status")
    figures["an idle worker that has used `http`"] = f"{int(memory.stdout.split()[1]) / 1024:.0f} MiB"


def test_kubectl_scale_changes_the_pods(namespace):
    namespace.apply(resource("Queue", "work", workersPerPod=2))

    for workers, pods in [(3, 2), (2, 1)]:
        namespace.kubectl("scale", "queue/work", f"--replicas={workers}")
        namespace.wait("queue", "work", lambda queue, pods=pods: queue["status"]["replicas"] == pods)
        wait_for(lambda pods=pods: len(ready_pods(namespace)) == pods, f"{pods} pods")


def test_a_new_flow_runs_once_and_an_edit_needs_no_new_pod(namespace, receiver, figures):
    def apply_flow(version):
        steps = post_to(receiver.url(namespace.name), body={"version": version})
        namespace.apply(resource("Flow", "work", queue="work", steps=steps))

    applied = time.monotonic()
    namespace.apply(resource("Queue", "work"))
    apply_flow(1)
    assert receiver.bodies(namespace.name, at_least=1) == [{"version": 1}]
    figures["from `kubectl apply` to the first job done"] = f"{time.monotonic() - applied:.1f} s"
    pods = wait_for(lambda: ready_pods(namespace), "the pod")

    apply_flow(2)
    edited = time.monotonic()
    namespace.wait_ready("flow", "work")
    figures["from an edit to its flow being Ready"] = f"{time.monotonic() - edited:.1f} s"
    namespace.headrace("start", "work", "--wait")

    assert receiver.bodies(namespace.name) == [{"version": 1}, {"version": 2}]
    assert ready_pods(namespace) == pods


def test_a_queue_wakes_from_zero_pods(namespace, receiver, figures):
    deploy(namespace, post_to(receiver.url(namespace.name)), autoscale={"minPods": 0, "idleAfter": "5s"})
    wait_for(lambda: not namespace.all("pod"), "zero pods")

    publish_numbers(namespace, 1)
    published = time.monotonic()

    assert numbers(receiver.bodies(namespace.name, at_least=1)) == [0]
    figures["from zero pods to a job started"] = f"{time.monotonic() - published:.1f} s"
    wait_for(lambda: not namespace.pods("work"), "zero pods again")
