"""The journal as a dispatcher uses it. Its own events, too, change the state only when they are read back."""

import asyncio
from collections import deque
from collections.abc import Callable

from headrace.broker.errors import Conflict
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.events import Event, read_entry
from headrace.broker.queue.journal import JournalWriter
from headrace.broker.queue.state import Effect, QueueState
from headrace.broker.storage import QueueStorage


class TermJournal:
    def __init__(self, storage: QueueStorage, state: QueueState) -> None:
        self.writer = JournalWriter(storage, term=state.term)
        self._storage = storage
        self._state = state
        self._term = state.term
        self._committed = 0
        self._awaited: deque[tuple[int, asyncio.Future[list[Effect]]]] = deque()

    def commit(self, *events: Event) -> asyncio.Future[list[Effect]]:
        """Done when these and all earlier ones have been applied. Its result is the last entry's effects."""
        applied: asyncio.Future[list[Effect]] = asyncio.get_running_loop().create_future()
        for event in events:
            self.writer.add(event)
        self._committed += len(events)
        if self._committed <= self._state.number:
            applied.set_result([])
        else:
            self._awaited.append((self._committed, applied))
        return applied

    async def catch_up(self) -> None:
        end = (await self._storage.journal.extent()).last_seq
        while self._state.journal < end:
            await asyncio.sleep(0.002)

    async def follow(self, carry_out: Callable[[list[Effect]], None]) -> None:
        """Raises Conflict when the term is over."""
        state, awaited = self._state, self._awaited
        async with Tail(self._storage.journal, [">"], state.journal + 1) as tail:
            while True:
                for stored in await tail.read():
                    if stored.seq != state.journal + 1:  # A later term may have begun among them.
                        raise Conflict("entries left the journal before they were read")
                    effects = state.apply(stored.seq, read_entry(stored.body))
                    if state.term != self._term:
                        raise Conflict("a later term has begun")
                    carry_out(effects)
                    while awaited and awaited[0][0] <= state.number:
                        if not (applied := awaited.popleft()[1]).done():
                            applied.set_result(effects)
