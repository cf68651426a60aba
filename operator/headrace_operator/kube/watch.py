"""Runs kopf, only to feed the cache from watches and to handle signals."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Coroutine
from typing import Any

import kopf

from headrace_operator.kube.cache import SELECTORS, Cache
from headrace_operator.kube.client import Body, Kind, Kube


async def watch_during(kube: Kube, cache: Cache, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Feeds the cache while `work` runs, until that fails or a signal comes."""
    logging.getLogger("kopf").setLevel(logging.WARNING)
    registry = kopf.OperatorRegistry()
    stop = asyncio.Event()
    working = asyncio.create_task(work())
    working.add_done_callback(lambda _: stop.set())

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.ConnectionInfo:
        return await _connection(kube)

    @kopf.on.cleanup(registry=registry)
    async def stop_working(**_: Any) -> None:
        working.cancel()
        await asyncio.wait([working])

    async def on_event(event: Any, param: Any = None, **_: Any) -> None:
        _update_cache(cache, param, event["type"], event["object"])

    for kind in SELECTORS:
        kopf.on.event(kind.api_version, kind.plural, id=kind.plural, param=kind, registry=registry)(on_event)
    await kopf.operator(
        registry=registry, settings=_settings(), clusterwide=True, standalone=True, stop_flag=stop
    )
    if not working.cancelled():
        working.result()


def _update_cache(cache: Cache, kind: Kind, change: str | None, body: Body) -> None:
    metadata = body["metadata"]
    if change == "DELETED":
        cache.remove(kind, metadata["namespace"], metadata["name"], metadata["uid"])
    else:
        cache.put(kind, body)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.chunk_size = 500
    settings.watching.server_timeout = 600
    settings.queueing.idle_timeout = 0.5  # kopf keeps a task and the whole body of each object this long
    for kind, selector in SELECTORS.items():
        if selector:
            settings.watching.label_selectors[kind.api_version, kind.plural] = selector
    return settings


class _ConnectionInfo(kopf.ConnectionInfo):
    def as_ssl_context(self) -> ssl.SSLContext:
        """Takes a CA with no keyUsage, as our own client does."""
        context = super().as_ssl_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


async def _connection(kube: Kube) -> kopf.ConnectionInfo:
    """kopf logs in as our own client does, and asks again when a token has expired."""
    configuration = kube.configuration
    header = await configuration.get_api_key_with_prefix("BearerToken", alias="authorization")
    return _ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        token=header and header.split()[-1],
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
    )
