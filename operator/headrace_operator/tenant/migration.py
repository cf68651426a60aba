"""Migrates what an earlier release stored in a namespace, and notices pods that are still of that release."""

import asyncio
import logging
import time
from collections.abc import Mapping
from functools import partial

from headrace.broker import migrations
from headrace.broker.errors import BrokerError
from headrace.broker.store import Store
from headrace_operator.context import Context
from headrace_operator.kube.client import DEPLOYMENT
from headrace_operator.kube.kstatus import Condition, Problems, reconciling, stalled
from headrace_operator.kube.resources import SeenDeployment, SeenQueue
from headrace_operator.workloads.deployment import deployment_name

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0
_HEARD_SECONDS = 3.0
_FULLEST = 0.97  # of the disk. That is more than senders may fill, since the old copy is then dropped.

_MIGRATING = reconciling(
    "Migrating",
    "the queue's jobs are being migrated to a new stored format, once the namespace's running jobs have "
    "finished; senders get 503 meanwhile",
)


class Migration:
    """Works beside the passes, so that other queues and namespaces go on."""

    def __init__(self, context: Context, store: Store) -> None:
        self._context = context
        self._store = store
        self._namespace = store.storage.namespace
        self._old: set[str] | None = None  # the queues that had old streams when the task was started
        self._task: asyncio.Task[None] | None = None
        self._condition = _MIGRATING
        self._heard_at: dict[str, float] = {}  # by queue

    @property
    def busy(self) -> bool:
        return bool(self._old and self._task and not self._task.done())

    async def advance(self, deployments: Mapping[str, SeenDeployment]) -> dict[str, Condition]:
        """Stops the old pods, and keeps the migration going. Returns the queues that wait for it."""
        if self._old is None:
            self._old = await migrations.old_queues(self._store.storage)
        pending = self._old - self._store.catalog.storages.keys()
        for name in map(deployment_name, pending):
            if name in deployments and deployments[name].replicas:
                body = await self._context.kube.patch(
                    DEPLOYMENT, self._namespace, name, {"spec": {"replicas": 0}}
                )
                self._context.cache.put_unless_deleted(DEPLOYMENT, body)
        self._task = self._task or asyncio.create_task(self._migrate())
        return dict.fromkeys(pending, self._condition)

    async def stop(self) -> None:
        """The next `advance` starts over."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._old = self._task = None

    async def old_images(self, queues: Mapping[str, SeenQueue]) -> Problems:
        """Such a pod cannot report its own problem: it finds none of the streams that it knows."""
        if self.busy:  # The migration asks for those streams too.
            return {}
        images = {
            name: each.spec.pod.image for name, each in queues.items() if each.spec and each.spec.pod.image
        }
        for name in images.keys() - self._heard_at.keys():
            self._heard_at[name] = -float("inf")
            await migrations.listen_for_old_pods(self._store.storage, name, partial(self._heard, name))
        return {
            name: stalled(
                "ImageUnfit",
                "its pods run nothing: their image reads an earlier stored format; "
                "rebuild spec.pod.image on the image of the installed release",
            )
            for name in images
            if time.monotonic() < self._heard_at[name] + _HEARD_SECONDS
        }

    def _heard(self, queue: str) -> None:
        self._heard_at[queue] = time.monotonic()

    def _free_bytes(self) -> float:
        used, capacity = self._context.disk
        return _FULLEST * capacity - used

    async def _migrate(self) -> None:
        store, extra = self._store, {"namespace": self._namespace}
        replicas = self._context.settings.nats_replicas
        while True:
            try:
                if await migrations.migrate(
                    store.storage, store.catalog, replicas, free_bytes=self._free_bytes
                ):
                    self._context.work.add(self._namespace)
                return
            except Exception as error:  # Whatever it is, the queues must say why they wait.
                log.warning(
                    "the migration failed: %s",
                    error,
                    exc_info=not isinstance(error, BrokerError),
                    extra=extra,
                )
                self._condition = reconciling(
                    "Migrating", f"the migration failed, and is tried again: {error}"
                )
            await asyncio.sleep(_RETRY_SECONDS)
