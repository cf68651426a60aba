"""The Kubernetes API, in plain dictionaries."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import aiohttp
import msgspec
from kubernetes.aio import client, config

from headrace.spec.names import API_VERSION

Body = dict[str, Any]

MANAGER = "headrace-operator"
_TIMEOUT_SECONDS = 30
_PAGE_SIZE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class Kind(NamedTuple):
    api_version: str
    name: str

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if namespace else None
        return "/" + "/".join(filter(None, [root, self.api_version, scope, self.plural, name]))

    def body(self, namespace: str, name: str, metadata: Body | None = None, **fields: Any) -> Body:
        identity = {"namespace": namespace, "name": name}
        return {
            "apiVersion": self.api_version,
            "kind": self.name,
            "metadata": identity | (metadata or {}),
        } | fields


QUEUE = Kind(API_VERSION, "Queue")
FLOW = Kind(API_VERSION, "Flow")
DEPLOYMENT = Kind("apps/v1", "Deployment")
LEASE = Kind("coordination.k8s.io/v1", "Lease")
EVENT = Kind("v1", "Event")
NAMESPACE = Kind("v1", "Namespace")
POD = Kind("v1", "Pod")
SECRET = Kind("v1", "Secret")


class KubeError(Exception):
    """The API server refused a request, or with status 0 did not answer it."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status

    @property
    def final(self) -> bool:
        """Whether the same request would be refused again."""
        return self.status in (400, 403, 413, 422)


class Kube:
    def __init__(self, configuration: client.Configuration) -> None:
        configuration.disable_strict_ssl_verification = True  # Many clusters' CAs have no keyUsage.
        self.configuration = configuration
        self._client = client.ApiClient(configuration)

    @classmethod
    async def connect(cls, kubeconfig: Path | None) -> Self:
        configuration = client.Configuration()
        if kubeconfig:
            await config.load_kube_config(str(kubeconfig), client_configuration=configuration)
        else:
            config.load_incluster_config(configuration)
        return cls(configuration)

    async def close(self) -> None:
        await self._client.close()

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Body | None:
        return await self._if_found("GET", kind.path(namespace, name))

    async def namespace_uid(self, name: str) -> str | None:
        found = await self.get(NAMESPACE, None, name)
        return found["metadata"]["uid"] if found else None

    async def exists(self, kind: Kind, namespace: str, name: str) -> bool:
        """Asks for metadata only, so that a Secret's data stays on the server."""
        return bool(
            await self._if_found("GET", kind.path(namespace, name), headers={"Accept": _METADATA_ONLY})
        )

    async def every(self, kind: Kind, selector: str = "") -> AsyncIterator[Body]:
        """The objects of a kind in all namespaces."""
        query = {"limit": _PAGE_SIZE, "labelSelector": selector}
        while True:
            page = await self._call("GET", kind.path(), query=query)
            for body in page["items"]:
                yield body
            if not (more := page["metadata"].get("continue")):
                return
            query["continue"] = more

    async def create(self, kind: Kind, body: Body) -> Body:
        return await self._call("POST", kind.path(body["metadata"]["namespace"]), body)

    async def replace(self, kind: Kind, body: Body) -> Body:
        """Fails with 409 unless the body's resourceVersion is still the newest."""
        return await self._call("PUT", _path_of(kind, body), body)

    async def apply(self, kind: Kind, body: Body) -> Body:
        headers = {"Content-Type": "application/apply-patch+yaml"}
        query = {"fieldManager": MANAGER, "force": "true"}
        return await self._call("PATCH", _path_of(kind, body), body, headers=headers, query=query)

    async def patch(self, kind: Kind, namespace: str, name: str, change: Body | list[Body]) -> Body | None:
        """A merge patch, or for a list a JSON patch. The name may end in a subresource."""
        headers = {
            "Content-Type": f"application/{'json' if isinstance(change, list) else 'merge'}-patch+json"
        }
        query = {"fieldManager": MANAGER}
        return await self._if_found("PATCH", kind.path(namespace, name), change, headers=headers, query=query)

    async def delete(self, kind: Kind, namespace: str, name: str) -> None:
        await self._if_found("DELETE", kind.path(namespace, name))

    async def _if_found(self, method: str, path: str, body: Any = None, **options: Any) -> Body | None:
        try:
            return await self._call(method, path, body, **options)
        except KubeError as error:
            if error.status != 404:
                raise
            return None

    async def _call(
        self, method: str, path: str, body: Any = None, headers: Body | None = None, query: Body | None = None
    ) -> Body:
        request = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params=headers,
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._client.call_api(*request, _request_timeout=_TIMEOUT_SECONDS)
            data = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise KubeError(0, f"the API server did not answer {method} {path}: {error!r}") from error
        if response.status >= 300:
            raise KubeError(response.status, _error_message(data))
        return msgspec.json.decode(data, type=Body)


def _path_of(kind: Kind, body: Body) -> str:
    return kind.path(body["metadata"]["namespace"], body["metadata"]["name"])


def _error_message(data: bytes) -> str:
    try:
        return str(msgspec.json.decode(data, type=Body).get("message"))
    except msgspec.DecodeError:  # from a proxy on the way
        return data[:200].decode(errors="replace")
