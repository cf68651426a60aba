"""Ways in which accepted jobs could vanish, or never run."""

import io
import time

import pytest

from headrace.broker.backup import snapshot
from headrace.broker.backup.archive import restore
from headrace.broker.cluster.lease import Seat
from headrace.broker.errors import Conflict
from headrace.broker.formats import Attempt, Entry, Fate, Note, SeatReport, read_entry
from headrace.broker.nats.stream import Stored
from headrace.broker.queue import backlog
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal import record
from headrace.broker.spans import Spans
from headrace.spec.runs import Outcome
from headrace.worker.scheduler import MIB, MOST_BYTES, Lane, Scheduler
from tests.backup.test_backup import empty_nats, fill, saved
from tests.support.waiting import eventually


async def test_a_live_backup_calls_no_job_finished_that_its_line_never_held(tmp_path, monkeypatch):
    async with empty_nats(tmp_path / "old") as access:
        store, take = await fill(access, "uid", [NewJob(b"0")]), snapshot.take
        queue = store.storage.queue("orders")

        async def finish_a_job_and_take(*arguments):
            await store.submit("orders", [NewJob(b"1")])
            seq, now = (await queue.line.extent()).last_seq, time.time()
            attempt = Attempt(str(seq), "f", 1, Outcome.COMPLETED, now, now, now, [], [seq], Fate.DONE)
            await record(queue, Entry(await queue.epoch(), "pod", [attempt]), str(seq))
            ledger, revision = await queue.ledger()
            ledger.done = [(seq, seq)]
            await queue.put_ledger(ledger, revision)
            return await take(*arguments)

        monkeypatch.setattr(snapshot, "take", finish_a_job_and_take)
        archive = await saved(access)

    async with empty_nats(tmp_path / "new") as access:
        await restore(access, io.BytesIO(archive), 1)

        [tenant] = await eventually(access.directory.all)
        queue = (await access.prepare(tenant, 1)).storage.queue("orders")
        [attempt] = read_entry((await queue.journal.get(seq=await queue.journal.end())).body).attempts
        ledger, _ = await queue.ledger()
        assert max(attempt.seqs[0], Spans(ledger.done).last) <= (await queue.line.extent()).last_seq


def test_a_due_retry_is_fetched_though_the_jobs_behind_it_fill_the_memory():
    body, notes = bytes(MIB), {seq: Note(attempt=2, due_at=10) for seq in range(1, 10)}
    scheduler = Scheduler({"-": Lane("f")}, serial=False, notes=notes)
    retrying = [Stored(seq, f"line.-.key{seq}", body) for seq in notes]
    behind = [Stored(10 + number, "line.-.key9", body) for number in range(MOST_BYTES // MIB)]
    scheduler.restore(retrying + behind)
    while run := scheduler.take(now=11):
        scheduler.finish(run.jobs[0].seq)

    assert scheduler.to_fetch(16, starved=False) == []
    assert scheduler.to_fetch(16, starved=True) == [9]
    scheduler.fetched(9, retrying[-1])
    assert scheduler.take(now=11).jobs == retrying[-1:]


@pytest.mark.parametrize("floor", [1, 4], ids=["one by one", "in bulk"])
async def test_an_old_pod_removes_no_job_of_a_queue_that_was_made_again(rig, monkeypatch, floor):
    monkeypatch.setattr(backlog, "LINGER", 0)
    await rig.queue()
    storage = rig.store.storage.queue("q")
    seat = Seat(storage, lambda: SeatReport("old", time.time(), False, {}, {}, [], {}))
    await seat.renew()
    old = backlog.Line(storage, ["-"], Spans.of([2, 3]), await storage.epoch(), seat)
    await old.sweep(1)

    await rig.store.remove_queue("q", delete_data=True)
    await rig.queue()
    await rig.publish(1, 2, 3)
    with pytest.raises(Conflict, match="made again"):
        await old.sweep(floor)

    assert (await storage.line.extent()).messages == 3
