"""Queues and Flows in a cluster, read and written with the user's own rights."""

from collections.abc import Mapping
from itertools import filterfalse

from headrace.client import ApiError, Client
from headrace.client.cluster import Cluster, resource_path
from headrace.console.gitops import is_bookkeeping, manager_of
from headrace.console.text import print_manifest, read_one
from headrace.console.workspace import Conflict, Json, Manifest, Session
from headrace.spec import Flow

_TAGS = ("labels", "annotations")
_WRITING = {"fieldManager": "headrace-console", "fieldValidation": "Strict"}
_WRITE_ATTEMPTS = 5


class ClusterWorkspace:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster = cluster
        self.session = Session(namespace, context=cluster.context)

    async def namespaces(self) -> list[str]:
        return [item["metadata"]["name"] for item in await self._cluster.items("namespaces", None)]

    async def resources(self, namespace: str, plural: str, name: str | None) -> list[Json]:
        selector = {"fieldSelector": f"metadata.name={name}"} if name else {}
        return await self._cluster.items(plural, namespace, **selector)

    async def load(self, namespace: str, plural: str, name: str) -> Manifest:
        return _manifest(await self._cluster.get(plural, namespace, name))

    async def create(self, namespace: str, plural: str, text: str) -> Manifest:
        written = read_one(text).value
        resource = _updated({"apiVersion": written["apiVersion"], "kind": written["kind"]}, written)
        path = resource_path(plural, namespace)
        return _manifest(await self._cluster.request("POST", path, query=_WRITING, body=resource))

    async def replace(self, namespace: str, plural: str, name: str, text: str, base: str) -> Manifest:
        path, written = resource_path(plural, namespace, name), read_one(text).value
        # A new status also moves the resourceVersion. That is no conflict, so the write is tried again.
        for _ in range(_WRITE_ATTEMPTS):
            stored = await self._cluster.request("GET", path)
            if _manifest(stored).text != base:
                break
            try:
                resource = _updated(stored, written)
                return _manifest(await self._cluster.request("PUT", path, query=_WRITING, body=resource))
            except ApiError as error:
                if error.reason != "Conflict":
                    raise
        raise Conflict(name)

    async def remove(self, namespace: str, plural: str, name: str) -> None:
        await self._cluster.request("DELETE", resource_path(plural, namespace, name))

    async def secrets(self, namespace: str, flow: Flow) -> Mapping[str, Mapping[str, str]]:
        found = {}
        for name in flow.spec.connections:
            try:
                found[name] = await self._cluster.secret(namespace, name)
            except ApiError as error:
                if error.status != 404:
                    text = f"a draft is tested with the Secrets that you may read, and {error}"
                    raise ApiError(error.status, error.reason, text) from None
        return found

    async def gateway(self, namespace: str) -> Client:
        return await self._cluster.gateway(namespace)


def _manifest(resource: Json) -> Manifest:
    """What a person wrote of a resource: no status, no namespace, and none of the cluster's bookkeeping."""
    stored = resource["metadata"]
    metadata = {"name": stored["name"]}
    for part in _TAGS:
        if tags := dict(filterfalse(is_bookkeeping, stored.get(part, {}).items())):
            metadata[part] = tags
    written = {key: resource[key] for key in ("apiVersion", "kind")}
    text = print_manifest(written | {"metadata": metadata, "spec": resource.get("spec", {})})
    return Manifest(text, manager_of(stored))


def _updated(stored: Json, written: Json) -> Json:
    """The stored resource with a manifest's content. All that `_manifest` leaves out stays as it is."""
    metadata = stored.get("metadata", {}) | {"name": written["metadata"]["name"]}
    for part in _TAGS:
        hidden = dict(filter(is_bookkeeping, metadata.get(part, {}).items()))
        metadata[part] = (written["metadata"].get(part) or {}) | hidden
    return stored | {"metadata": metadata, "spec": written.get("spec") or {}}
