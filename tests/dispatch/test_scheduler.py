"""The scheduler against a plain model, under random arrivals, failures, cancels and ends."""

import random

import pytest

from headrace.broker.formats import NULL, Envelope, encode
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.events import Fate
from headrace.broker.queue.state import RetryState
from headrace.dispatch.scheduler import Lane, Scheduler


def job(seq, lane="-", key="-", queued_at=0.0):
    return Stored(seq, f"{lane}.{key}", encode(Envelope(str(seq), queued_at, NULL)))


def seqs(run):
    return run and [stored.seq for stored in run.jobs]


def scheduler_of(jobs, retries=None, **lane):
    scheduler = Scheduler(
        {"-": Lane("-", "f", **lane)}, False, retries or {}, {each.seq: each for each in jobs}
    )
    scheduler.add([(each.seq, each.subject) for each in jobs], jobs[-1].seq + 1)
    return scheduler


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = self.random.random() < 0.3
        self.lanes = {
            "-": Lane("-", "consumer", batch=self.random.choice([0, 0, 4]), batch_wait=3),
            "consumer": Lane("consumer", "consumer"),
            "sync": Lane("sync", "sync", exclusive=True),
        }
        self.retries, self.bodies, self.unfinished, self.running = {}, {}, {}, []
        self.last = self.now = 0
        self.start_over()

    def group(self, stored):
        lane, key = stored.subject.split(".")
        if self.serial or lane == "sync":
            return self.serial or lane
        return stored.seq if key == "-" else key

    def start_over(self):
        self.scheduler = Scheduler(self.lanes, self.serial, self.retries, self.bodies)
        for run in self.running:
            self.scheduler.adopt(run.jobs, running=True)

    def arrive(self):
        self.last += 1
        lane, key = self.random.choice(list(self.lanes)), self.random.choice("--aab")
        self.unfinished[self.last] = job(self.last, lane, key, self.now)

    def read(self):
        start = self.scheduler.position
        end = min(start + 10, self.last + 1)
        self.scheduler.add(
            [(seq, each.subject) for seq, each in self.unfinished.items() if start <= seq < end], end
        )
        if stored := self.unfinished.get(self.scheduler.wanted):
            self.bodies[stored.seq] = stored

    def start(self):
        if len(self.running) >= (1 if self.serial else 4) or not (run := self.scheduler.take(self.now)):
            return
        assert len(run.jobs) <= max(1, self.lanes["-"].batch)
        for stored in run.jobs:
            assert stored.seq in self.unfinished, "it was cancelled, or has finished"
            earlier = [seq for seq, each in self.unfinished.items() if self.group(each) == self.group(stored)]
            assert set(earlier[: earlier.index(stored.seq)]) <= set(seqs(run)), "it overtook a job"
            assert not any(stored in other.jobs for other in self.running), "it runs twice"
            assert stored.seq not in self.retries or self.retries[stored.seq].due_at <= self.now, (
                "it is not due"
            )
        self.running.append(run)

    def end(self, may_fail=True):
        if not self.running:
            return
        run = self.running.pop(self.random.randrange(len(self.running)))
        if may_fail and self.random.random() < 0.3:
            retry = RetryState(run.lane, 2, Fate.RETRY, self.now + 2, crashes=self.random.choice([0, 0, 2]))
            self.retries |= dict.fromkeys(seqs(run), retry)
            self.scheduler.end(run.jobs, seqs(run))
            return
        for seq in seqs(run):
            del self.unfinished[seq]
        self.scheduler.end(run.jobs)

    def cancel(self):
        running = {seq for run in self.running for seq in seqs(run)}
        if waiting := sorted(self.unfinished.keys() - running):
            self.scheduler.withdraw({seq := self.random.choice(waiting)})
            del self.unfinished[seq]
            self.scheduler.forget({seq})

    def tick(self):
        self.now += 1


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_every_job_runs_once_in_its_groups_order(first_seed):
    for seed in range(first_seed, first_seed + 100):
        world = World(seed)
        often = [world.arrive, world.read, world.read, world.start, world.start, world.end, world.tick]
        for _ in range(400):
            world.random.choice(often * 5 + [world.cancel, world.start_over, world.bodies.clear])()
        for _ in range(500):
            world.tick(), world.read(), world.start(), world.end(may_fail=False)
        assert not world.unfinished, f"seed {seed} left jobs behind"
        assert world.scheduler.waiting == 0


def test_a_batch_waits_until_it_is_full_or_its_oldest_job_has_waited():
    jobs = [job(seq, key="k" if seq < 3 else "-", queued_at=100 + seq) for seq in range(1, 5)]
    scheduler = scheduler_of(jobs, batch=3, batch_wait=10)
    assert seqs(scheduler.take(105)) == [1, 2, 3]
    assert scheduler.take(105) is None
    assert scheduler.next_time() == 114
    assert seqs(scheduler.take(114)) == [4]


def test_a_blocked_job_holds_only_its_key():
    jobs = [job(seq, key=key) for seq, key in enumerate("aab", 1)]
    scheduler = scheduler_of(jobs, {1: RetryState("-", 1, Fate.BLOCK)})
    assert [seqs(scheduler.take(1e12)) for _ in range(2)] == [[3], None]


def test_a_suspect_is_not_batched_and_holds_up_no_other_job():
    suspects = dict.fromkeys([1, 2], RetryState("-", 1, crashes=2))
    scheduler = scheduler_of([job(seq) for seq in range(1, 5)], suspects, batch=3)
    assert [seqs(scheduler.take(1, suspect)) for suspect in (True, False, False, True)] == [
        [1],
        [3, 4],
        None,
        [2],
    ]
