"""An event loop on virtual time, on which several processes run, each with a wall clock of its own."""

import asyncio
import contextvars
import heapq
from dataclasses import dataclass, field

START = 1_800_000_000.0  # the true wall clock when a simulation begins
PROCESS = contextvars.ContextVar("process", default=None)


@dataclass(eq=False)
class Process:
    name: str
    skew: float = 0.0
    dead: bool = False
    frozen: bool = False
    waking: bool = False  # from a long freeze, so that it may act before it learns that its lease has lapsed
    held: list = field(default_factory=list)  # the callbacks that came due while it was frozen

    def __post_init__(self):
        self.context = contextvars.Context()
        self.context.run(PROCESS.set, self)

    def spawn(self, work):
        return asyncio.get_running_loop().create_task(work, context=self.context.copy())

    def thaw(self):
        asyncio.get_running_loop()._ready.extend(self.held)
        self.frozen, self.held = False, []


class VirtualLoop(asyncio.BaseEventLoop):
    """Time stands still while any callback is ready, and then jumps to the next timer."""

    MOST_TURNS = 100_000  # at one moment

    def __init__(self):
        super().__init__()
        self.now = 1000.0
        self._turns = 0

    def time(self):
        return self.now

    def wall_time(self):
        process = PROCESS.get()
        return START + self.now + (process.skew if process else 0)

    def _run_once(self):
        ready, timers = self._ready, self._scheduled
        self._turns += 1
        assert self._turns < self.MOST_TURNS, "something loops without waiting"
        while not ready:
            timer = heapq.heappop(timers)
            timer._scheduled = False
            if not timer.cancelled():
                self.now, self._turns = max(self.now + 1e-7, timer.when()), 0
                ready.append(timer)
        for _ in range(len(ready)):
            handle = ready.popleft()
            if not handle.cancelled():
                process = handle._context.get(PROCESS)
                process.held.append(handle) if process and process.frozen else handle._run()

    def _write_to_self(self):
        pass
