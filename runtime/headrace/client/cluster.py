"""From a kubeconfig to the Kubernetes API, and through that to the gateway."""

import asyncio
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
from kubernetes.aio.client.rest import RESTClientObject

from headrace.client.client import Client, Json
from headrace.client.errors import UNREACHABLE, ApiError
from headrace.client.exec_plugin import PluginError
from headrace.client.kubeconfig import Kubeconfig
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


class Cluster:
    """The Kubernetes API with the user's own rights. Resources are plain JSON; failures raise ApiError."""

    def __init__(self, config: Kubeconfig) -> None:
        self.context = config.context
        self.namespace = config.namespace
        self.server: str = config.settings.host
        self._config = config
        self._settings = settings = config.settings
        self._tls = RESTClientObject(settings).ssl_context
        self._logins = 0
        self._logging_in = asyncio.Lock()
        self._clients: dict[str, tuple[float, Client]] = {}
        self.session = aiohttp.ClientSession(
            # A connection that is kept would go on presenting a certificate that has expired.
            connector=aiohttp.TCPConnector(ssl=self._tls, force_close=config.certificate_from_plugin),
            timeout=TIMEOUT,
            headers=config.impersonation(),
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
        raise ApiError(403, "Forbidden", f"{text}; ask for the role headrace-viewer or edit there")

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # The API server keeps Authorization for itself, so the gateway's token travels beside it.
        if token := request.headers.popone("Authorization", None):
            request.headers["X-Headrace-Authorization"] = token
        request.server_hostname = self._settings.tls_server_name
        logins = self._logins
        response = await self._send_as_user(request, send)
        if response.status == 401:  # credentials from a plugin or a file expire
            response.release()
            async with self._logging_in:  # Requests that are refused together make a plugin prompt once.
                if logins == self._logins:
                    await self._log_in_again()
            response = await self._send_as_user(request, send)
        return response

    async def _log_in_again(self) -> None:
        try:
            await self._config.log_in()
        except PluginError as error:
            raise ApiError(401, "Unauthorized", str(error)) from None
        if self._settings.cert_file:
            self._tls.load_cert_chain(self._settings.cert_file, self._settings.key_file)
        self._logins += 1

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
        config = Kubeconfig(paths, context)
        await config.log_in()
        cluster = Cluster(config)
    except Exception as error:  # the library lets whatever a malformed file causes escape
        raise ApiError(UNREACHABLE, "BadKubeconfig", f"cannot use the kubeconfig {paths}: {error}") from error
    try:
        yield cluster
    finally:
        await cluster.close()
