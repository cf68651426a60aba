"""In the child: many calls of an async function on one event loop, and a thread that watches that loop."""

import asyncio
from threading import Event, Thread
from time import monotonic

import uvloop

from headrace.steps.python.link import Link
from headrace.steps.python.wire import PAUSES, Cancel, End, Order, Part, Recovered, Resume, Stalled, Start
from headrace.steps.python.work import Function, Work

_TICK = 0.1
_STALL = 0.4  # seconds in one task with no `await`


class Multiplexer:
    def __init__(self, function: Function, link: Link) -> None:
        self._function = function
        self._link = link
        self._loop = uvloop.new_event_loop()
        # Whichever thread pops a call from here decides its fate: it starts, or it is handed back.
        self._unstarted: dict[int, Start] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._paused: dict[int, Work] = {}
        self._turned = Event()
        self._suspect: asyncio.Task[object] | None = None
        self._suspect_since = 0.0
        self._stalled = False

    def serve(self) -> None:
        self._turned.set()
        Thread(target=self._listen, daemon=True).start()
        self._loop.run_forever()

    def _obey(self, orders: list[Order]) -> None:
        for order in orders:
            match order:
                case Start(call) | Resume(call):
                    self._tasks[call] = self._loop.create_task(self._advance(call))
                case Cancel(call):
                    self._cancel(call)

    async def _advance(self, call: int) -> None:
        try:
            start = self._unstarted.pop(call, None)
            if work := Work(self._function, start) if start else self._paused.pop(call, None):
                part = await work.advance()
                if part.end in PAUSES:
                    self._paused[call] = work
                self._report(part)
        except BaseException as error:
            if not self._tasks[call].cancelling():  # The function raised it of its own accord.
                self._report(Part(call, End.FAILED, error=f"the function raised {type(error).__name__}"))
        finally:
            del self._tasks[call]

    def _cancel(self, call: int) -> None:
        def dropped(_: object = None) -> None:
            self._tasks.pop(call, None)
            self._paused.pop(call, None)
            self._report(Part(call, End.DROPPED))

        if task := self._tasks.get(call):
            task.add_done_callback(dropped)
            task.cancel()
        else:
            dropped()

    def _report(self, part: Part) -> None:
        self._link.outbox.append(part)
        if len(self._link.outbox) == 1:
            self._loop.call_soon(self._link.send)

    # The rest runs in the listening thread.

    def _listen(self) -> None:
        next_look = 0.0
        while True:
            if orders := self._link.receive(_TICK):
                for order in orders:
                    if isinstance(order, Start):
                        self._unstarted[order.call] = order
                    elif isinstance(order, Cancel):
                        self._unstarted.pop(order.call, None)
                self._loop.call_soon_threadsafe(self._obey, orders)
            if (now := monotonic()) >= next_look:
                next_look = now + _TICK
                self._look(now)

    def _look(self, now: float) -> None:
        """Tells the worker when the loop stops turning, and hands back the calls that have not started."""
        if self._turned.is_set():
            self._turned.clear()
            self._loop.call_soon_threadsafe(self._turned.set)
            self._suspect, self._suspect_since = None, now
            if self._stalled:
                self._stalled = False
                self._link.send(Recovered())
            return
        running = asyncio.current_task(self._loop)
        if running is not self._suspect:
            self._suspect, self._suspect_since = running, now
        elif now - self._suspect_since > _STALL:
            self._stalled = True
            culprit = next((call for call, task in self._tasks.copy().items() if task is running), None)
            unstarted = [call for call in list(self._unstarted) if self._unstarted.pop(call, None)]
            self._link.send(Stalled(culprit), *(Part(call, End.DROPPED) for call in unstarted))
