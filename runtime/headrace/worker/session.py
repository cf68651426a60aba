"""A worker process, from taking a lease to giving it up."""

import asyncio
import logging
from typing import Any

from headrace.broker.cluster import rpc
from headrace.broker.cluster.lease import LEASE_SECONDS, Lease, LeaseLost
from headrace.broker.errors import Unavailable
from headrace.broker.formats import LeaseReport
from headrace.broker.queue.events import Left
from headrace.broker.storage import QueueStorage
from headrace.broker.store import Store
from headrace.broker.tasks import beside, within
from headrace.dispatch.leadership import HANDOVER_PATIENCE, Leadership
from headrace.worker.executor import Executor
from headrace.worker.flow_lock import FlowLocks
from headrace.worker.flows import Flows
from headrace.worker.host import PodHost, Secrets
from headrace.worker.runner import Runner
from headrace.worker.settings import Settings
from headrace.worker.test_runs import TestRuns

log = logging.getLogger(__name__)

# Seconds for which a pod that is stopping waits for NATS, once its jobs have ended.
RECORDING_PATIENCE = 2 * LEASE_SECONDS


async def work(store: Store, settings: Settings, stopping: asyncio.Event) -> None:
    """Runs the queue's jobs until `stopping` is set and those in progress have ended."""
    secrets = Secrets(settings.secrets_dir)
    flows, host = Flows(store.catalog, settings.queue, secrets), PodHost(store, secrets, settings.roots)
    try:
        while not stopping.is_set() and not store.storage.connection.closed:
            try:
                if not (entry := store.catalog.storages.get(settings.queue)):
                    raise Unavailable(f"the operator has yet to set up queue {settings.queue!r}")
                storage = store.storage.queue(settings.queue, entry.epoch)
                await WorkerSession(store, storage, settings, flows, host).run(stopping)
            except LeaseLost:
                log.warning("this pod's lease has ended and its jobs went to others; taking a new one")
            except Unavailable as error:
                log.warning("waiting for NATS: %s", error)
                await within(0.5, stopping)
    finally:
        await flows.close()


class WorkerSession:
    """The time for which a pod holds one lease."""

    def __init__(
        self, store: Store, storage: QueueStorage, settings: Settings, flows: Flows, host: PodHost
    ) -> None:
        self._settings = settings
        self._flows = flows
        self._catalog = store.catalog
        self._storage = storage
        self._problem: str | None = None
        self._ready = False
        self._lease = lease = Lease(storage, self._describe)
        executor = Executor(store, storage.name, host, FlowLocks(storage.kv, lease))
        self._runner = Runner(storage, lease, flows, executor)
        self._test_runs = TestRuns(flows, host, storage.name)
        self._leadership = Leadership(storage, store.catalog, lease, settings.pod, self._runner)

    async def run(self, stopping: asyncio.Event) -> None:
        lease, runner = self._lease, self._runner
        self._catalog.listeners.append(self._refresh)
        self._refresh()
        try:
            async with rpc.answering(self._storage, lease.id, self._answer):
                await lease.renew()
                log.info("lease taken", extra={"queue": self._storage.name})
                async with asyncio.timeout(None) as patience, beside(lease.keep(), self._tidy()) as spawn:
                    spawn(runner.journal.keep_writing())
                    spawn(runner.report())
                    spawn(runner.stop_when_lease_lapses())
                    spawn(self._drain(stopping, patience))
                    await self._leadership.run()
        except TimeoutError:
            log.warning("NATS is out of reach; leaving without handing over")
        finally:
            self._catalog.listeners.remove(self._refresh)
            self._set_ready(False)
            await runner.stop()
        await lease.give_up()

    async def _drain(self, stopping: asyncio.Event, patience: asyncio.Timeout) -> None:
        await stopping.wait()
        await asyncio.gather(self._runner.drain(), self._test_runs.drain())
        clock = asyncio.get_running_loop().time
        patience.reschedule(clock() + RECORDING_PATIENCE)
        self._runner.journal.add(Left())
        await self._runner.journal.flush()
        patience.reschedule(clock() + HANDOVER_PATIENCE)
        self._leadership.leave()

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._storage.connection.closed:
                raise Unavailable("NATS closed the connection")
            entry = self._catalog.storages.get(self._storage.name)
            if not entry or entry.epoch != self._storage.epoch:
                raise LeaseLost
            self._refresh()
            await self._flows.close_retired()

    def _refresh(self) -> None:
        self._flows.refresh()
        problem = self._catalog.problem_with(self._storage.name)
        if problem and problem != self._problem:
            log.error("this pod runs nothing: %s", problem)
        self._problem = problem
        self._set_ready(self._runner.ticket > 0 and not problem)
        self._lease.touch()

    def _set_ready(self, ready: bool) -> None:
        if (file := self._settings.ready_file) and ready != self._ready:
            file.touch() if ready else file.unlink(missing_ok=True)
        self._ready = ready

    async def _answer(self, call: rpc.Call) -> Any:
        runner = self._runner
        match call:
            case rpc.Sync(ticket):
                runner.sync(ticket)
                self._set_ready(not self._problem)
                return True
            case rpc.Assign(ticket, runs):
                if accepted := all(runner.accepts(ticket, run) for run in runs):
                    for run in runs:
                        runner.start(run, announced=True)
                return accepted
            case rpc.Stop(seq):
                return await runner.cancel(seq)
            case rpc.TestRun():
                return await self._test_runs.run(call)

    def _describe(self) -> LeaseReport:
        flows, runner = self._flows, self._runner
        return LeaseReport(
            self._settings.pod,
            self._storage.epoch,
            self._storage.connection.now(),
            runner.draining,
            {} if self._problem else {name: flow.offer for name, flow in flows.runnable.items()},
            flows.problems,
            len(runner.active),
            runner.progress(),
            self._problem,
        )
