"""Tells the two meanings of HTTP 409 apart.

A server answers 409 while it is still working on an earlier request with the same `Idempotency-Key`, which is
an outage. It also answers 409 to a message that it will never take, such as an order that exists already.
"""

from collections.abc import Hashable
from enum import Enum, auto
from time import monotonic

from headrace.steps.core.job import JobInfo
from headrace.steps.http.reply import Reply

_MEMORY = 300  # seconds for which a server may still be working on a request
_MAX_ENTRIES = 10_000


class Conflict(Enum):
    KEY_IN_USE = auto()  # an outage
    UNCLEAR = auto()  # retried in place, and a bad message if it lasts
    MESSAGE = auto()  # a bad message


class Conflicts:
    """What one step has seen in this process, over all its runs."""

    def __init__(self) -> None:
        self._unanswered = _Recent()
        self._lasting = _Recent()

    def note_unanswered(self, key: str) -> None:
        self._unanswered.add(key)

    def note_lasting(self, job: JobInfo) -> None:
        """Later conflicts of this attempt are not retried, or a run with many of them would time out."""
        self._lasting.add((job.id, job.attempt))

    def classify(self, reply: Reply, key: str, job: JobInfo) -> Conflict:
        if key in self._unanswered or reply.mentions(rb"idempoten"):
            return Conflict.KEY_IN_USE
        # Another pod may have sent this key in an earlier attempt.
        if job.attempt > 1 and (job.id, job.attempt) not in self._lasting:
            return Conflict.UNCLEAR
        return Conflict.MESSAGE


class _Recent:
    """A set that forgets."""

    def __init__(self) -> None:
        self._added: dict[Hashable, float] = {}

    def add(self, item: Hashable) -> None:
        self._added.pop(item, None)
        self._added[item] = monotonic()
        if len(self._added) > _MAX_ENTRIES:
            del self._added[next(iter(self._added))]

    def __contains__(self, item: Hashable) -> bool:
        return item in self._added and monotonic() - self._added[item] < _MEMORY
