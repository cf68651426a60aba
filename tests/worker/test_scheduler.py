"""The scheduler against a plain model, under random arrivals, failures and ends."""

import random
from itertools import count

import pytest

from headrace.broker.formats import NULL, Envelope, Note, encode
from headrace.broker.layout import place_of
from headrace.broker.nats.stream import Stored
from headrace.worker import scheduler as module
from headrace.worker.scheduler import Lane, Scheduler


def job(seq, lane="-", key="-", queued_at=0.0):
    return Stored(seq, f"line.{lane}.{key}", encode(Envelope(str(seq), queued_at, NULL)))


def seqs(run):
    return run and [stored.seq for stored in run.jobs]


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = self.random.random() < 0.3
        self.lanes = {
            "-": Lane("consumer", batch=self.random.choice([0, 0, 4]), batch_wait=3),
            "consumer": Lane("consumer"),
            "sync": Lane("sync", exclusive=True),
        }
        self.notes = {}
        self.scheduler = Scheduler(self.lanes, self.serial, self.notes)
        self.numbers = count(1)
        self.unfinished = {}
        self.running = []
        self.position = self.now = 0

    def group(self, stored):
        lane, key = place_of(stored.subject)
        if self.serial or lane == "sync":
            return self.serial or lane
        return stored.seq if key == "-" else key

    def arrive(self):
        self.position = next(self.numbers)
        stored = job(
            self.position, self.random.choice(list(self.lanes)), self.random.choice("--aab"), self.now
        )
        self.unfinished[stored.seq] = stored
        self.scheduler.add(stored)

    def start(self):
        if len(self.running) >= (1 if self.serial else 4) or not (run := self.scheduler.take(self.now)):
            return
        assert len(run.jobs) <= max(1, self.lanes["-"].batch)
        for stored in run.jobs:
            earlier = [
                each.seq for each in self.unfinished.values() if self.group(each) == self.group(stored)
            ]
            assert set(earlier[: earlier.index(stored.seq)]) <= set(seqs(run)), "it overtook a job"
            assert stored == self.unfinished[stored.seq], "it lost its message"
            assert not any(stored in other.jobs for other in self.running), "it runs twice"
            assert self.notes.get(stored.seq, Note()).due_at <= self.now, "it is not yet due"
        self.running.append(run)

    def end(self, may_fail=True):
        if not self.running:
            return
        run = self.running.pop(self.random.randrange(len(self.running)))
        if may_fail and self.random.random() < 0.3:
            self.notes |= dict.fromkeys(seqs(run), Note(attempt=2, due_at=self.now + 2))
            for seq in seqs(run):
                self.scheduler.put_back(seq)
            return
        for seq in seqs(run):
            del self.unfinished[seq]
            self.scheduler.finish(seq)

    def refill(self):
        for group in list(self.scheduler.running_low):
            spill = self.scheduler.spills[group]
            stretch = [each for each in self.unfinished.values() if spill.first <= each.seq <= spill.last][:3]
            self.scheduler.refill(group, stretch, stretch[-1].seq + 1 if stretch else spill.last + 1)
        for seq in self.scheduler.to_fetch(2, starved=False):
            self.scheduler.fetched(seq, self.unfinished[seq])

    def tick(self):
        self.now += 1


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_every_job_runs_in_its_groups_order_and_none_is_swept_early(first_seed, monkeypatch):
    monkeypatch.setattr(module, "SPILL", 6)
    monkeypatch.setattr(module, "PARKED_BYTES", 40)
    for seed in range(first_seed, first_seed + 100):
        world = World(seed)
        for _ in range(300):
            world.random.choice(
                [world.arrive, world.start, world.start, world.end, world.refill, world.tick]
            )()
            assert world.scheduler.floor(world.position) <= min(world.unfinished, default=world.position + 1)
        for _ in range(500):
            world.tick(), world.refill(), world.start(), world.end(may_fail=False)
        assert not world.unfinished, f"seed {seed} left jobs behind"
        assert world.scheduler.floor(world.position) == world.position + 1


def test_a_batch_waits_until_it_is_full_or_its_oldest_job_has_waited():
    scheduler = Scheduler({"-": Lane("f", batch=3, batch_wait=10)}, False, {})
    for seq in range(1, 5):
        scheduler.add(job(seq, key="k" if seq < 3 else "-", queued_at=100 + seq))
    assert seqs(scheduler.take(105)) == [1, 2, 3]
    assert scheduler.take(105) is None
    assert scheduler.next_time() == 114
    assert seqs(scheduler.take(114)) == [4]


def test_a_blocked_job_holds_only_its_key():
    scheduler = Scheduler({"-": Lane("f")}, False, {1: Note(blocked=True)})
    for seq, key in enumerate("aab", 1):
        scheduler.add(job(seq, key=key))
    assert [seqs(scheduler.take(1e12)) for _ in range(2)] == [[3], None]


def test_a_suspect_is_not_batched():
    scheduler = Scheduler({"-": Lane("f", batch=3)}, False, dict.fromkeys([1, 2], Note(attempt=1, deaths=2)))
    for seq in range(1, 5):
        scheduler.add(job(seq))
    assert [seqs(scheduler.take(1)) for _ in range(3)] == [[1], [2], [3, 4]]
