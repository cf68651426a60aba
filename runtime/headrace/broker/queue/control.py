"""What people do to a queue's jobs: purge, cancel and redrive."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import replace

import msgspec

from headrace.broker.catalog import Catalog
from headrace.broker.cluster import rpc as calls
from headrace.broker.errors import Conflict, NoResponders, NotFound, Refused, Rejected, Unavailable
from headrace.broker.formats import NULL, Attempt, Flag, Lead, Note, encode, read_envelope
from headrace.broker.layout import NO_FLOW, lane_of, place_of
from headrace.broker.nats.stream import BATCH_BYTES, BATCH_MESSAGES, OUT_OF_SPACE, Outgoing, Stored, once_by
from headrace.broker.queue.journal import record_aside
from headrace.broker.queue.listing import Job, JobState, Listing, Shelf
from headrace.broker.storage import LEASE, NamespaceStorage, tally
from headrace.spec.runs import Outcome

HOLD_SECONDS = 45.0  # after which a hold ends by itself, in case the gateway died
PATIENCE = LEASE + 8  # a dispatcher that died is replaced within this time


class Control:
    """Changes to the line are made under a hold, for which the dispatcher stops and says what is running."""

    def __init__(self, namespace: NamespaceStorage, catalog: Catalog, name: str) -> None:
        catalog.queue_spec(name)
        self._namespace = namespace
        self._catalog = catalog
        self._storage = namespace.queue(name)

    async def jobs(self, state: JobState | None = None, cursor: str | None = None) -> AsyncIterator[Job]:
        async for job in (await Listing.of(self._storage, self._catalog)).jobs(state, cursor):
            yield job

    async def in_force(self, generation: int) -> bool:
        """Whether no job can start any more under settings older than this generation of the Queue."""
        if self._catalog.queues[self._storage.name].generation < generation:
            return False
        return (await self._storage.ledger())[0].generation >= generation or not await self._storage.seats()

    async def purge(self, states: Collection[JobState] = (JobState.WAITING, JobState.DELAYED)) -> int:
        if JobState.RUNNING in states:
            raise ValueError("running jobs are not purged; cancel each to stop it")
        storage, purged = self._storage, 0
        if JobState.DEAD in states:
            purged += await storage.dead.purge(f"{storage.names.dead}.>")
        if JobState.DELAYED in states:
            purged += await storage.timers.purge(f"{storage.names.timers}.at.>")
        if set(states) - {JobState.DEAD}:
            try:
                async with self._held() as (listing, _):
                    purged += await self._purge_line(listing, states)
            except Rejected as error:
                # A full store takes neither a hold nor a seat, so nothing runs; and this is the way out.
                if error.code not in OUT_OF_SPACE or await storage.seats():
                    raise
                purged += await self._purge_line(await Listing.of(storage, self._catalog), states)
        return purged

    async def _purge_line(self, listing: Listing, states: Collection[JobState]) -> int:
        storage, notes = self._storage, listing.notes
        known = {seq: listing.state_of(seq) for seq in {*listing.running, *notes}}
        doomed = [seq for seq, state in known.items() if state in states]
        if JobState.WAITING not in states:
            await self._remove_from_line(doomed, notes)
            return len(doomed)
        # NATS can only purge all below a sequence, so the jobs to spare are first copied into their notes.
        line = await storage.line.extent()
        others = len(listing.done.since(line.first_seq))
        spared: dict[int, Note | None] = {}
        for seq, state in known.items():
            if state in states:
                others -= seq < line.first_seq
            elif stored := await storage.job(seq, notes):
                others += seq >= line.first_seq
                spared[seq] = notes[seq] = msgspec.structs.replace(notes.get(seq, Note()), kept=stored)
        await storage.put_notes(spared)
        purged = await storage.line.purge(below=line.last_seq + 1)
        await self._drop_notes(doomed, notes)
        return max(0, purged - others)

    async def cancel(self, id: str) -> JobState:
        """Removes a job, stopping it if it is running. Returns the state that it was in."""
        while job := await anext((await Listing.of(self._storage, self._catalog)).jobs(id=id), None):
            if state := await self._cancel(job):
                return state
        raise NotFound(f"queue {self._storage.name!r} has no unfinished or dead job {id!r}")

    async def _cancel(self, job: Job) -> JobState | None:
        """Returns None if the job has just moved on: it may have finished, died or come due."""
        storage, seq, state = self._storage, job.stored.seq, job.state
        if job.shelf is Shelf.LINE:
            async with self._held() as (listing, seats):
                state = listing.state_of(seq)
                if seq in listing.done or not await self._remove_from_line([seq], listing.notes):
                    return None
                if seq in seats and await self._stop(seats[seq], seq):
                    return JobState.RUNNING  # Its worker has written the record.
        elif not await (storage.timers if job.shelf is Shelf.TIMERS else storage.dead).delete(seq):
            return None
        now = time.time()
        cancelled = Attempt(job.id, job.flow, job.attempt, Outcome.CANCELLED, job.queued_at, now, now, [], [])
        await record_aside(storage, [cancelled])
        return state

    async def _stop(self, seat: str, seq: int) -> bool:
        try:
            return await calls.to_seat(self._storage, seat, calls.Cancel(seq), bool, timeout=PATIENCE)
        except NoResponders:
            return False

    async def redrive(
        self, chosen: Callable[[Job], bool], to: str | None = None, cursor: str | None = None
    ) -> tuple[int, str | None]:
        """Queues dead jobs again and retries blocked ones in place; with `to`, moves these and waiting ones.

        Does one page of the work. Returns how many jobs it took, and the cursor for the next call, if any.
        """
        storage = self._storage
        if to == storage.name:
            to = None
        if not self._catalog.queue_spec(to or storage.name).active:
            raise Refused(f"queue {to or storage.name!r} is inactive; set its spec.active to true")
        # Jobs that die after the first call are left alone: they may be the ones that it redrove.
        place, _, bound = (cursor or "").partition("~")
        last_dead = int(bound) if bound else (await storage.dead.extent()).last_seq
        if not place.startswith(Shelf.DEAD):
            count, after = await self._redrive_line(chosen, to, place or None)
            return count, f"{after or f'{Shelf.DEAD}:0'}~{last_dead}"
        dead = (await Listing.of(storage, self._catalog)).jobs(JobState.DEAD, place)
        page, after = await _page_of(dead, lambda job: job.stored.seq <= last_dead)
        taken = [job for job in page if chosen(job)]
        await self._send(taken, to)  # First: if we die here, a job is in both places rather than in none.
        await self._remove_dead([job.stored.seq for job in taken], adjacent=len(taken) == len(page))
        return len(taken), after and f"{after}~{last_dead}"

    async def _redrive_line(
        self, chosen: Callable[[Job], bool], to: str | None, cursor: str | None
    ) -> tuple[int, str | None]:
        if not to and not (await self._storage.ledger())[0].parked.blocked:
            return 0, None
        async with self._held() as (listing, _):
            jobs = listing.jobs(None if to else JobState.BLOCKED, cursor)
            page, after = await _page_of(jobs, lambda job: job.shelf is Shelf.LINE)
            taken = [job for job in page if job.state is not JobState.RUNNING and chosen(job)]
            seqs = [job.stored.seq for job in taken]
            if to:
                await self._send(taken, to)
                await self._remove_from_line(seqs, listing.notes)
            else:
                listing.notes |= {seq: Note(attempt=1, kept=listing.notes[seq].kept) for seq in seqs}
                await self._storage.put_notes({seq: listing.notes[seq] for seq in seqs})
        return len(taken), after

    async def _send(self, jobs: list[Job], to: str | None) -> None:
        target = self._namespace.queue(to or self._storage.name)
        lanes = {lane_of(flow.name) for flow in self._catalog.flows_on(target.name)}
        epoch, messages = await self._storage.epoch(), []
        for job in jobs:
            lane, key = place_of(job.stored.subject)
            moves = bool(to) and lane not in lanes  # Its flow stays behind, so it is for the consumer there.
            subject = f"{target.names.line}.{NO_FLOW if moves else lane}.{key}"
            messages.append(Outgoing(subject, _afresh(job.stored, moves), once_by(f"{epoch}.{job.cursor}")))
        await target.line.append_all(messages)

    async def _remove_dead(self, seqs: list[int], adjacent: bool) -> None:
        """Each deletion costs a sync, so jobs with no other before or between them go in one purge."""
        dead, subject = self._storage.dead, f"{self._storage.names.dead}.>"
        first = await dead.get(seq=1, next_by_subj=subject) if adjacent and len(seqs) > 1 else None
        if first and first.seq == seqs[0]:
            await dead.purge(subject, below=seqs[-1] + 1)
        else:
            for seq in seqs:
                await dead.delete(seq)

    async def _remove_from_line(self, seqs: list[int], notes: dict[int, Note]) -> int:
        """As among the dead, the jobs at the very front go in one purge."""
        line = self._storage.line
        first = (await line.extent()).first_seq if len(seqs) > 1 else None
        if first and seqs == list(range(first, first + len(seqs))):
            removed = await line.purge(below=seqs[-1] + 1)
        else:
            removed = sum([await line.delete(seq) or bool(seq in notes and notes[seq].kept) for seq in seqs])
        await self._drop_notes(seqs, notes)
        return removed

    async def _drop_notes(self, seqs: list[int], notes: dict[int, Note]) -> None:
        await self._storage.put_notes({seq: None for seq in seqs if notes.pop(seq, None)})

    @contextlib.asynccontextmanager
    async def _held(self) -> AsyncIterator[tuple[Listing, dict[int, str]]]:
        """Yields an exact listing, and the seat of each running job."""
        storage = self._storage
        try:
            async with asyncio.timeout(PATIENCE):
                hold = await self._take_hold()
        except TimeoutError:
            raise Unavailable(f"another change to queue {storage.name!r} is under way; try again") from None
        try:
            seats = await self._await_stop(hold)
            listing = replace(await Listing.of(storage, self._catalog), running=set(seats))
            yield listing, seats
            ledger, revision = await storage.ledger()  # With no pod, nobody else would mend the counts.
            if (parked := tally(listing.notes.values(), time.time())) != ledger.parked:
                with contextlib.suppress(Conflict):
                    await storage.put_ledger(msgspec.structs.replace(ledger, parked=parked), revision)
        finally:
            await storage.table.put(storage.names.hold, None, expect=hold)

    async def _take_hold(self) -> int:
        table, key = self._storage.table, self._storage.names.hold
        while True:
            taken, revision = await table.get(key, Flag)
            with contextlib.suppress(Conflict):
                if not taken:
                    return await table.put(key, Flag(time.time()), expect=revision, ttl=HOLD_SECONDS)
            await asyncio.sleep(0.02)

    async def _await_stop(self, hold: int) -> dict[int, str]:
        storage, deadline = self._storage, time.monotonic() + PATIENCE
        while await storage.seats():
            lead, _ = await storage.table.get(storage.names.lead, Lead)
            if lead and lead.held == hold:
                return {seq: seat for seat, seqs in lead.running.items() for seq in seqs}
            if time.monotonic() > deadline:
                raise Unavailable(f"the workers of queue {storage.name!r} do not answer; nothing was changed")
            await asyncio.sleep(0.02)
        return {}


def _afresh(job: Stored, without_params: bool) -> bytes:
    try:
        envelope = read_envelope(job.body)
    except ValueError:
        return job.body  # A worker of another release may read it.
    params = NULL if without_params else envelope.params
    return encode(msgspec.structs.replace(envelope, attempt=1, error=None, due_at=None, params=params))


async def _page_of(jobs: AsyncIterator[Job], within: Callable[[Job], bool]) -> tuple[list[Job], str | None]:
    """The next jobs, and the cursor after them unless they are the last."""
    page: list[Job] = []
    size = 0
    async for job in jobs:
        if not within(job):
            break
        page.append(job)
        size += len(job.stored.body)
        if len(page) == BATCH_MESSAGES or size > BATCH_BYTES:
            return page, job.cursor
    return page, None
