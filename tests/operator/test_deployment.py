"""What is rendered for a Queue."""

import json

import pytest

from headrace_operator.kube.resources import SeenDeployment
from headrace_operator.settings import Settings
from headrace_operator.workloads.deployment import needs_of, render
from tests.support.resources import log_step, seen_flow, seen_queue, stored

SETTINGS = Settings(
    nats_url="tls://nats:4222",
    namespace="headrace",
    pod="operator",
    image="headrace:1",
    image_pull_secrets=("registry",),
    gateway_url="http://gateway",
)
CALLS_SHOP = {"steps": [{"name": "call", "http": {"connection": "shop.api"}}]}


def rendered(*flows: dict, live: SeenDeployment | None = None, login: str = "a", **spec) -> dict:
    queue = seen_queue(**spec)
    needs = needs_of([seen_flow(**flow).spec for flow in flows], live, login)
    return render(queue, needs, queue.valid_spec.replicas, SETTINGS)


def pod_of(deployment: dict) -> dict:
    return deployment["spec"]["template"]["spec"]


def test_where_the_platform_picks_the_user_a_pod_names_no_user_or_group():
    queue, settings = seen_queue(), SETTINGS.model_copy(update={"platform_picks_user": True})

    pod = pod_of(render(queue, needs_of([], None, "a"), 1, settings))

    assert "65532" not in json.dumps(pod)
    assert pod_of(rendered())["securityContext"]["fsGroup"] == 65532


def test_a_pod_is_locked_down():
    pod = pod_of(rendered(pod={"serviceAccountName": "cloud"}))
    assert pod["automountServiceAccountToken"] is False
    assert pod["securityContext"]["runAsNonRoot"] is True
    assert pod["containers"][0]["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


@pytest.mark.parametrize(
    ("flow", "spec"),
    [
        ({}, {"workers": 40, "workersPerPod": 8}),
        ({}, {"paused": True, "rateLimit": {"jobs": 1}, "autoscale": {}}),
        ({"steps": [log_step("other")], "timeout": "20h", "active": False}, {}),
    ],
)
def test_most_edits_replace_no_pod(flow, spec):
    assert rendered(flow, **spec)["spec"]["template"] == rendered({})["spec"]["template"]


def test_a_new_login_replaces_the_pods():
    assert rendered(login="a")["spec"]["template"] != rendered(login="b")["spec"]["template"]


def test_connections_are_optional_mounts():
    pod = pod_of(rendered(CALLS_SHOP, CALLS_SHOP))
    volume, mount = pod["volumes"][-1], pod["containers"][0]["volumeMounts"][-1]
    assert volume["secret"] == {"secretName": "shop.api", "optional": True}
    assert mount == {
        "name": volume["name"],
        "mountPath": "/var/run/headrace/secrets/shop.api",
        "readOnly": True,
    }
    assert len(pod["volumes"]) == 3


def test_a_mistake_in_a_flow_leaves_its_mounts():
    before = rendered(CALLS_SHOP)
    live = SeenDeployment(stored(before))
    assert rendered({"steps": [{"name": "a", "filter": {"when": "1 +"}}]}, live=live) == before
    assert rendered({}, live=live) != before


def test_the_grace_period_outlasts_the_longest_job():
    assert pod_of(rendered({"timeout": "3d"}))["terminationGracePeriodSeconds"] > 3 * 86400


def test_files_may_lie_under_the_users_mounts_only():
    pod = {
        "volumes": [{"name": "data", "emptyDir": {}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    variables = {
        each["name"]: each.get("value") for each in pod_of(rendered(pod=pod))["containers"][0]["env"]
    }
    assert json.loads(variables["HEADRACE_ROOTS"]) == ["/data"]


def test_an_old_pod_leaves_first_only_if_it_may_hold_a_claim():
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "files"}}]}
    strategies = [rendered(pod=pod)["spec"]["strategy"]["rollingUpdate"] for pod in ({}, claim)]
    assert [each["maxUnavailable"] for each in strategies] == [0, 1]


def test_pull_secrets_add_to_the_installations():
    pod = pod_of(rendered(pod={"imagePullSecrets": [{"name": "mine"}, {"name": "registry"}]}))
    assert pod["imagePullSecrets"] == [{"name": "registry"}, {"name": "mine"}]
