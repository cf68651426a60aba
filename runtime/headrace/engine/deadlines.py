"""Ends the runs that pass their timeout."""

import asyncio
from datetime import timedelta
from time import monotonic
from typing import Any


class Deadlines:
    """Runs with the same timeout fall due in the order of their starts, so one timer serves them all.

    An `asyncio.timeout` for each would be a tenth of a short job's cost.
    """

    def __init__(self, timeout: timedelta) -> None:
        self.timeout = timeout
        self._seconds = timeout.total_seconds()
        self._due: dict[asyncio.Task[Any], float] = {}
        self._timer: asyncio.TimerHandle | None = None

    def start(self, task: asyncio.Task[Any]) -> float:
        """Returns when the task will be cancelled, on the monotonic clock."""
        self._due[task] = deadline = monotonic() + self._seconds
        if not self._timer:
            self._timer = task.get_loop().call_later(self._seconds, self._expire)
        return deadline

    def stop(self, task: asyncio.Task[Any]) -> bool:
        """Returns whether the task timed out. If so, it undoes the cancellation."""
        if expired := self._due.pop(task, None) is None:
            task.uncancel()
        if self._timer and not self._due:
            self._timer.cancel()
            self._timer = None
        return expired

    def _expire(self) -> None:
        self._timer = None
        for task, deadline in list(self._due.items()):
            if (left := deadline - monotonic()) > 0:
                self._timer = task.get_loop().call_later(left, self._expire)
                return
            del self._due[task]
            task.cancel()
