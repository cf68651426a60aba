"""The CustomResourceDefinitions."""

import io
from typing import Any

from ruamel.yaml import YAML

from hack.generate.schema import Schema, rewrite, spell, tree
from headrace.spec.model import RULES
from headrace.spec.names import GROUP, MAX_NAME, VERSION
from headrace.spec.resources import Resource

_HEADER = "# Generated from the models by `python -m hack.generate`. Do not edit.\n"
_KEYWORDS = {
    *("description", "type", "format", "enum", "pattern", "required", RULES),
    *("properties", "items", "additionalProperties"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "maxProperties"),
}
_NAME_RULE = {
    "rule": f"size(self.metadata.name) <= {MAX_NAME} && !self.metadata.name.contains('.')",
    "message": f"the name must have at most {MAX_NAME} characters, and no dots",
}
# The API server fills in only the defaults that `kubectl get` and `kubectl scale` need. All other fields stay
# as they were written, so that a manifest reads the same in the cluster as in Git.
_STORED_DEFAULTS = {"workers", "workersPerPod", "active", "paused"}


def _column(name: str, kind: str, path: str, wide: bool = False) -> dict[str, Any]:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


_READY = _column("Ready", "string", '.status.conditions[?(@.type=="Ready")].status')
_PHASE = _column("Phase", "string", ".status.phase")
_MESSAGE = _column("Message", "string", '.status.conditions[?(@.type=="Ready")].message', wide=True)
_AGE = _column("Age", "date", ".metadata.creationTimestamp")

_VERSIONS: dict[str, dict[str, Any]] = {
    "Queue": {
        "subresources": {
            "status": {},
            "scale": {"specReplicasPath": ".spec.workers", "statusReplicasPath": ".status.replicas"},
        },
        "selectableFields": [{"jsonPath": ".spec.group"}],
        "additionalPrinterColumns": [
            _READY,
            _PHASE,
            _column("Group", "string", ".spec.group"),
            _column("Workers", "integer", ".spec.workers"),
            _column("Pods", "integer", ".status.replicas", wide=True),
            _column("Waiting", "integer", ".status.jobs.waiting"),
            _column("Running", "integer", ".status.jobs.running"),
            _column("Delayed", "integer", ".status.jobs.delayed"),
            _column("Dead", "integer", ".status.jobs.dead"),
            _column("Consumer", "string", ".status.consumer", wide=True),
            _MESSAGE,
            _AGE,
        ],
    },
    "Flow": {
        "subresources": {"status": {}},
        "selectableFields": [{"jsonPath": ".spec.queue"}],
        "additionalPrinterColumns": [
            _READY,
            _PHASE,
            _column("Queue", "string", ".spec.queue"),
            _column("Completed", "integer", ".status.runs.completed"),
            _column("Failed", "integer", ".status.runs.failed"),
            _column("Last run", "date", ".status.lastRun.finishedAt"),
            _column("Next run", "string", ".status.nextRunAt", wide=True),
            _column("Skipped", "integer", ".status.skippedTicks", wide=True),
            _MESSAGE,
            _AGE,
        ],
    },
}


def text(resource: type[Resource]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.width = 1000
    yaml.representer.ignore_aliases = lambda _value: True
    written = io.StringIO()
    yaml.dump(_definition(resource), written)
    return _HEADER + written.getvalue()


def _definition(resource: type[Resource]) -> dict[str, Any]:
    kind = resource.__name__
    singular = kind.lower()
    version = {"name": VERSION, "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{singular}s.{GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "singular": singular,
                "plural": f"{singular}s",
                "categories": ["headrace"],
            },
            "versions": [version | _VERSIONS[kind] | {"schema": {"openAPIV3Schema": _schema(resource)}}],
        },
    }


def _schema(resource: type[Resource]) -> Schema:
    plain = tree(resource)
    schema = rewrite(plain, _structural)
    schema[RULES] = [_NAME_RULE]
    fields = schema["properties"]
    fields |= {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    if "spec" not in schema["required"]:
        fields["spec"]["default"] = {}
    for name, field in plain["properties"]["spec"]["properties"].items():
        if name in _STORED_DEFAULTS:
            fields["spec"]["properties"][name]["default"] = field["default"]
    # Without this, Flux and `helm --wait` take a resource that the operator has not seen for ready.
    fields["status"]["default"] = {"observedGeneration": -1}
    return schema


def _structural(node: Schema) -> Schema:
    """The node in the dialect of the API server."""
    kept = {key: value for key, value in node.items() if key in _KEYWORDS}
    if node.get("default", "") != "":
        kept["description"] += f" Default: {spell(node['default'])}."
    free = kept.get("additionalProperties") is True
    if isinstance(kept.get("additionalProperties"), bool):
        del kept["additionalProperties"]
    if "anyOf" in node:
        number, quantity = node["anyOf"]
        return kept | {
            "x-kubernetes-int-or-string": True,
            "anyOf": [number, {"type": "string"}],
            "pattern": quantity["pattern"],
        }
    if free or "type" not in node:
        kept["x-kubernetes-preserve-unknown-fields"] = True
    return kept
