"""Does one attempt: the engine, then what the run leaves behind, then the job's fate."""

import logging
from collections.abc import Iterable

from headrace.broker.formats import Attempt, Fate
from headrace.broker.layout import NO_FLOW, NO_KEY, place_of
from headrace.broker.queue.journal import describe
from headrace.broker.store import Store
from headrace.engine import Publish, Result
from headrace.spec.runs import Failure, FailureKind, Outcome
from headrace.worker.execution import Work
from headrace.worker.host import PodHost
from headrace.worker.outbox import UNDELIVERABLE, Courier
from headrace.worker.retry import after_failure
from headrace.worker.tasks import persistently

log = logging.getLogger(__name__)

PHASES = {
    Fate.DONE: "Completed",
    Fate.RETRY: "Restarting",
    Fate.REQUEUE: "Restarting",
    Fate.BLOCK: "Interrupted",
    Fate.DEAD: "Interrupted",
}


class Workshop:
    def __init__(self, store: Store, queue: str, host: PodHost, epoch: str) -> None:
        self._store = store
        self._queue = queue
        self._host = host
        self._epoch = epoch
        self._courier = Courier(store)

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
            failure = work.result.failure
            if work.result.outbox or work.result.state:
                failure = await self._commit(work, work.result)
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
        if not work.readable:
            return work.attempt(Outcome.FAILED, Fate.DEAD, failure)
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

        async def deliver(publishes: Iterable[Publish], name: str) -> str | None:
            try:
                await self._courier.send(publishes, f"{self._sender(work)}.{name}")
            except UNDELIVERABLE as error:
                fields = {"job": attempt.job, "flow": attempt.flow}
                log.warning("cannot publish a notification: %s", error, extra=fields)
                return f"cannot publish: {error}"
            return None

        await work.flow.plan.notify(phase, record, result, work.job, self._host, deliver)

    def _sender(self, work: Work) -> str:
        return f"{self._epoch}.{work.run.jobs[0].seq}"


def _crashed(error: Exception, work: Work) -> Result:
    log.exception("the worker failed", extra={"job": work.job.id, "flow": work.job.flow})
    summary = f"the worker failed with {type(error).__name__}; its log has the details"
    return Result(Failure(FailureKind.PERMANENT, summary, summary), [])
