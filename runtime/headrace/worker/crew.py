"""The pods of a queue as its dispatcher sees them, and the runs that each has been given."""

from collections.abc import Collection
from dataclasses import dataclass, field

from headrace.broker.cluster.membership import Seated
from headrace.broker.formats import SeatReport


@dataclass(eq=False)
class Member:
    seat: str
    report: SeatReport
    runs: dict[int, list[int]] = field(default_factory=dict)  # not yet on record: first job -> all its jobs
    released: set[int] = field(default_factory=set)  # those of them that have freed their worker early
    busy: int = 0  # the others
    alone: int | None = None  # the run that has the pod to itself
    declined: bool = False  # It gets nothing more until it next reports.
    doubted: bool = False  # It did not answer, so what it runs is not known.


class Crew:
    def __init__(self, own: str, reports: dict[str, SeatReport]) -> None:
        self.own = Member(own, reports[own])
        # The dispatcher's own pod comes first, and so wins a tie: it is the nearest.
        self.members = {own: self.own} | {
            seat: Member(seat, reports[seat]) for seat in reports.keys() - {own}
        }
        self.busy = 0
        self._able: list[Member] = []

    def update(self, seats: dict[str, Seated]) -> bool:
        """Takes up new reports. Returns False if it is no longer certain what is running."""
        certain = True
        for seat, member in list(self.members.items()):
            if not (seated := seats.get(seat)):
                certain &= not member.runs
                del self.members[seat]
            elif seated.report is not member.report:
                certain &= not member.doubted
                member.report, member.declined = seated.report, False
        return certain

    def require(self, flows: Collection[str]) -> None:
        """Gives work only to pods that can run all these flows."""
        self._able = [
            member
            for member in self.members.values()
            if not (member.report.draining or member.declined or member.doubted)
            and all(flow in member.report.flows for flow in flows)
        ]

    def pass_over(self, member: Member) -> None:
        self._able = [other for other in self._able if other is not member]

    def runnable(self, flows: Collection[str]) -> set[str]:
        """Those of the flows that the best equipped pod can run. In a rollout, not all have every Secret."""
        abilities = [
            member.report.flows.keys() & flows
            for member in self.members.values()
            if not member.report.draining
        ]
        return max(abilities, key=len, default=set())

    def least_busy(self, per_pod: int) -> Member | None:
        chosen, room = None, per_pod
        for member in self._able:
            if member.busy < room and member.alone is None:
                chosen, room = member, member.busy
        return chosen

    def give(self, member: Member, seqs: list[int], alone: bool) -> None:
        member.runs[seqs[0]] = seqs
        member.busy += 1
        self.busy += 1
        if alone:
            member.alone = seqs[0]

    def free(self, member: Member, seq: int) -> None:
        member.busy -= 1
        self.busy -= 1
        if member.alone == seq:
            member.alone = None
