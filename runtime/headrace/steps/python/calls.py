"""In the worker: the calls that one child holds, and what becomes of them when it stalls or dies.

A child of a plain function takes one call at a time, so it can be killed with no harm to others. A child of
an async function takes all there are, until one of them stalls it.
"""

import asyncio
from collections.abc import Callable
from itertools import cycle
from time import monotonic

from msgspec import Struct, field

from headrace.steps.core.errors import Lost, StepError, Transient
from headrace.steps.python.process import Process
from headrace.steps.python.protocol import (
    PAUSES,
    Cancel,
    End,
    Load,
    Loaded,
    Part,
    Recovered,
    Report,
    Resume,
    Stalled,
    Start,
)

_GRACE = 1.0  # seconds in which a cancelled async function must end
_GROUPS = 4


class Call(Struct, eq=False):
    """Ends with its last part, or when its child is taken from it. Its owner then starts a new one."""

    start: Start
    deadline: float
    group: object = None  # it shares a child only with calls of the same group
    since: float = field(default_factory=monotonic)
    child: "Child | None" = None
    answer: asyncio.Future[Part | None] | None = None
    ended: asyncio.Event | None = None  # set for a call that is being cancelled

    def settle(self, outcome: Part | Exception | None) -> None:
        if self.answer and not self.answer.done():
            if isinstance(outcome, Exception):
                self.answer.set_exception(outcome)
            else:
                self.answer.set_result(outcome)


class Child:
    def __init__(self, load: Load, changed: Callable[["Child"], None]) -> None:
        self.calls: dict[int, Call] = {}
        self.loaded: Loaded | None = None
        self.ending: str | None = None  # how it died
        self.killed = False
        self.used = monotonic()
        self._changed = changed
        self._group: object = None
        self._stall: Stalled | None = None
        self._stalled_since = 0.0
        self._process = Process(self._on_reports)
        self.task = asyncio.create_task(self._run(load))

    def accepts(self, call: Call) -> bool:
        if not self.loaded or self.loaded.error or self._stall or self.killed or self.ending:
            return False
        return not self.calls or (self.loaded.concurrent and call.group is self._group)

    def take(self, call: Call) -> None:
        self._group = call.group
        self.calls[call.start.call], call.child, self.used = call, self, call.since
        self._process.send(call.start)

    def resume(self, call: Call) -> None:
        self._process.send(Resume(call.start.call))

    async def cancel(self, call: Call, *, running: bool) -> None:
        """Returns when the call's code has stopped, or will be cancelled before it runs again."""
        assert self.loaded
        call.ended = asyncio.Event()
        self._process.send(Cancel(call.start.call))
        plain_and_running = running and not self.loaded.concurrent
        # A timer, so that the code is stopped even if this wait is itself cancelled.
        asyncio.get_running_loop().call_later(0 if plain_and_running else _GRACE, self._enforce, call)
        await call.ended.wait()

    def kill(self) -> None:
        self.killed = True
        self._process.kill()

    def failure(self) -> StepError | None:
        """Why the child cannot take calls, or None if it can or was killed on purpose."""
        if self.loaded and self.loaded.error:
            summary = "the code could not be loaded"
            kind = Transient if self.loaded.outage else StepError
            return kind(f"{summary}: {self.loaded.error}", summary=summary)
        return Lost.plain(f"the Python process {self.ending}") if self.ending and not self.killed else None

    def _enforce(self, call: Call) -> None:
        if call.child is not self:
            return
        if self._stall and self._stall.culprit in self.calls.keys() - {call.start.call}:
            self._release(call, None)  # Another call blocks the loop, and has its own deadline.
        else:
            self.kill()

    async def _run(self, load: Load) -> None:
        try:
            self.ending = await self._process.run(load)
        except OSError as error:
            self.ending = f"could not be started: {error}"
        # Any of several calls may have killed it. They go on in smaller groups, until the culprit is alone.
        shared, groups = len(self.calls) > 1, [object() for _ in range(_GROUPS)]
        for call, group in zip(list(self.calls.values()), cycle(groups)):
            call.group = call.group if self.killed else group
            self._release(call, None if shared else self.failure())
        self._changed(self)

    def _on_reports(self, reports: list[Report]) -> None:
        for report in reports:
            if not isinstance(report, Part):
                self._on_status(report)
            elif call := self.calls.get(report.call):
                if report.end in PAUSES:
                    call.settle(report)
                else:
                    self._release(call, None if report.end is End.DROPPED else report)
        self._changed(self)

    def _on_status(self, report: Loaded | Stalled | Recovered) -> None:
        match report:
            case Loaded():
                self.loaded = report
            case Stalled():
                self._stalled_since = self._stalled_since if self._stall else monotonic()
                self._stall = report
                self._rescue(report.culprit)
                if not self.calls:  # Something that a call left behind is spinning.
                    self.kill()
            case Recovered():
                self._stall = None

    def _rescue(self, culprit: int | None) -> None:
        """Moves calls that have lost half of their time to another's stall; they start again."""
        now = monotonic()
        for number, call in list(self.calls.items()) if culprit is not None else ():
            if number != culprit and now - self._stalled_since > call.deadline - now:
                self._process.send(Cancel(number))
                self._release(call, None)

    def _release(self, call: Call, outcome: Part | Exception | None) -> None:
        del self.calls[call.start.call]
        call.child = None
        call.settle(outcome)
        if call.ended:
            call.ended.set()
