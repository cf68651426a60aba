"""What the engine takes from its caller, and gives back."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from headrace.spec.runs import Details, Failure, StepCount
from headrace.steps.core.context import Attachment, Publish

# Stores a notification's jobs. The text tells it from the run's other notifications. Returns why it failed.
Deliver = Callable[[Iterable[Publish], str], Awaitable[str | None]]


class Result(Struct, gc=False):
    """How an attempt ended. A failed one has no outbox and no state."""

    failure: Failure | None
    steps: list[StepCount]
    details: Details | None = None  # under 256 KiB, except in a test
    outbox: Iterable[Publish] | None = None  # can be read more than once
    state: dict[str, Any] | None = None  # of each step whose state changed
    files: dict[str, list[Attachment]] | None = None  # by step, for `Plan.notify`


class Notice(Struct):
    """A notification that was raised."""

    flow: str
    job: str
    phase: str
    channel: str  # event, email, http, sql or publish
    text: str  # quotes no message data
    count: int  # how many runs it reports
    error: str | None  # why it could not be delivered


class Host(Protocol):
    """The process in which flows run."""

    @property
    def roots(self) -> Sequence[Path] | None:
        """The folders in which files may lie. None means anywhere."""

    def secret(self, name: str) -> Mapping[str, str]:
        """A Secret's current values. Raises KeyError if it is missing."""

    async def load_state(self, flow: str, step: str) -> Any:
        """What the last completed run saved, or None."""

    async def throttle(self, name: str, interval: float) -> None:
        """Returns when the next request under this name may go, across pods."""

    async def admit_notice(self, flow: str, phase: str, channel: str) -> int:
        """Returns 0 to suppress this notification, else the number of failures since the last one sent."""

    async def record_notice(self, notice: Notice) -> None:
        """Keeps a notification. The operator makes Events of those whose channel is `event`."""
