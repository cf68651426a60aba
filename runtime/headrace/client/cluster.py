"""From a kubeconfig to the Kubernetes API, and through that to the gateway."""

import base64
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from headrace.client.client import Client, Json
from headrace.client.errors import UNREACHABLE, ApiError
from headrace.client.transport import TIMEOUT, Query, decode, encode, fetch

ACCESS_SECRET = "headrace-access"
VIEW_SECRET = "headrace-view"
TOKENS = {ACCESS_SECRET: "manage", VIEW_SECRET: "token"}  # the first that the user may read is used
TOKEN_CACHE_SECONDS = 10

_GROUPS = {
    "queues": "/apis/headrace.dev/v1alpha1",
    "flows": "/apis/headrace.dev/v1alpha1",
    "leases": "/apis/coordination.k8s.io/v1",
}


def resource_path(plural: str, namespace: str | None, name: str | None = None) -> str:
    """Where Kubernetes serves a resource, or all of a kind. No namespace means all of them."""
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    item = f"/{quote(name, safe=':')}" if name else ""
    return f"{_GROUPS.get(plural, '/api/v1')}{scope}/{plural}{item}"


def _proxy_of_environment(url: str) -> str | None:
    """aiohttp's `trust_env` would also take a login from ~/.netrc, in place of the gateway's token."""
    parts = urlsplit(url)
    proxies = getproxies()
    for exempt in proxies.get("no", "").split(","):  # As kubectl does, and unlike urllib, it takes ranges.
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(exempt.strip(), strict=False):
                return None
    return None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme)


def _user(files: KubeConfigMerger, name: str | None) -> Json:
    users = (each for file in files.config_files.values() for each in file.get("users") or ())
    return next((each.get("user") for each in users if each["name"] == name), None) or {}


def _impersonation(user: Json) -> list[tuple[str, str]]:
    """The headers for a kubeconfig's `as`, which the library ignores."""
    extras = (user.get("as-user-extra") or {}).items()
    named = [("User", [user.get("as")]), ("Uid", [user.get("as-uid")]), ("Group", user.get("as-groups"))]
    named += [(f"Extra-{quote(key, safe='')}", values) for key, values in extras]
    return [(f"Impersonate-{name}", value) for name, values in named for value in values or () if value]


class Cluster:
    """The Kubernetes API with the user's own rights. Resources are plain JSON; failures raise ApiError."""

    def __init__(self, loader: KubeConfigLoader, settings: Configuration, user: Json) -> None:
        self.context: str = loader.current_context["name"]
        self.namespace: str = loader.current_context["context"].get("namespace") or "default"
        self.server: str = settings.host
        self._loader = loader
        self._settings = settings
        self._clients: dict[str, tuple[float, Client]] = {}
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=RESTClientObject(settings).ssl_context),
            timeout=TIMEOUT,
            headers=_impersonation(user),
            proxy=settings.proxy or _proxy_of_environment(self.server),
            middlewares=[self._authenticate],
        )

    async def close(self) -> None:
        await self.session.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Any = None,
        content_type: str = "application/json",
    ) -> Json:
        data = None if body is None else encode(body)
        headers = {"Content-Type": content_type}
        answer = await fetch(
            self.session, method, self.server + path, query=query, body=data, headers=headers
        )
        return dict(decode(answer))

    async def get(self, plural: str, namespace: str, name: str) -> Json:
        return await self.request("GET", resource_path(plural, namespace, name))

    async def items(self, plural: str, namespace: str | None, **query: str) -> list[Json]:
        return list((await self.request("GET", resource_path(plural, namespace), query=query))["items"])

    async def patch(self, plural: str, namespace: str, name: str, changes: Json) -> Json:
        return await self.request(
            "PATCH",
            resource_path(plural, namespace, name),
            query={"fieldManager": "headrace"},
            body=changes,
            content_type="application/merge-patch+json",
        )

    async def secret(self, namespace: str, name: str) -> dict[str, str]:
        data = (await self.get("secrets", namespace, name)).get("data", {})
        return {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}

    async def gateway(self, namespace: str) -> Client:
        """A client with the strongest token that the user may read. It closes with the cluster."""
        made, client = self._clients.get(namespace, (0.0, None))
        if client is None or time.monotonic() - made > TOKEN_CACHE_SECONDS:
            client = await self._find_gateway(namespace)
            self._clients[namespace] = time.monotonic(), client
        return client

    async def _find_gateway(self, namespace: str) -> Client:
        for name, key in TOKENS.items():
            try:
                secret = await self.secret(namespace, name)
            except ApiError as error:
                if error.status == 403:
                    continue
                if error.status == 404:
                    text = f"namespace {namespace!r} has no Secret {name}, which comes with its first Queue"
                    raise ApiError(404, "NotFound", text) from None
                raise
            if lacking := {key, "service"} - secret.keys():
                raise ApiError(
                    404, "NotFound", f"Secret {name} lacks {min(lacking)!r}; is the operator running?"
                )
            home, _, service = secret["service"].partition("/")
            url = f"{self.server}{resource_path('services', home, service)}/proxy"
            return Client(url, namespace=namespace, token=secret[key], patience=10, session=self.session)
        text = f"you may read neither Secret {' nor '.join(TOKENS)} in namespace {namespace!r}"
        raise ApiError(403, "Forbidden", f"{text}; ask for the role view or edit there")

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # The API server keeps Authorization for itself, so the gateway's token travels beside it.
        if token := request.headers.popone("Authorization", None):
            request.headers["X-Headrace-Authorization"] = token
        request.server_hostname = self._settings.tls_server_name
        response = await self._send_as_user(request, send)
        if response.status == 401:  # credentials from a plugin or a file expire
            response.release()
            await self._loader.load_and_set(self._settings)
            response = await self._send_as_user(request, send)
        return response

    async def _send_as_user(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if credentials := self._settings.api_key.get("BearerToken"):
            request.headers["Authorization"] = credentials.strip()  # A `tokenFile` may end in a line feed.
        return await send(request)


@asynccontextmanager
async def open_cluster(kubeconfig: str | None = None, context: str | None = None) -> AsyncIterator[Cluster]:
    """Reads the kubeconfig that kubectl would."""
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        raise ApiError(
            UNREACHABLE, "NoKubeconfig", f"no kubeconfig at {paths}; set KUBECONFIG or --kubeconfig"
        )
    try:
        files = KubeConfigMerger(paths)
        # For kubectl the first file that names a current context wins; for the library, the last.
        named = (file.get("current-context") for file in files.config_files.values())
        context = context or next(filter(None, named), None)
        known = [each["name"] for file in files.config_files.values() for each in file.get("contexts") or ()]
        if context not in known:
            cause = f"it has no context {context!r}" if context else "it has no current context"
            raise LookupError(f"{cause}; pass --context with one of: {', '.join(known) or 'none'}")
        loader = KubeConfigLoader(files.config, context, config_base_path=None)
        settings = Configuration()
        await loader.load_and_set(settings)
        cluster = Cluster(loader, settings, _user(files, loader.current_context["context"].get("user")))
    except Exception as error:  # the library lets whatever a malformed file causes escape
        raise ApiError(UNREACHABLE, "BadKubeconfig", f"cannot use the kubeconfig {paths}: {error}") from error
    try:
        yield cluster
    finally:
        await cluster.close()
