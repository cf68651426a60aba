"""What the parts of one term share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from headrace.broker.catalog import Catalog
from headrace.broker.cluster.rpc import Run
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import QueueStorage
from headrace.broker.tasks import Spawn
from headrace.dispatch.job_cache import JobCache
from headrace.dispatch.term_journal import TermJournal


class LocalRunner(Protocol):
    """Runs jobs in the dispatcher's own process."""

    on_free: Callable[[Run], None] | None  # told of a completed run ahead of its record

    def accepts(self, ticket: int, run: Run) -> bool: ...

    def start(self, run: Run, announced: bool) -> None: ...


@dataclass
class TermContext:
    storage: QueueStorage
    catalog: Catalog
    state: QueueState
    journal: TermJournal
    cache: JobCache
    spawn: Spawn  # for a task that ends with the term
    # Held to move or remove jobs, until the journal or a checkpoint has the change.
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)
    copying: asyncio.Lock = field(
        default_factory=asyncio.Lock
    )  # held while copies in the backlog do not count
    save_now: asyncio.Event = field(default_factory=asyncio.Event)
