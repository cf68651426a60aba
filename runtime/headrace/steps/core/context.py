"""All that a step can see of its run, and do to it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from headrace.steps.core.chunk import Chunk, Origin
from headrace.steps.core.connection import Connection
from headrace.steps.core.job import JobInfo

T = TypeVar("T")

Scope = Mapping[str, Any]  # `params`, `job` and `origin`, for expressions and templates
FieldPath = tuple[str, ...]  # the names that lead into a message; a list on the way adds none


class Publish(Struct, gc=False):
    """A job to add once the run has succeeded."""

    queue: str | None
    flow: str | None
    message: bytes  # JSON
    delay: float
    key: str | None
    id: str | None
    step: str


class Attachment(NamedTuple):
    name: str
    content: bytes


class Context(Protocol):
    """One step in one run."""

    # When a Transform should return, on the monotonic clock, so that the event loop gets a turn. It then sets
    # `postponed` to the number of messages at the chunk's end that it left alone, and is given them again.
    pause_at: float
    postponed: int

    @property
    def name(self) -> str:
        """The step's name."""

    @property
    def job(self) -> JobInfo: ...

    @property
    def job_id(self) -> str:
        """The same on every attempt."""

    @property
    def deadline(self) -> float:
        """When the attempt times out, on the monotonic clock."""

    @property
    def repeatable(self) -> bool:
        """Whether every attempt gives this step its messages in the same order."""

    @property
    def scope(self) -> Scope:
        """What expressions see, with no origin."""

    def scope_at(self, origin: Origin | None) -> Scope:
        """What expressions see for a message with that origin."""

    def local(self, make: Callable[[], T]) -> T:
        """The one object that this step keeps for this run, made at the first call."""

    def reject(self, message: Any, error: Exception, origin: Origin | None = None) -> None:
        """Reports a bad message. Raises a StepError, not to be caught, when `onError` ends the run."""

    def send_to_else(self, chunk: Callable[[], Chunk]) -> None:
        """Sends messages to `STEP.else`. They are worked out only if a step takes them."""

    def log(self, text: str) -> None:
        """Adds a line to the run's record."""

    def tally(self, name: str, count: int) -> None:
        """Adds to a figure of this step in the run's record, such as `ignored`."""

    def declare_times(self, paths: Iterable[FieldPath]) -> None:
        """Says which text in this step's messages stands for a date or a time."""

    def time_fields(self) -> set[str]:
        """The incoming fields that hold what a step above has declared, under whatever name."""

    def publish(self, job: Publish) -> None:
        """Adds a job if the run succeeds."""

    @property
    def dry_run(self) -> bool:
        """If true, the step changes nothing outside and calls `show` instead."""

    def show(self, action: Any) -> None:
        """Records, as JSON, what the step would have done."""

    def connection(self) -> Connection | None:
        """The current values of the step's `connection`, which from now on appear in no output."""

    def conceal(self, secret: str) -> None:
        """Keeps one more value, such as a fetched token, out of this run's output."""

    def conceal_credentials(self, value: Any) -> None:
        """Does the same for the fields of a value that are named like credentials."""

    async def retry(self, call: Callable[[], Awaitable[T]]) -> T:
        """Awaits `call()`, again after each Transient as far as the step's `retry` allows."""

    async def throttle(self, name: str, interval: float) -> None:
        """Returns when the next request under `name` may go, across all pods."""

    @property
    def roots(self) -> Sequence[Path] | None:
        """The folders in which files may lie, for `confine`. None means anywhere."""

    async def load_state(self) -> Any:
        """What the last completed run saved, or None."""

    def save_state(self, state: Any) -> None:
        """Replaces the step's state, which must be JSON, if the run succeeds."""

    def on_success(self, commit: Callable[[], Awaitable[None]]) -> None:
        """Calls `commit` after every step has ended well. If it raises, the run fails.

        A `commit` may add another, which runs after all that were added before it.
        """

    @property
    def cleanup(self) -> AsyncExitStack:
        """Closed when the run ends, however it ends."""

    @property
    def attached(self) -> bool:
        """Whether a notification wants the files that this step writes."""

    def attach(self, file: Attachment) -> None:
        """Hands a written file to the notifications."""

    @property
    def attachments(self) -> Sequence[Attachment]:
        """The files to send along, when the step is a notification's mail."""
