"""Starts jobs on pods, under the queue's cap and rate, and takes in their ends."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from headrace.broker.cluster import rpc
from headrace.broker.cluster.rpc import Run
from headrace.broker.errors import Unavailable
from headrace.broker.layout import NO_FLOW, lane_in, lane_of
from headrace.broker.nats.stream import Stored, batches
from headrace.broker.queue import events
from headrace.broker.queue.state import Effect, MemberChanged, RunEnded
from headrace.dispatch.context import LocalRunner, TermContext
from headrace.dispatch.pod_pool import Pod, PodPool
from headrace.dispatch.rate_limiter import RateLimiter
from headrace.dispatch.scheduler import Lane, Scheduler
from headrace.spec import QueueSpec

STARTS_PER_TURN = 64  # before the event loop gets a turn, in which records go out
STOP_PATIENCE = 4.0  # seconds for which a cancel waits for the run to end
BURST = 1000  # finished jobs, after which a queue that runs dry is saved and purged at once


class Dispatcher:
    """A start is in the journal before it happens, so that a successor knows of it.

    The one exception is a pod that is solo: it starts jobs directly, and a completed job frees its worker
    before its record is stored. If that pod dies, those jobs run again, in their order.
    """

    def __init__(self, context: TermContext, lease: str, runner: LocalRunner | None) -> None:
        self.pool = PodPool(lease)
        self.starved = False  # A worker is free, and no job that the scheduler has can start.
        self.recovered = asyncio.Event()  # set once no job can be running unknown to us
        self.generation = 0  # of the Queue whose settings are in use
        self._context = context
        self._state = context.state
        self._lease = lease
        self._runner = runner
        self._now = context.storage.connection.now
        self._workers = self._per_pod = 0
        self._limiter: RateLimiter | None = None
        self._solo: Pod | None = None
        self._stopped = self._going_solo = self._paused = self._soon = False
        self._withdrawn: set[int] = set()
        self._held: set[str] = set()  # subjects
        self._release: asyncio.TimerHandle | None = None
        self._done: list[Stored] = []  # in the entry that is being carried out
        self._finished = 0
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waiters: list[tuple[Callable[[], bool], asyncio.Future[None]]] = []
        self.scheduler = Scheduler({}, False, self._state.retries, context.cache.jobs)
        for member in self._state.members:
            self.pool.pods[member] = pod = Pod(member)
            self._adopt_runs(pod)

    def stop(self) -> None:
        self._stopped = True
        self._workers = 0
        self._set_solo(None)

    def review(self) -> None:
        """Takes up the Queue's settings, the flows' and the pods' reports, as they are now."""
        catalog, name, state = self._context.catalog, self._context.storage.name, self._state
        if self._stopped:
            return
        if not state.solo:
            self.recovered.set()
        entry = catalog.queues.get(name)
        spec = catalog.queue_spec(name) if entry else QueueSpec(workers=0)
        self._workers = spec.workers if spec.active and not spec.paused else 0
        self._per_pod = spec.workers_per_pod
        if spec.rate_limit != (self._limiter and self._limiter.limit):
            since = self._now() - state.last_start
            self._limiter = RateLimiter(spec.rate_limit, since, time.monotonic()) if spec.rate_limit else None
        lanes = self._lanes() if self._runner and self.recovered.is_set() else {}
        if (lanes, spec.workers == 1) != (self.scheduler.lanes, self.scheduler.serial):
            self._replace_scheduler(lanes, spec.workers == 1)
        self.generation = entry.generation if entry else 0
        self._review_solo()
        self.pool.require({lane.flow for lane in lanes.values()}, state.solo)
        self.poke()

    def flow_generations(self) -> dict[str, int]:
        """For each flow, the oldest edit under which a job can still start."""
        pods = [pod for pod in self.pool.pods.values() if pod.ticket]
        return {
            flow.name: min(
                [
                    flow.generation,
                    *(pod.flows[flow.name].generation for pod in pods if flow.name in pod.flows),
                ]
            )
            for flow in self._context.catalog.flows_on(self._context.storage.name)
        }

    def _lanes(self) -> dict[str, Lane]:
        """Those of the active flows that some pod can run."""
        catalog, queue = self._context.catalog, self._context.storage.name
        active = {flow.name for flow in catalog.flows_on(queue) if flow.active and not flow.problem}
        lanes = {}
        for flow, offer in self.pool.offers(active).items():
            lanes[lane_of(flow)] = Lane(lane_of(flow), flow, offer.exclusive)
            if flow == catalog.consumer_of(queue):
                lanes[NO_FLOW] = Lane(NO_FLOW, flow, offer.exclusive, offer.batch, offer.batch_wait)
        return lanes

    def _replace_scheduler(self, lanes: dict[str, Lane], serial: bool) -> None:
        self.scheduler = Scheduler(lanes, serial, self._state.retries, self._context.cache.jobs)
        for pod in self.pool.pods.values():
            for seq, run in pod.runs.items():
                self.scheduler.adopt(run.jobs, running=seq not in pod.released)
        for subject in self._held:
            self.scheduler.hold(subject)
        self.scheduler.withdraw(self._withdrawn)

    def _review_solo(self) -> None:
        state, own = self._state, self.pool.pods.get(self._lease)
        self._set_solo(None)
        if not own or not own.ticket or self._going_solo:
            return
        wanted = (
            len(self.pool.pods) == 1 and not state.write_ahead and not (self._limiter and self._limiter.slow)
        )
        if state.solo == own.lease:
            self._set_solo(own) if wanted else self.invite(own)
        elif wanted:
            self._going_solo = True
            self._context.spawn(self._go_solo())

    async def _go_solo(self) -> None:
        await self._context.journal.commit(events.WentSolo(self._lease))
        self._going_solo = False
        self.review()

    def _set_solo(self, pod: Pod | None) -> None:
        self._solo = pod
        if self._runner:
            self._runner.on_free = self._free_early if pod else None

    def invite(self, pod: Pod) -> None:
        """Asks a pod what it runs. It is given nothing until it has answered."""
        pod.ticket = 0
        self.pool.pass_over(pod)
        if pod is self._solo:
            self._set_solo(None)
        if not pod.inviting:
            pod.inviting = True
            self._context.spawn(self._sync(pod, self._context.journal.commit(events.Invited(pod.lease))))

    async def _sync(self, pod: Pod, invited: asyncio.Future[list[Effect]]) -> None:
        await invited
        pod.inviting, members = False, self._state.members
        ticket = members[pod.lease].ticket if pod.lease in members else 0
        while (member := members.get(pod.lease)) and member.ticket == ticket and not member.synced:
            with contextlib.suppress(Unavailable):
                await rpc.call(self._context.storage, pod.lease, rpc.Sync(ticket), bool, timeout=1)
            await asyncio.sleep(0.2)

    async def stop_run(self, pod: Pod, seq: int) -> bool:
        """Says whether the pod had the job, and has put its end on record."""
        try:
            return await rpc.call(self._context.storage, pod.lease, rpc.Stop(seq), bool, STOP_PATIENCE)
        except Unavailable:
            if pod.ticket:
                self.invite(pod)  # When it answers, it is asked again.
            return False

    @contextlib.contextmanager
    def withdrawing(self, seqs: set[int]) -> Iterator[None]:
        """Around the removal of jobs: none of them starts meanwhile, or starts again."""
        self._withdrawn = seqs
        self.scheduler.withdraw(seqs - self.pool.holders().keys())
        try:
            yield
        except Unavailable:
            self._withdrawn = set()
            self._replace_scheduler(dict(self.scheduler.lanes), self.scheduler.serial)
            raise
        finally:
            self._withdrawn = set()
            self.poke()
        self.scheduler.forget(seqs)
        self._context.cache.drop(seqs)

    def hold_groups(self, subjects: Iterable[str]) -> None:
        """Keeps the jobs behind those that move to another queue from starting here, ahead of them."""
        if self._release:
            self._release.cancel()
        for subject in set(subjects) - self._held:
            self._held.add(subject)
            self.scheduler.hold(subject)

    def release_groups(self, delay: float) -> None:
        if delay:
            self._release = self._loop.call_later(delay, self.release_groups, 0)
        else:
            self.scheduler.end([Stored(0, subject, b"") for subject in self._held])
            self._held.clear()
            self.poke()

    @contextlib.contextmanager
    def pausing(self) -> Iterator[None]:
        """Around a change to many jobs: nothing starts, and the scheduler then starts over."""
        self._paused = True
        yield
        self._paused = False
        self._context.cache.drop(list(self._context.cache.jobs))
        self._replace_scheduler(dict(self.scheduler.lanes), self.scheduler.serial)
        self.poke()

    async def until(self, condition: Callable[[], bool]) -> None:
        """The condition is checked each time that it has looked for jobs to start."""
        while not condition():
            self._waiters.append((condition, woken := self._loop.create_future()))
            await woken

    def poke(self) -> None:
        if not self._soon:
            self._soon = True
            self._loop.call_soon(self._pump)

    def jobs_arrived(self) -> None:
        """Like `poke`, but spares the first of them a turn of the event loop."""
        self.starved = False
        if not self._soon:
            self._soon = True
            self._pump()

    def _pump(self) -> None:
        """Starts all that can start now."""
        given: dict[Pod, list[Run]] = {}
        now = self._now()
        for _ in range(STARTS_PER_TURN):
            if not (chosen := self._choose(now)):
                self._soon = False
                break
            pod, run = chosen
            self.pool.give(pod, run)
            if pod is self._solo:
                self._start_here(pod, run, announced=False)
            else:
                given.setdefault(pod, []).append(run)
        else:
            self._loop.call_soon(self._pump)
        for pod, runs in given.items():
            for some in batches(runs, Run.size):
                started = events.Started(pod.lease, [run.describe(now) for run in some])
                self._context.journal.commit(started).add_done_callback(
                    partial(self._hand_over, pod, pod.ticket, some)
                )
        self._wake_waiters()

    def _wake_waiters(self) -> None:
        waiters, self._waiters = self._waiters, []
        for condition, woken in waiters:
            if not woken.done():
                woken.set_result(None) if condition() else self._waiters.append((condition, woken))

    def _choose(self, now: float) -> tuple[Pod, Run] | None:
        self.starved = False
        if (
            self._paused
            or self.pool.busy >= self._workers
            or not (pod := self.pool.least_busy(self._per_pod))
        ):
            return None
        if self._limiter and (wait := self._limiter.next_start - time.monotonic()) > 0:
            self._pump_in(wait)
            return None
        if not (run := self.scheduler.take(now, not pod.suspect)):
            self.starved = True
            self._pump_in(self.scheduler.next_time() - now)
            return None
        if self._limiter:
            self._limiter.started(time.monotonic())
        return pod, run

    def _pump_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = (
            self._loop.call_later(min(max(seconds, 0.001), 1), self.poke) if seconds < math.inf else None
        )

    def _start_here(self, pod: Pod, run: Run, announced: bool) -> None:
        assert self._runner
        if self._runner.accepts(pod.ticket, run):
            self._runner.start(run, announced)
        elif pod.ticket:
            self.invite(pod)  # Its answer returns the run to the scheduler.

    def _hand_over(self, pod: Pod, ticket: int, runs: list[Run], _: object) -> None:
        if pod.ticket != ticket or self._stopped:
            return
        if pod.lease == self._lease:
            for run in runs:
                self._start_here(pod, run, announced=True)
        else:
            answer = rpc.call(self._context.storage, pod.lease, rpc.Assign(ticket, runs), bool)
            answer.add_done_callback(partial(self._check_answer, pod, ticket))

    def _check_answer(self, pod: Pod, ticket: int, answer: asyncio.Task[bool]) -> None:
        taken = not answer.cancelled() and not answer.exception() and answer.result()
        if not taken and pod.ticket == ticket and not self._stopped:
            self.invite(pod)

    def _free_early(self, run: Run) -> None:
        if (pod := self._solo) and (seq := run.jobs[0].seq) in pod.runs:
            self.scheduler.end(run.jobs)
            pod.released.add(seq)
            self.pool.free(pod, run)
            self.poke()

    def carry_out(self, effects: list[Effect]) -> None:
        pods = self.pool.pods
        for effect in effects:
            if type(effect) is RunEnded:
                if pod := pods.get(effect.lease):
                    self._end_run(pod, effect.seq, effect.done)
            elif isinstance(effect, MemberChanged) and effect.lease in pods:
                self._reconcile(pods[effect.lease])
        self._context.cache.drop([job.seq for job in self._done])
        self._done.clear()
        self._finished += len(effects)
        if self._finished >= BURST and not (self.scheduler.waiting or self._state.backlog.in_stream):
            self._finished = 0
            self._context.save_now.set()
        self.poke()

    def _end_run(self, pod: Pod, seq: int, done: bool) -> None:
        if not (run := pod.runs.pop(seq, None)):
            return
        if seq in pod.released:
            pod.released.remove(seq)
        else:
            self.pool.free(pod, run)
            self.scheduler.end(
                run.jobs, () if done else {job.seq for job in run.jobs if self._returns(job.seq)}
            )
        if done:
            self._done += run.jobs

    def _returns(self, seq: int) -> bool:
        retry = self._state.retries.get(seq)
        return seq in self._state.backlog and seq not in self._withdrawn and not (retry and retry.leaving)

    def _reconcile(self, pod: Pod) -> None:
        """Makes the pod's runs those that the state has for it."""
        member = self._state.members.get(pod.lease)
        for seq in pod.runs.keys() - (member.runs if member else ()):
            self._end_run(pod, seq, done=False)
        if member:
            self._adopt_runs(pod)
            pod.met, pod.ticket = True, 0 if pod.inviting else member.ticket
            for seq in self._state.running.intersection(
                job.seq for run in pod.runs.values() for job in run.jobs
            ):
                if seq not in self._state.backlog:  # It was cancelled, and the pod may not have heard.
                    self._context.spawn(self.stop_run(pod, seq))
        else:
            pod.ticket = 0
            del self.pool.pods[pod.lease]
        self.review()

    def _adopt_runs(self, pod: Pod) -> None:
        """Those that an earlier term started. The scheduler has no lanes yet, so it need not be told."""
        for seq, running in self._state.members[pod.lease].runs.items():
            if seq not in pod.runs:
                jobs = [Stored(*job, b"") for job in zip(running.seqs, running.subjects, strict=True)]
                retry = self._state.retries.get(seq)
                run = Run(running.flow, lane_in(jobs[0].subject), jobs, crashes=retry.crashes if retry else 0)
                self.pool.give(pod, run)
