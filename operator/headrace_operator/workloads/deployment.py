"""A Queue's Deployment. Nothing here does I/O.

The pod template holds nothing of `workers` or of a flow's steps, so that editing those replaces no pod.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from headrace.broker.layout import digest
from headrace.spec import FlowSpec
from headrace.spec.names import GROUP
from headrace.spec.pod import Pod
from headrace_operator.kube.cache import MANAGED_BY
from headrace_operator.kube.client import DEPLOYMENT, MANAGER, Body
from headrace_operator.kube.resources import SeenDeployment, SeenQueue
from headrace_operator.settings import Settings

LOGIN_SECRET = "headrace-worker"
LABELS = {"app.kubernetes.io/name": "headrace", MANAGED_BY: MANAGER}

QUEUE_LABEL = f"{GROUP}/queue"
_LOGIN_DIR = "/var/run/headrace/login"
_SECRETS_DIR = "/var/run/headrace/secrets"
_READY_FILE = "/tmp/ready"
_CONNECTION_VOLUME = "headrace-connection-"
_GROUP_ID = 65532
_SHORTEST_GRACE = timedelta(days=1)
_TIME_TO_EXIT = timedelta(minutes=1)
_REQUESTS = {"cpu": "20m", "memory": "64Mi"}
_PASSED_ON = {
    "service_account_name",
    "node_selector",
    "tolerations",
    "affinity",
    "topology_spread_constraints",
    "priority_class_name",
}


@dataclass(frozen=True)
class Needs:
    """What a queue's pods must have for its flows."""

    connections: frozenset[str]
    grace: timedelta  # a worker leaves as soon as its jobs end, so a long one costs nothing
    login: str  # changes when the login does


def needs_of(flows: Iterable[FlowSpec | None], live: SeenDeployment | None, login: str) -> Needs:
    """An invalid flow is given as None. It keeps the current mounts, so that a typo replaces no pod."""
    connections: set[str] = set()
    grace = _SHORTEST_GRACE
    for flow in flows:
        if flow:
            connections |= flow.connections
            grace = max(grace, flow.timeout)
        elif live:
            connections |= {
                name for volume, name in live.secrets.items() if volume.startswith(_CONNECTION_VOLUME)
            }
    return Needs(frozenset(connections), grace + _TIME_TO_EXIT, login)


def deployment_name(queue: str) -> str:
    return f"headrace-{queue}"


def selector(queue: str) -> Body:
    return {"matchLabels": {QUEUE_LABEL: queue}}


def render(queue: SeenQueue, needs: Needs, replicas: int, settings: Settings) -> Body:
    pod = queue.valid_spec.pod
    labels = LABELS | {"app.kubernetes.io/component": "worker", QUEUE_LABEL: queue.name}
    owner = queue.reference | {"controller": True, "blockOwnerDeletion": True}
    template = {
        "metadata": {
            "labels": pod.labels | labels,
            "annotations": pod.annotations | {f"{GROUP}/login": needs.login},
        },
        "spec": _pod(queue, pod, needs, settings),
    }
    return DEPLOYMENT.body(
        queue.namespace,
        deployment_name(queue.name),
        {"labels": labels, "ownerReferences": [owner]},
        spec={
            "replicas": replicas,
            "selector": selector(queue.name),
            "strategy": _strategy(pod),
            "revisionHistoryLimit": 1,
            "progressDeadlineSeconds": 300,
            "paused": False,
            "template": template,
        },
    )


def _strategy(pod: Pod) -> Body:
    """Leases enforce the cap on workers, so new pods may start before old ones leave.

    With a claim, which may attach to one node only, a new pod could wait for ever for an old one.
    """
    holds_claim = any(volume.persistent_volume_claim for volume in pod.volumes)
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "50%", "maxUnavailable": int(holds_claim)}}


def _pod(queue: SeenQueue, pod: Pod, needs: Needs, settings: Settings) -> Body:
    given = pod.model_dump(exclude_defaults=True)
    volumes, mounts = _own_volumes(needs)
    pull_secrets = dict.fromkeys(
        [*settings.image_pull_secrets, *(each.name for each in pod.image_pull_secrets)]
    )
    container = {
        "name": "worker",
        "image": pod.image or settings.image,
        "imagePullPolicy": pod.image_pull_policy or "IfNotPresent",
        "command": ["python", "-m", "headrace.worker"],
        "env": _own_variables(queue, pod, settings) + given.get("env", []),
        "resources": given.get("resources", {"requests": _REQUESTS}),
        "volumeMounts": mounts + given.get("volumeMounts", []),
        "readinessProbe": {
            "exec": {"command": ["test", "-e", _READY_FILE]},
            "periodSeconds": 2,
            "timeoutSeconds": 5,
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    group = {} if settings.platform_picks_user else {"fsGroup": _GROUP_ID}
    return pod.model_dump(include=_PASSED_ON, exclude_defaults=True) | {
        "containers": [container],
        "volumes": volumes + given.get("volumes", []),
        "imagePullSecrets": [{"name": name} for name in pull_secrets],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # or a Service named headrace-… would set HEADRACE_… variables
        "terminationGracePeriodSeconds": int(needs.grace.total_seconds()),
        "securityContext": {
            "runAsNonRoot": True,
            **group,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _own_variables(queue: SeenQueue, pod: Pod, settings: Settings) -> list[Body]:
    values = {
        "NAMESPACE": queue.namespace,
        "QUEUE": queue.name,
        "NATS_URL": settings.nats_url,
        "LOGIN_DIR": _LOGIN_DIR,
        "SECRETS_DIR": _SECRETS_DIR,
        "ROOTS": json.dumps([mount.mount_path for mount in pod.volume_mounts]),
        "READY_FILE": _READY_FILE,
    }
    variables: list[Body] = [{"name": f"HEADRACE_{name}", "value": value} for name, value in values.items()]
    return [*variables, {"name": "HEADRACE_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]


def _own_volumes(needs: Needs) -> tuple[list[Body], list[Body]]:
    """Connections are optional mounts, so that a missing Secret holds up only the flows that name it."""
    sources: list[tuple[str, str, Body]] = [
        ("headrace-tmp", "/tmp", {"emptyDir": {}}),
        ("headrace-login", _LOGIN_DIR, {"secret": {"secretName": LOGIN_SECRET}}),
    ]
    for name in sorted(needs.connections):
        source = {"secret": {"secretName": name, "optional": True}}
        sources.append((_CONNECTION_VOLUME + digest(name), f"{_SECRETS_DIR}/{name}", source))
    volumes = [{"name": name} | source for name, _, source in sources]
    mounts = [
        {"name": name, "mountPath": path, "readOnly": "secret" in source} for name, path, source in sources
    ]
    return volumes, mounts
