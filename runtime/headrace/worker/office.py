"""What a pod brings to each of its terms as dispatcher."""

from dataclasses import dataclass

from headrace.broker.catalog import Catalog
from headrace.broker.cluster.lease import Seat
from headrace.broker.layout import NO_FLOW, lane_of
from headrace.broker.storage import QueueStorage
from headrace.worker.crew import Crew
from headrace.worker.flows import Flows
from headrace.worker.runner import Runner
from headrace.worker.scheduler import Lane


@dataclass
class Office:
    storage: QueueStorage
    catalog: Catalog
    epoch: str
    seat: Seat
    flows: Flows
    runner: Runner
    careful: int = 0  # how many more starts are written into a seat before they happen
    leaving: bool = False  # The pod has finished its jobs, and stays only to hand over.

    def lanes(self, crew: Crew) -> dict[str, Lane]:
        """The lanes to take jobs from: those of the active flows that some pod can run."""
        active = {name: flow.spec for name, flow in self.flows.loaded.items() if flow.entry.active}
        consumer = self.catalog.consumer_of(self.storage.name)
        lanes = {}
        for name in crew.runnable(active):
            spec = active[name]
            lanes[lane_of(name)] = Lane(name, spec.stateful)
            if name == consumer and spec.trigger.consume:
                batch = spec.trigger.consume.batch
                size, wait = (batch.size, batch.wait.total_seconds()) if batch else (0, 0)
                lanes[NO_FLOW] = Lane(name, spec.stateful, size, wait)
        return lanes
