"""In the child: many calls of an async function on one event loop, and a thread that watches that loop."""

import asyncio
from threading import Event, Thread
from time import monotonic

import uvloop

from headrace.steps.python.connection import WorkerConnection
from headrace.steps.python.execution import Execution, Function
from headrace.steps.python.protocol import (
    PAUSES,
    Cancel,
    Command,
    End,
    Part,
    Recovered,
    Resume,
    Stalled,
    Start,
)

_TICK = 0.1
_STALL = 0.4  # seconds in one task with no `await`


class Multiplexer:
    def __init__(self, function: Function, connection: WorkerConnection) -> None:
        self._function = function
        self._connection = connection
        self._loop = uvloop.new_event_loop()
        # Whichever thread pops a call from here decides whether it starts or is handed back.
        self._unstarted: dict[int, Start] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._paused: dict[int, Execution] = {}
        self._turned = Event()
        self._suspect: asyncio.Task[object] | None = None
        self._suspect_since = 0.0
        self._stalled = False

    def serve(self) -> None:
        self._turned.set()
        Thread(target=self._listen, daemon=True).start()
        self._loop.run_forever()

    def _execute(self, commands: list[Command]) -> None:
        for command in commands:
            match command:
                case Start(call) | Resume(call):
                    self._tasks[call] = self._loop.create_task(self._advance(call))
                case Cancel(call):
                    self._cancel(call)

    async def _advance(self, call: int) -> None:
        try:
            start = self._unstarted.pop(call, None)
            if execution := Execution(self._function, start) if start else self._paused.pop(call, None):
                part = await execution.advance()
                if part.end in PAUSES:
                    self._paused[call] = execution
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
        self._connection.outbox.append(part)
        if len(self._connection.outbox) == 1:
            self._loop.call_soon(self._connection.send)

    # The rest runs in the listening thread.

    def _listen(self) -> None:
        next_check_loop = 0.0
        while True:
            if commands := self._connection.receive(_TICK):
                for command in commands:
                    if isinstance(command, Start):
                        self._unstarted[command.call] = command
                    elif isinstance(command, Cancel):
                        self._unstarted.pop(command.call, None)
                self._loop.call_soon_threadsafe(self._execute, commands)
            if (now := monotonic()) >= next_check_loop:
                next_check_loop = now + _TICK
                self._check_loop(now)

    def _check_loop(self, now: float) -> None:
        """Tells the worker when the loop stops turning, and hands back the calls that have not started."""
        if self._turned.is_set():
            self._turned.clear()
            self._loop.call_soon_threadsafe(self._turned.set)
            self._suspect, self._suspect_since = None, now
            if self._stalled:
                self._stalled = False
                self._connection.send(Recovered())
            return
        running = asyncio.current_task(self._loop)
        if running is not self._suspect:
            self._suspect, self._suspect_since = running, now
        elif now - self._suspect_since > _STALL:
            self._stalled = True
            culprit = next((call for call, task in self._tasks.copy().items() if task is running), None)
            unstarted = [call for call in list(self._unstarted) if self._unstarted.pop(call, None)]
            self._connection.send(Stalled(culprit), *(Part(call, End.DROPPED) for call in unstarted))
