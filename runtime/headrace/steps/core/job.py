"""The job that a run is for."""

from typing import Any

from msgspec import Struct

from headrace.spec.runs import moment


class JobInfo(Struct, array_like=True, gc=False):
    """One attempt to make. Times are seconds since the epoch."""

    id: str
    attempt: int
    queue: str
    flow: str
    key: str | None
    queued_at: float
    scheduled_at: float | None
    input: Any
    headers: dict[str, str] | None
    params: dict[str, Any] | None  # overrides only
    birth: int = 0  # tells the job from others with its id

    def describe(self) -> dict[str, Any]:
        """As expressions and users' code see it."""
        return {
            "id": self.id,
            "attempt": self.attempt,
            "queue": self.queue,
            "flow": self.flow,
            "key": self.key,
            "queuedAt": moment(self.queued_at),
            "scheduledAt": None if self.scheduled_at is None else moment(self.scheduled_at),
            "input": self.input,
            "headers": self.headers or {},
        }
