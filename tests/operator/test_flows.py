"""Flows in the sandbox."""

import hmac
import json

import requests

from hack.process import wait_for
from headrace_operator.kube.client import Kube
from headrace_operator.tenant.secrets import Secrets
from tests.support.resources import NO_PODS, condition, flow, has_reason, queue, together


def completed(runs: int):
    return lambda it: it["status"]["runs"]["completed"] == runs and it["status"]["phase"] == "Completed"


def test_a_flow_may_come_before_its_queue_and_an_edit_replaces_no_pod(namespace, sandbox):
    namespace.apply(flow(trigger={"once": {}}))
    namespace.wait("flow", "import", has_reason("QueueMissing", "Reconciling"))
    namespace.apply(queue())
    status = namespace.wait("flow", "import", completed(1))["status"]
    assert status["steps"] == [{"name": "say", "state": "Done", "in": 1, "out": 1, "errors": 0}]
    (pod,) = namespace.pods("orders")

    namespace.apply(flow(trigger={"once": {}}, steps=[{"name": "edited", "values": {"items": [1, 2]}}]))
    namespace.wait_ready("flow", "import")
    record = json.loads(namespace.headrace("start", "import", "--wait", "-o", "json").stdout)
    assert record["steps"][0]["name"] == "edited"
    namespace.wait("flow", "import", completed(2))
    assert [each["metadata"]["uid"] for each in namespace.pods("orders")] == [pod["metadata"]["uid"]]

    metrics = requests.get(f"{sandbox.operator_url}/metrics", timeout=30).text
    assert (
        f'headrace_run_seconds_count{{flow="import",namespace="{namespace.name}",queue="orders"}} 2.0'
        in metrics
    )


def test_a_mistake_or_a_missing_secret_stalls_one_flow_only(namespace):
    once = {"trigger": {"once": {}}}
    mistaken = flow(
        "mistaken", **once, steps=[{"name": "paid", "from": ["nowhere"], "filter": {"when": "true"}}]
    )
    steps = [
        {"name": "none", "filter": {"when": "false"}},
        {"name": "call", "http": {"connection": "shop"}},
    ]
    namespace.apply(together(queue(), mistaken, flow("early", **once, steps=steps), flow(**once)))

    namespace.wait("flow", "import", completed(1))
    stalled = namespace.wait("flow", "mistaken", has_reason("InvalidSpec", "Stalled"))
    assert "'paid'" in condition(stalled)["message"]
    early = namespace.wait("flow", "early", has_reason("SecretMissing", "Reconciling"))
    assert early["status"]["phase"] == "Idle"

    namespace.kubectl("create", "secret", "generic", "shop", "--from-literal=url=http://shop.invalid")
    assert namespace.wait("flow", "early", completed(1))["status"]["runs"]["failed"] == 0


def test_the_first_active_consumer_by_name_has_the_queue(namespace):
    consume = {"trigger": {"consume": {}}}
    namespace.apply(together(queue(**NO_PODS), flow("b", **consume), flow("a", **consume)))
    standby = namespace.wait("flow", "b", has_reason("Standby"))
    assert (standby["status"]["phase"], condition(standby)["status"]) == ("Standby", "True")
    assert "flow 'a'" in condition(standby)["message"]

    namespace.apply(flow("a", **consume, active=False))
    namespace.wait("queue", "orders", lambda it: it["status"]["consumer"] == "b")
    namespace.wait("flow", "a", lambda it: it["status"]["phase"] == "Inactive")
    namespace.wait("flow", "b", lambda it: it["status"]["phase"] == "Idle")


def test_a_failed_run_shows_in_status_and_as_an_event_without_its_data(namespace):
    steps = [
        {"name": "cards", "values": {"items": [{"card": "4111-secret"}]}},
        {"name": "charge", "map": {"fields": {"number": "int(message.card)"}}},
    ]
    notify = [{"when": ["Interrupted"], "event": {}}]
    namespace.apply(together(queue(), flow(trigger={"once": {}}, steps=steps, notify=notify)))

    failed = namespace.wait("flow", "import", lambda it: it["status"]["phase"] == "Interrupted")
    assert condition(failed)["status"] == "True"
    assert "charge" in failed["status"]["lastRun"]["error"]
    (event,) = wait_for(
        lambda: [e for e in namespace.all("event") if e["reason"] == "Interrupted"], "the Event"
    )
    assert event["type"] == "Warning"
    assert "4111" not in json.dumps([event, failed["status"]])
    namespace.wait("queue", "orders", lambda it: it["status"]["jobs"]["dead"] == 1)


def test_the_access_secret_follows_webhooks_and_rotation(namespace):
    namespace.apply(together(queue(**NO_PODS), flow(trigger={"webhook": {}})))
    url = namespace.wait_ready("flow", "import")["status"]["webhookUrl"]
    before = namespace.secret("headrace-access")
    assert before.keys() == {"url", "service", "publish", "manage", "webhook.import"}
    assert namespace.secret("headrace-view").keys() == {"url", "service", "token"}
    assert requests.post(url, params={"token": before["webhook.import"]}, json={}, timeout=30).ok

    namespace.headrace("rotate", "publish")
    wait_for(lambda: namespace.secret("headrace-access")["publish"] != before["publish"], "the new token")
    namespace.kubectl("delete", "flow", "import")
    wait_for(lambda: "webhook.import" not in namespace.secret("headrace-access"), "the webhook's token to go")


def test_signed_deliveries_are_stored_while_a_step_has_a_mistake(namespace):
    verify = {"header": "X-Signature", "secretKeyRef": {"name": "shop", "key": "key"}}
    mistaken = [{"name": "paid", "from": ["nowhere"], "filter": {"when": "true"}}]
    namespace.kubectl("create", "secret", "generic", "shop", "--from-literal=key=open")
    namespace.apply(together(queue(**NO_PODS), flow(trigger={"webhook": {"verify": verify}}, steps=mistaken)))
    url = namespace.wait("flow", "import", has_reason("InvalidSpec", "Stalled"))["status"]["webhookUrl"]
    namespace.wait_ready("queue", "orders")

    token = {"token": namespace.secret("headrace-access")["webhook.import"]}
    for key, status in [(b"guess", 401), (b"open", 200)]:
        headers = {"X-Signature": hmac.digest(key, b"{}", "sha256").hex()}
        assert requests.post(url, params=token, data=b"{}", headers=headers, timeout=30).status_code == status


async def test_the_keys_of_a_deleted_namespace_do_not_go_to_the_next_of_its_name(namespace, sandbox):
    kube = await Kube.connect(sandbox.kubeconfig)
    for uid, given in [("of-the-one-before", False), (await kube.namespace_uid(namespace.name), True)]:
        await Secrets(kube, namespace.name).ensure(uid, {"keys": {"token": "secret"}})
        assert bool(namespace.get("secret", "keys")) == given
    await kube.close()
