"""The operator's process: it watches and answers probes always, and acts while it holds the Lease."""

import asyncio
import logging
from datetime import UTC, datetime

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from headrace.broker.access.auth import Access
from headrace.broker.errors import Unavailable
from headrace_operator.context import Context
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.client import MANAGER, Kube, KubeError
from headrace_operator.kube.events import Events
from headrace_operator.kube.lease import Lease
from headrace_operator.kube.watch import watch_during
from headrace_operator.kube.workqueue import WorkQueue
from headrace_operator.reconcile import Reconciler
from headrace_operator.settings import Settings
from headrace_operator.status import metrics
from headrace_operator.tenant.bootstrap import bootstrap

log = logging.getLogger(__name__)

_PASSES_AT_ONCE = 16
_GATHER_SECONDS = 0.1  # lets the resources of one `kubectl apply` share a pass
_RESYNC_SECONDS = 120
_DISK_SECONDS = 3
_RETRY_SECONDS = 1


class Operator:
    def __init__(self, settings: Settings, kube: Kube) -> None:
        self._settings = settings
        self._kube = kube
        self._work = WorkQueue()
        self._cache = Cache(lambda namespace: self._work.add(namespace, _GATHER_SECONDS))
        self._lease = Lease(kube, settings.namespace, settings.pod)

    async def run(self) -> None:
        seed = await bootstrap(self._kube, self._settings)
        # Before any pass: one that saw only some of a namespace would take the rest for deleted.
        await self._cache.resync(self._kube)
        metrics.QUOTA.set(self._settings.namespace_quota)
        server = await _serve_http(self._settings)
        try:
            await watch_during(self._kube, self._cache, lambda: self._run_elections(seed))
        finally:
            await server.cleanup()

    async def _run_elections(self, seed: str) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._resync_forever(seed))
                while True:
                    await self._lease.acquire()
                    log.info("this operator leads")
                    leading = tasks.create_task(self._lead(seed))
                    await self._lease.keep()
                    log.warning("the Lease could not be renewed; standing by")
                    leading.cancel()
                    await asyncio.wait([leading])
        finally:
            await self._lease.release()

    async def _lead(self, seed: str) -> None:
        """What is cached of NATS is dropped when the term ends, since the next leader may change it."""
        access, events = Access(self._settings, seed, MANAGER), Events(self._kube)
        context = Context(
            self._settings, self._kube, self._cache, self._work, access, events, datetime.now(UTC)
        )
        reconcilers: dict[str, Reconciler] = {}

        async def one_pass(namespace: str) -> float | None:
            if namespace not in reconcilers:
                reconcilers[namespace] = Reconciler(context, namespace)
            with metrics.RECONCILE_SECONDS.time(), metrics.RECONCILE_ERRORS.count_exceptions():
                delay = await reconcilers[namespace].run()
            if delay is None:
                del reconcilers[namespace]
            return delay

        for namespace in self._cache.namespaces():
            self._work.add(namespace)
        metrics.LEADER.set(1)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._work.serve(one_pass, _PASSES_AT_ONCE))
                tasks.create_task(events.post_forever())
                tasks.create_task(_enqueue_tenants(context))
                tasks.create_task(_measure_disk_forever(context))
        finally:
            metrics.LEADER.set(0)
            metrics.NAMESPACES.clear()
            await access.close()

    async def _resync_forever(self, seed: str) -> None:
        while True:
            await asyncio.sleep(_RESYNC_SECONDS)
            try:
                await self._cache.resync(self._kube)
                await bootstrap(self._kube, self._settings, seed)
            except KubeError as error:
                log.warning("the resync failed: %s", error)


async def _enqueue_tenants(context: Context) -> None:
    """Asks for a pass over every tenant, since its last resource may have gone while no operator ran."""
    while True:
        try:
            await context.access.directory.prepare(context.settings.nats_replicas)
            for tenant in await context.access.directory.all():
                context.work.add(tenant.namespace)
            return
        except Unavailable as error:
            log.warning("waiting for NATS: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def _measure_disk_forever(context: Context) -> None:
    while True:
        try:
            used, capacity = context.disk = await context.access.servers.file_store()
            metrics.DISK_USED.set(used / capacity)
        except Unavailable as error:
            log.debug("the disk was not measured: %s", error)
        await asyncio.sleep(_DISK_SECONDS)


async def _serve_http(settings: Settings) -> web.AppRunner:
    """Readiness needs neither NATS, which waits for our Secrets, nor the Lease, which a standby lacks."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", alive), web.get("/readyz", alive), web.get("/metrics", make_aiohttp_handler())]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, settings.host, settings.port).start()
    return runner
