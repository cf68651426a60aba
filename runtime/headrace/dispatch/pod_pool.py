"""The pods of a queue as its dispatcher sees them, and the runs that each has been given. Does no I/O."""

from collections.abc import Collection
from dataclasses import dataclass, field

from headrace.broker.cluster.rpc import Run
from headrace.broker.formats import FlowOffer, LeaseReport
from headrace.dispatch.scheduler import SUSPECT

LAST_CHANCE = 4  # crashes after which no other job starts in a pod while this one runs there


@dataclass(eq=False)
class Pod:
    lease: str
    report: LeaseReport | None = None
    met: bool = False  # It has been synced in this term.
    ticket: int = 0  # under which it takes runs; 0 while it is being synced
    inviting: bool = False  # until the journal has its new ticket
    runs: dict[int, Run] = field(default_factory=dict)  # not yet on record, by their first jobs
    released: set[int] = field(default_factory=set)  # those of them that have freed their worker early
    busy: int = 0  # the others
    suspect: Run | None = None

    @property
    def flows(self) -> dict[str, FlowOffer]:
        """Those of which it would take a job."""
        return self.report.flows if self.met and self.report and not self.report.draining else {}


class PodPool:
    def __init__(self, own: str) -> None:
        self.pods: dict[str, Pod] = {}
        self.busy = 0
        self._own = own
        self._able: list[Pod] = []

    def offers(self, flows: Collection[str]) -> dict[str, FlowOffer]:
        """Those of the flows that the best equipped pod can run. In a rollout, not all have every Secret."""
        names = max((pod.flows.keys() & flows for pod in self.pods.values()), key=len, default=set())
        offered = {
            name: [pod.flows[name] for pod in self.pods.values() if name in pod.flows] for name in names
        }
        return {name: max(each, key=lambda offer: offer.generation) for name, each in offered.items()}

    def require(self, flows: Collection[str], solo: str | None) -> None:
        """Gives work only to pods that are synced and can run all these flows."""
        able = (pod for pod in self.pods.values() if pod.ticket and solo in (None, pod.lease))
        # The dispatcher's own pod comes first, and so wins a tie: it is the nearest.
        self._able = sorted(
            (pod for pod in able if flows and all(flow in pod.flows for flow in flows)),
            key=lambda pod: pod.lease != self._own,
        )

    def pass_over(self, pod: Pod) -> None:
        self._able = [other for other in self._able if other is not pod]

    def least_busy(self, per_pod: int) -> Pod | None:
        chosen, room = None, per_pod
        for pod in self._able:
            if pod.busy < room and not (pod.suspect and pod.suspect.crashes >= LAST_CHANCE):
                chosen, room = pod, pod.busy
        return chosen

    def give(self, pod: Pod, run: Run) -> None:
        pod.runs[run.jobs[0].seq] = run
        pod.busy += 1
        self.busy += 1
        if run.crashes >= SUSPECT:
            pod.suspect = run

    def free(self, pod: Pod, run: Run) -> None:
        pod.busy -= 1
        self.busy -= 1
        if pod.suspect is run:
            pod.suspect = None

    def holders(self) -> dict[int, Pod]:
        """By the sequence of each job that a pod has been given."""
        return {job.seq: pod for pod in self.pods.values() for run in pod.runs.values() for job in run.jobs}
