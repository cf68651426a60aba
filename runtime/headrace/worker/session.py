"""A worker process, from taking a seat to leaving it."""

import asyncio
import logging
import time
from typing import Any

from headrace.broker.cluster import rpc as calls
from headrace.broker.cluster.lease import Evicted, Seat
from headrace.broker.errors import Unavailable
from headrace.broker.formats import SeatReport
from headrace.broker.storage import LEASE
from headrace.broker.store import Store
from headrace.worker.campaign import Campaign
from headrace.worker.executor import Workshop
from headrace.worker.flows import Flows
from headrace.worker.host import PodHost, Secrets
from headrace.worker.office import Office
from headrace.worker.recorder import Recorder
from headrace.worker.runner import Runner
from headrace.worker.settings import Settings
from headrace.worker.tasks import beside
from headrace.worker.test_runs import Trials

log = logging.getLogger(__name__)

# Seconds for which a pod that is stopping waits for NATS, once its jobs have ended.
RECORDING_PATIENCE = 2 * LEASE
HANDOVER_PATIENCE = 5.0


async def work(store: Store, settings: Settings, stopping: asyncio.Event) -> None:
    """Runs the queue's jobs until `stopping` is set and those in progress have ended."""
    secrets = Secrets(settings.secrets_dir)
    flows, host = Flows(store.catalog, settings.queue, secrets), PodHost(store, secrets, settings.roots)
    try:
        while not stopping.is_set() and not store.storage.link.nats.is_closed:
            try:
                epoch = await store.storage.queue(settings.queue).epoch()
                await Sitting(store, settings, epoch, flows, host).sit(stopping)
            except Evicted:
                log.warning("this pod's seat ran out and its jobs went to others; taking a new one")
            except Unavailable as error:
                log.warning("waiting for NATS: %s", error)
                await asyncio.sleep(0.5)
    finally:
        await flows.close()


class Sitting:
    """The time for which a pod holds one seat."""

    def __init__(self, store: Store, settings: Settings, epoch: str, flows: Flows, host: PodHost) -> None:
        self._settings = settings
        self._flows = flows
        self._catalog = store.catalog
        self._storage = storage = store.storage.queue(settings.queue)
        self._seat = seat = Seat(storage, self._describe)
        workshop = Workshop(store, settings.queue, host, epoch)
        self._runner = Runner(seat, flows, workshop, Recorder(storage, seat, epoch))
        self._trials = Trials(flows, host, settings.queue)
        self._campaign = Campaign(
            Office(storage, store.catalog, epoch, seat, flows, self._runner), settings.pod
        )

    async def sit(self, stopping: asyncio.Event) -> None:
        seat, runner = self._seat, self._runner
        self._catalog.listeners.append(self._refresh)
        self._refresh()
        try:
            async with calls.answering(self._storage, seat.id, self._answer):
                await seat.renew()
                log.info("seated", extra={"queue": self._storage.name})
                if self._settings.ready_file:
                    self._settings.ready_file.touch()
                loops = seat.keep(), runner.guard(), runner.recorder.keep_writing(), self._tidy()
                async with asyncio.timeout(None) as patience, beside(*loops, self._drain(stopping, patience)):
                    await self._campaign.run()
        except TimeoutError:
            log.warning("NATS is out of reach; leaving without handing over")
        finally:
            self._catalog.listeners.remove(self._refresh)
            await runner.stop()
        await seat.leave()

    async def _drain(self, stopping: asyncio.Event, patience: asyncio.Timeout) -> None:
        await stopping.wait()
        await asyncio.gather(self._runner.drain(), self._trials.drain())
        clock = asyncio.get_running_loop().time
        patience.reschedule(clock() + RECORDING_PATIENCE)
        await self._runner.recorder.flush()
        patience.reschedule(clock() + HANDOVER_PATIENCE)
        self._campaign.leave()

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._storage.link.nats.is_closed:  # As after a refused login: nats-py does not try again.
                raise Unavailable("NATS closed the connection")
            self._refresh()
            await self._flows.close_retired()

    def _refresh(self) -> None:
        self._flows.refresh()
        self._seat.touch()

    async def _answer(self, call: calls.Call) -> Any:
        runner = self._runner
        match call:
            case calls.Sync(term):
                return calls.Synced(await runner.sync(term))
            case calls.Assign(term, runs, mark):
                if accepted := all(runner.accepts(term, run.flow) for run in runs):
                    for run in runs:
                        runner.start(run, mark)
                return accepted
            case calls.Cancel(seq):
                return await runner.cancel(seq)
            case calls.Trial():
                return await self._trials.run(call)

    def _describe(self) -> SeatReport:
        flows, runner = self._flows, self._runner
        generations = {name: flow.entry.generation for name, flow in flows.runnable.items()}
        return SeatReport(
            self._settings.pod,
            time.time(),
            runner.draining,
            generations,
            flows.problems,
            runner.running(),
            runner.steps(),
        )
