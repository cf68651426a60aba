"""One attempt: from a stored job, through the engine, to its record."""

import logging
import time
from dataclasses import dataclass, field

from msgspec import Raw

from headrace.broker.calls import Run
from headrace.broker.formats import NULL, Attempt, Fate, Running, read_envelope
from headrace.broker.journal import describe
from headrace.broker.layout import NO_FLOW, NO_KEY, digest, place_of
from headrace.broker.store import Store
from headrace.engine import Job, Result
from headrace.language import json
from headrace.spec.runs import Failure, FailureKind, Outcome, StepCount
from headrace.worker.courier import UNDELIVERABLE, Courier
from headrace.worker.fate import MOST_DEATHS, after_failure, lost
from headrace.worker.flows import Loaded
from headrace.worker.host import PodHost, persistently

log = logging.getLogger(__name__)

PHASES = {
    Fate.DONE: "Completed",
    Fate.RETRY: "Restarting",
    Fate.REQUEUE: "Restarting",
    Fate.BLOCK: "Interrupted",
    Fate.DEAD: "Interrupted",
}


@dataclass(slots=True)
class Work:
    run: Run
    flow: Loaded
    job: Job
    started_at: float
    batched: list[str] | None = None
    result: Result | None = None  # set early if the engine is not to run, or has run already
    counts: list[StepCount] = field(default_factory=list)
    sending: bool = False

    def attempt(self, outcome: Outcome, fate: Fate, failure: Failure | None = None) -> Attempt:
        job, result = self.job, self.result
        return Attempt(
            job.id, job.flow, job.attempt, outcome, job.queued_at, self.started_at, time.time(),
            result.steps if result else self.counts, [stored.seq for stored in self.run.jobs], fate,
            Raw(json.dumps(result.details)) if result and result.details else NULL, failure, 0.0, 0, self.batched,
        )  # fmt: skip

    def running(self) -> Running:
        job, seqs = self.job, [stored.seq for stored in self.run.jobs]
        return Running(job.id, job.flow, job.attempt, self.run.deaths, job.queued_at, self.started_at, seqs)


class Workshop:
    def __init__(self, store: Store, queue: str, host: PodHost, epoch: str) -> None:
        self._store = store
        self._queue = queue
        self._host = host
        self._epoch = epoch
        self._courier = Courier(store)

    def prepare(self, run: Run, flow: Loaded) -> Work:
        try:
            work = (
                self._prepare_batch(run, flow) if run.batch else Work(run, flow, self._job(run), time.time())
            )
        except ValueError as error:
            now, summary = time.time(), "the job is not stored in a format that this worker reads"
            job = Job(
                f"unreadable-{run.jobs[0].seq}", 1, self._queue, run.flow, None, now, None, None, None, None
            )
            return Work(
                run,
                flow,
                job,
                now,
                result=_failed(Failure(FailureKind.PERMANENT, f"{summary}: {error}", summary)),
            )
        if run.deaths >= MOST_DEATHS:
            reason = f"its worker died under it {MOST_DEATHS} times; it may need more memory than the pod has"
            work.result = _failed(lost(reason))
        return work

    def _job(self, run: Run) -> Job:
        sent = read_envelope(run.jobs[0].body)
        params = None if sent.params == NULL else json.loads(bytes(sent.params))
        return Job(
            sent.id, run.attempt or sent.attempt, self._queue, run.flow, sent.key, sent.queued_at,
            sent.scheduled_at, json.loads(bytes(sent.message)), sent.headers, params,
        )  # fmt: skip

    def _prepare_batch(self, run: Run, flow: Loaded) -> Work:
        envelopes = [read_envelope(stored.body) for stored in run.jobs]
        job, ids = self._job(run), [envelope.id for envelope in envelopes]
        job.id, job.input = (
            f"batch-{digest(' '.join(ids))}",
            [json.loads(bytes(each.message)) for each in envelopes],
        )
        if any(envelope.key != job.key for envelope in envelopes):
            job.key = None
        return Work(run, flow, job, time.time(), ids)

    def run_now(self, work: Work) -> Attempt | None:
        """Does as much as needs no waiting. Returns the attempt if that is all there is to do."""
        flow = work.flow
        if work.result or not flow.plan.immediate:
            return None
        try:
            result = work.result = flow.plan.run_now(work.job, self._host)
        except Exception as error:
            result = work.result = _crashed(error, work)
        if result.failure or result.outbox or flow.spec.notify:
            return None
        return work.attempt(Outcome.COMPLETED, Fate.DONE)

    async def run(self, work: Work) -> Attempt:
        try:
            if not work.result:
                work.counts = work.flow.plan.new_counts()
                work.result = await work.flow.plan.run(work.job, self._host, counts=work.counts)
            work.sending = True
            failure = work.result.failure or await self._commit(work, work.result)
        except Exception as error:
            work.result = _crashed(error, work)
            failure = work.result.failure
        attempt = self._after(failure, work) if failure else work.attempt(Outcome.COMPLETED, Fate.DONE)
        if work.flow.spec.notify and attempt.fate in PHASES:
            await self._notify(work, work.result, attempt)
        return attempt

    async def _commit(self, work: Work, result: Result) -> Failure | None:
        """Publishes, then state, and only then the record: after a crash in between, the job runs again."""
        if result.outbox:
            try:
                await self._courier.send(result.outbox, self._sender(work))
            except UNDELIVERABLE as error:
                return Failure(FailureKind.TRANSIENT, f"cannot publish: {error}", f"cannot publish: {error}")
        if state := result.state:
            await persistently(lambda: self._store.state.put_all(work.job.flow, values=state))
        return None

    def _after(self, failure: Failure, work: Work) -> Attempt:
        run, job, spec = work.run, work.job, work.flow.spec
        places = [place_of(stored.subject) for stored in run.jobs]
        deaths = run.deaths + (failure.kind is FailureKind.LOST)
        restart = spec.effective_restart(sent=places[0][0] == NO_FLOW or job.headers is not None)
        queue = self._store.catalog.queues.get(self._queue) and self._store.catalog.queue_spec(self._queue)
        ordered = not queue or queue.workers <= 1 or spec.stateful or any(key != NO_KEY for _, key in places)
        fate, delay = after_failure(failure.kind, job.attempt, deaths, restart, ordered)
        attempt = work.attempt(Outcome.FAILED, fate, failure)
        attempt.deaths = deaths
        if fate in (Fate.RETRY, Fate.REQUEUE):
            attempt.due_at = attempt.finished_at + delay
        return attempt

    async def _notify(self, work: Work, result: Result, attempt: Attempt) -> None:
        record, phase = describe(attempt, self._queue), PHASES[attempt.fate]
        publishes = await work.flow.plan.notify(phase, record, result, work.job, self._host)
        try:
            await self._courier.send(publishes, f"{self._sender(work)}.{phase}.{attempt.number}")
        except UNDELIVERABLE as error:
            log.warning(
                "cannot publish a notification: %s", error, extra={"job": attempt.job, "flow": attempt.flow}
            )

    def _sender(self, work: Work) -> str:
        return f"{self._epoch}.{work.run.jobs[0].seq}"


def _failed(failure: Failure) -> Result:
    return Result(failure, [], None, None, None)


def _crashed(error: Exception, work: Work) -> Result:
    log.exception("the worker failed", extra={"job": work.job.id, "flow": work.job.flow})
    summary = f"the worker failed with {type(error).__name__}; its log has the details"
    return _failed(Failure(FailureKind.PERMANENT, summary, summary))
