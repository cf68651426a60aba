"""The Queues, Flows and Deployments that the watches have reported, so that a pass need not fetch them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from headrace_operator.kube.client import DEPLOYMENT, FLOW, MANAGER, QUEUE, Body, Kind, Kube
from headrace_operator.kube.resources import Contents, Seen, SeenDeployment, SeenFlow, SeenQueue

MANAGED_BY = "app.kubernetes.io/managed-by"
SELECTORS = {QUEUE: "", FLOW: "", DEPLOYMENT: f"{MANAGED_BY}={MANAGER}"}
_VIEWS: dict[Kind, type[Seen]] = {QUEUE: SeenQueue, FLOW: SeenFlow, DEPLOYMENT: SeenDeployment}


class Cache:
    def __init__(self, on_change: Callable[[str], None]) -> None:
        self._on_change = on_change
        self._objects: dict[Kind, defaultdict[str, dict[str, Any]]] = {
            kind: defaultdict(dict) for kind in _VIEWS
        }
        self._deleted: set[str] = set()  # the UIDs that have gone since the last resync began

    def namespaces(self) -> set[str]:
        return {
            namespace for kind in (QUEUE, FLOW) for namespace, held in self._objects[kind].items() if held
        }

    def contents(self, namespace: str) -> Contents:
        """A shallow copy: later events neither add nor remove objects."""
        return Contents(*(dict(self._objects[kind].get(namespace, {})) for kind in (QUEUE, FLOW, DEPLOYMENT)))

    def put(self, kind: Kind, body: Body) -> None:
        """Takes a version from a watch, a list or the answer to a write, which may come in any order."""
        metadata = body["metadata"]
        held = self._objects[kind][metadata["namespace"]]
        known: Seen | None = held.get(metadata["name"])
        if known and known.version >= int(metadata["resourceVersion"]):
            return
        if known and (known.uid, known.generation) == (metadata["uid"], metadata["generation"]):
            known.refresh(body)
            if kind != DEPLOYMENT:
                return  # Most likely our own status; the next periodic pass would notice anything else.
        else:
            held[metadata["name"]] = _VIEWS[kind](body)
        self._on_change(metadata["namespace"])

    def put_unless_deleted(self, kind: Kind, body: Body | None) -> None:
        """For an API response, which may arrive after the watch has reported the object's deletion."""
        if body and body["metadata"]["uid"] not in self._deleted:
            self.put(kind, body)

    def remove(self, kind: Kind, namespace: str, name: str, uid: str) -> None:
        self._deleted.add(uid)
        held = self._objects[kind][namespace]
        if name in held and held[name].uid == uid:
            del held[name]
            self._on_change(namespace)

    async def resync(self, kube: Kube) -> None:
        """Lists everything. After a watch has expired, only this notices what was deleted in the gap."""
        self._deleted.clear()
        for kind, selector in SELECTORS.items():
            unlisted = {seen.uid: seen for held in self._objects[kind].values() for seen in held.values()}
            async for body in kube.every(kind, selector):
                unlisted.pop(body["metadata"]["uid"], None)
                self.put_unless_deleted(kind, body)
            for seen in unlisted.values():
                self.remove(kind, seen.namespace, seen.name, seen.uid)
