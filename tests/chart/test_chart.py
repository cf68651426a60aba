import json
import re
import subprocess
import tomllib

import pytest
import yaml

from hack.cluster import CHART, REPOSITORY
from hack.process import wait_for
from hack.tools import tool
from tests.support.namespace import Namespace
from tests.support.resources import together

EVERYTHING = (
    "nats.replicas=3",
    "nats.storageClassName=fast",
    "nats.nodeSelector.disk=ssd",
    "namespaceQuota=2Gi",
    "image.pullSecrets={registry}",
    "gateway.ingress.host=jobs.example.com",
    "gateway.ingress.tlsSecretName=jobs",
    "monitoring.dashboard=true",
)
EXTERNAL = ("nats.external=tls://nats.example.com:4222", "nats.externalLogin=login")


def helm_template(*values, namespace="headrace"):
    settings = (f"--set={value}" for value in values)
    command = [tool("helm"), "template", "headrace", CHART, "-n", namespace, *settings]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def render(*values, namespace="headrace"):
    done = helm_template("crds.install=false", *values, namespace=namespace)
    assert done.returncode == 0, done.stderr
    return {(it["kind"], it["metadata"]["name"]): it for it in yaml.safe_load_all(done.stdout) if it}


def operator_setting(rendered, name):
    [container] = rendered["Deployment", "headrace-operator"]["spec"]["template"]["spec"]["containers"]
    return next(variable["value"] for variable in container["env"] if variable["name"] == name)


def test_it_renders_the_same_every_time():
    first, second = (helm_template(*EVERYTHING, "monitoring.enabled=true").stdout for _ in range(2))

    assert "kind: PrometheusRule" in first
    assert first == second


def test_it_has_the_projects_version():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert (chart["version"], chart["appVersion"]) == (version, version)


def test_the_crds_are_the_generated_ones_and_outlive_the_release():
    rendered = yaml.load_all(helm_template().stdout, yaml.CSafeLoader)
    crds = {it["spec"]["names"]["plural"]: it for it in rendered if it["kind"] == "CustomResourceDefinition"}

    for plural in ("queues", "flows"):
        generated = yaml.load((REPOSITORY / f"crds/{plural}.yaml").read_text(), yaml.CSafeLoader)
        assert crds[plural]["spec"] == generated["spec"]
        assert crds[plural]["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


@pytest.mark.parametrize("value", ["nats.replicas=2", "nats.storage=10", "nats.replica=3", "gateway.url=x"])
def test_a_wrong_value_is_refused_by_name(value):
    done = helm_template(value)

    assert done.returncode != 0
    assert value.split("=")[0].split(".")[1] in done.stderr


@pytest.mark.parametrize(
    ("values", "url"),
    [
        ((), "http://headrace-gateway.headrace.svc"),
        (EVERYTHING, "https://jobs.example.com"),
        ((*EVERYTHING, "gateway.url=https://example.com/jobs/"), "https://example.com/jobs"),
        (("gateway.ingress.host=jobs.test", "gateway.url=http://jobs.test"), "http://jobs.test"),
    ],
)
def test_the_gateways_address(values, url):
    assert operator_setting(render(*values), "HEADRACE_GATEWAY_URL") == url


@pytest.mark.parametrize(
    ("value", "remedy"),
    [("gateway.ingress.host=jobs.test", "tlsSecretName"), ("nats.externalLogin=login", "nats.external too")],
)
def test_a_value_that_needs_another_is_refused_alone(value, remedy):
    done = helm_template(value)

    assert done.returncode != 0
    assert remedy in done.stderr


def test_with_no_user_set_neither_the_chart_nor_the_operator_names_one():
    rendered = render("runAsUser=null")

    assert not re.search("runAsUser|runAsGroup|fsGroup", json.dumps(list(rendered.values())))
    assert operator_setting(rendered, "HEADRACE_PLATFORM_PICKS_USER") == "true"
    assert operator_setting(render(), "HEADRACE_PLATFORM_PICKS_USER") == "false"


def test_a_service_mesh_is_told_that_nats_is_plain_tcp():
    services = [it for (kind, name), it in render().items() if kind == "Service" and "nats" in name]

    assert [port["appProtocol"] for it in services for port in it["spec"]["ports"]] == ["tcp", "tcp"]


def test_a_tag_of_digits_keeps_them():
    command = [tool("helm"), "template", CHART, "--values", "-"]

    assert '"headrace:20270131"' in subprocess.check_output(
        command, input="image: {tag: 20270131}", text=True
    )


def test_nats_syncs_every_write_and_leaves_room_on_its_volume():
    config = render("nats.storage=20Gi")["ConfigMap", "headrace-nats"]["data"]["nats.conf"]

    assert "sync_interval: always" in config
    assert "max_file_store: 18432MB" in config


def test_the_monitor_of_nats_answers_inside_its_pod_only():
    config = render()["ConfigMap", "headrace-nats"]["data"]["nats.conf"]

    assert re.findall(r"^https?\w*: .*", config, re.MULTILINE) == ['http: "127.0.0.1:8222"']


def test_an_external_nats_takes_the_place_of_ours():
    rendered = render(*EXTERNAL, "nats.replicas=3")

    assert not [name for _, name in rendered if "nats" in name]
    assert operator_setting(rendered, "HEADRACE_NATS_URL") == "tls://nats.example.com:4222"


@pytest.mark.parametrize("values", [(), EVERYTHING, EXTERNAL, ("maintenance=true", "runAsUser=null")])
def test_kubernetes_takes_it_under_pod_security_restricted(control_plane, values):
    namespace = Namespace.create(control_plane)
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/warn=restricted")
    items = together(*render(*values, namespace=namespace.name).values())

    namespace.kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f-", input=json.dumps(items))


def test_one_server_cannot_become_three_by_an_upgrade(control_plane):
    namespace = Namespace.create(control_plane)

    def apply(replicas):
        rendered = render(f"nats.replicas={replicas}", namespace=namespace.name)
        return namespace.apply(rendered["StatefulSet", "headrace-nats"], check=False)

    assert apply(1).returncode == 0
    assert "Forbidden" in apply(3).stderr


def can(cluster, user, *action):
    return cluster.kubectl("auth", "can-i", f"--as={user}", *action, check=False).returncode == 0


def test_the_operator_cannot_list_secrets_or_write_a_users(sandbox):
    operator = "system:serviceaccount:headrace:headrace-operator"

    assert can(sandbox, operator, "patch", "secret/headrace-access")
    for verb, what in [
        ("list", "secrets"),
        ("watch", "secrets"),
        ("patch", "secret/db"),
        ("create", "secrets"),
    ]:
        assert not can(sandbox, operator, verb, what)


def test_the_standard_roles_cover_queues_and_flows(sandbox, namespace):
    here = f"--namespace={namespace.name}"
    for role, user in [("view", "viewer"), ("edit", "editor"), ("headrace-viewer", "support")]:
        namespace.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={user}")

    wait_for(lambda: can(sandbox, "editor", here, "create", "flows"), "the roles to aggregate")
    wait_for(lambda: can(sandbox, "viewer", here, "list", "queues"), "the viewer's role too")
    wait_for(lambda: can(sandbox, "support", here, "list", "flows"), "the last binding")
    users = ("viewer", "support", "editor")
    for action, allowed in [
        (("get", "secret/headrace-view"), ["support", "editor"]),
        (("get", "secret/headrace-access"), ["editor"]),
        (("patch", "queues"), ["editor"]),
    ]:
        assert [user for user in users if can(sandbox, user, here, *action)] == allowed
