"""In the worker: which child takes which call, and how many children there are."""

import asyncio
from collections import deque
from time import monotonic

from headrace.steps.python.calls import Call, Child
from headrace.steps.python.protocol import Load, Part

_MAX_WAIT = 0.05  # seconds for which a call waits for a busy child, before another is started
_IDLE = 60.0  # seconds after which spare children are stopped


class Pool:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._children: list[Child] = []
        self._waiting: deque[Call] = deque()
        self._starting: Child | None = None
        self._growth: asyncio.TimerHandle | None = None
        self._shrinking: asyncio.TimerHandle | None = None

    def advance(self, call: Call) -> asyncio.Future[Part | None]:
        """The call's next part; or None if it has lost its child through no known fault of its own."""
        call.answer = asyncio.get_running_loop().create_future()
        if call.child:
            call.child.resume(call)
        elif self._children and not self._waiting and self._children[0].accepts(call):
            self._children[0].take(call)
        else:
            self._waiting.append(call)
            self._dispatch()
        return call.answer

    async def cancel(self, call: Call) -> None:
        if call.child:
            await call.child.cancel(call, running=bool(call.answer and call.answer.cancelled()))
        elif call in self._waiting:
            self._waiting.remove(call)
            if self._starting and len(self._children) == 1 and not self._waiting:
                self._starting.kill()  # The code may be stuck at the top of its module.
                await asyncio.wait([self._starting.task])

    async def close(self) -> None:
        for timer in (self._growth, self._shrinking):
            if timer:
                timer.cancel()
        self._growth = self._shrinking = None
        for child in self._children:
            child.kill()
        await asyncio.gather(*(child.task for child in self._children))

    def _changed(self, child: Child) -> None:
        if child.ending:
            self._children.remove(child)
        if child is self._starting and (child.loaded or child.ending):
            self._starting = None
            if error := child.failure():
                child.kill()
                while self._waiting:
                    self._waiting.popleft().settle(error)
        if self._waiting:
            self._dispatch()

    def _dispatch(self) -> None:
        waiting = self._waiting
        for child in self._children:
            while child.accepts(waiting[0]):
                child.take(waiting.popleft())
                if not waiting:
                    return
        if not self._starting and not self._growth:
            delay = waiting[0].since + _MAX_WAIT - monotonic() if self._children else 0
            self._growth = asyncio.get_running_loop().call_later(delay, self._grow, waiting[0])

    def _grow(self, oldest: Call) -> None:
        """One child at a time, and only for a call that is still waiting: quick functions need few."""
        self._growth = None
        if self._waiting and self._waiting[0] is oldest:
            self._starting = Child(self._load, self._changed)
            self._children.append(self._starting)
            self._shrinking = self._shrinking or asyncio.get_running_loop().call_later(_IDLE, self._shrink)
        elif self._waiting:
            self._dispatch()

    def _shrink(self) -> None:
        for child in self._children[1:]:
            if child.loaded and not child.calls and monotonic() - child.used > _IDLE:
                child.kill()
        spare = len(self._children) > 1
        self._shrinking = asyncio.get_running_loop().call_later(_IDLE, self._shrink) if spare else None
