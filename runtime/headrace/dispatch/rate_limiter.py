"""A queue's rate limit. Its times are on the monotonic clock."""

from headrace.spec.queue import RateLimit

SLOW = 1.0  # seconds between starts, from which each start is in the journal before it happens
# Starts are spaced this much wider, so that jitter on the way to a receiver adds none to a period.
LEEWAY = 0.01


class RateLimiter:
    def __init__(self, limit: RateLimit, since_last_start: float, now: float) -> None:
        self.limit = limit
        self.slow = limit.interval >= SLOW
        self._interval = limit.interval * (1 + LEEWAY)
        self._slack = min(0.002, limit.per.total_seconds() * LEEWAY / 2)  # Timers fire up to this late.
        # Quick starts just before may not be in the journal.
        self.next_start = now - (max(0, since_last_start) if self.slow else 0) + self._interval

    def started(self, now: float) -> None:
        self.next_start = max(self.next_start, now - self._slack) + self._interval
