"""The one writer of a queue's storage. Each round goes in this order: copy out, checkpoint, remove."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from itertools import chain

from headrace.broker.formats import envelope_of
from headrace.broker.layout import Log
from headrace.broker.queue.held import HeldWriter, encode_checkpoint, stored_segments
from headrace.broker.queue.journal import trim
from headrace.broker.queue.summary import Summary
from headrace.broker.tasks import within
from headrace.dispatch.context import TermContext
from headrace.dispatch.dispatcher import Dispatcher
from headrace.dispatch.packing import Packer
from headrace.dispatch.remove_finished import Needed, Remover
from headrace.spec.runs import JobState

ROUND_EVERY = 0.25
COST_SHARE = 0.1  # of the time, at most, goes into rounds that nothing has asked for
TRIM_EVERY = 5.0


class Writer:
    def __init__(self, context: TermContext, dispatcher: Dispatcher, held: HeldWriter) -> None:
        self.saved = asyncio.Event()  # set after each round
        self._context = context
        self._state = context.state
        self._storage = context.storage
        self._dispatcher = dispatcher
        self._held = held
        self._packer = Packer(context, held)
        self._needed = Needed.by(self._state)
        self._checkpointed = self._state.journal
        self._saved_marks = self._marks()
        self._summary: Summary | None = None
        self._summary_marks: object = None
        self._summary_revision = 0
        self._remover: Remover | None = None
        self._cost = 0.0

    async def run(self) -> None:
        context, trimmed_at = self._context, -TRIM_EVERY
        await self._dispatcher.recovered.wait()
        while True:
            context.save_now.clear()
            self._cost = 0.0
            async with context.changing:
                more = await self.round()
            if time.monotonic() > trimmed_at + TRIM_EVERY:
                trimmed_at = time.monotonic()
                await trim(self._storage, context.catalog, self._checkpointed)
            if not more:
                await within(max(ROUND_EVERY, self._cost / COST_SHARE), context.save_now)

    async def round(self) -> bool:
        """Call it with `changing` held. Says whether more is left to do."""
        remover = self._remover = self._remover or await self._open_remover()
        more = await self._packer.run_pass()
        await asyncio.gather(self.checkpoint(), self._write_summary())
        self._dispatcher.poke()
        self.saved.set()
        written, self._held.new_segments = self._held.new_segments, set()
        return await remover.run_pass(self._needed, written, self._held.checkpoint_seq) or more

    async def checkpoint(self) -> None:
        if self._marks() != self._saved_marks:
            with self._counting_cost():
                encoded, needed = encode_checkpoint(self._state), Needed.by(self._state)
            marks, journal = self._marks(), self._state.journal
            await self._held.write_checkpoint(encoded)
            self._needed, self._saved_marks, self._checkpointed = needed, marks, journal

    def _marks(self) -> object:
        """Changes whenever the state does."""
        positions = [log.position for log in self._state.logs.values()]
        return self._state.journal, positions, self._held.segments_written

    async def _open_remover(self) -> Remover:
        storage = self._storage
        (_, self._summary_revision), segments, backlog, delayed = await asyncio.gather(
            storage.kv.get(storage.keys.summary, Summary),
            stored_segments(storage),
            storage.backlog.extent(),
            storage.delayed.extent(),
        )
        floors = {Log.BACKLOG: backlog.first_seq, Log.DELAYED: delayed.first_seq}
        # Any after our last write are a later dispatcher's.
        return Remover(storage, floors, {seq for seq in segments if seq <= self._held.last_seq})

    async def _write_summary(self) -> None:
        storage, dispatcher, now = self._storage, self._dispatcher, self._storage.connection.now()
        generation, flows = dispatcher.generation, dispatcher.flow_generations()
        marks, before = (self._marks(), generation, flows), self._summary
        if before and marks == self._summary_marks and now < (before.next_due_at or now + 1):
            return
        if not before or before.generation != generation:
            await self._context.journal.commit()  # Starts under the earlier settings happen first.
        with self._counting_cost():
            summary, first = Summary.of(self._state, storage.epoch, now), self._first_waiting(now)
        summary.generation, summary.flows, summary.checkpointed = generation, flows, self._checkpointed
        if first and (job := await self._context.cache.get(first)):
            summary.first_waiting_at = envelope_of(job).waits_since
        self._summary_revision = await storage.kv.put(storage.keys.summary, summary, self._summary_revision)
        self._summary, self._summary_marks = summary, marks

    def _first_waiting(self, now: float) -> int | None:
        state, backlog = self._state, self._state.backlog
        seqs = chain(chain.from_iterable(sorted(each.seqs()) for each in backlog.segments), backlog.in_stream)
        return next((seq for seq in seqs if state.state_of(seq, now) is JobState.WAITING), None)

    @contextlib.contextmanager
    def _counting_cost(self) -> Iterator[None]:
        began = time.thread_time()
        yield
        self._cost += time.thread_time() - began
