"""A queue's rate limit."""

from headrace.spec.queue import RateLimit

SLOW = 1.0  # seconds between starts, from which each start is put on record before it happens
# Starts are spaced this much wider, so that jitter on the way to a receiver adds none to a period.
LEEWAY = 0.01


class Pace:
    def __init__(self, limit: RateLimit, last_start: float, now: float) -> None:
        self.slow = limit.interval >= SLOW
        self._interval = limit.interval * (1 + LEEWAY)
        self._slack = min(0.002, limit.per.total_seconds() * LEEWAY / 2)  # Timers fire up to this late.
        # Quick starts just before the term may not be on record.
        self.next_start = (min(last_start, now) if self.slow else now) + self._interval

    def started(self, now: float) -> None:
        self.next_start = max(self.next_start, now - self._slack) + self._interval
