"""Does one attempt: the engine, then what the run leaves behind, then the job's fate."""

import contextlib
import logging
from collections.abc import Iterable

from headrace.broker.errors import BrokerError
from headrace.broker.layout import NO_FLOW, NO_KEY, key_in
from headrace.broker.queue.events import Attempt, Fate
from headrace.broker.queue.journal_search import describe
from headrace.broker.store import Store
from headrace.broker.tasks import persistently
from headrace.engine import Host, Publish, Result
from headrace.spec.runs import Failure, FailureKind, Outcome
from headrace.worker.execution import Execution
from headrace.worker.flow_lock import FlowLocks
from headrace.worker.outbox import UNDELIVERABLE, Outbox
from headrace.worker.retry import after_failure, exhausted

log = logging.getLogger(__name__)

PHASES = {
    Fate.DONE: "Completed",
    Fate.RETRY: "Restarting",
    Fate.REQUEUE: "Restarting",
    Fate.BLOCK: "Interrupted",
    Fate.DEAD: "Interrupted",
}


class Executor:
    def __init__(self, store: Store, queue: str, host: Host, locks: FlowLocks) -> None:
        self._store = store
        self._queue = queue
        self._host = host
        self._locks = locks
        self._now = store.storage.connection.now
        self._outbox = Outbox(store)

    def run_now(self, execution: Execution) -> Attempt | None:
        """Does as much as needs no waiting. Returns the attempt if that is all there is to do."""
        flow = execution.flow
        if execution.result or not flow.plan.immediate:
            return None
        try:
            result = execution.result = flow.plan.run_now(execution.job, self._host)
        except Exception as error:
            result = execution.result = _crashed(error, execution)
        if result.failure or result.outbox or flow.spec.notify:
            return None
        return execution.attempt(self._now(), Outcome.COMPLETED, Fate.DONE)

    async def run(self, execution: Execution) -> Attempt:
        flow = execution.flow
        try:
            if flow.offer.exclusive:
                async with self._locks.holding(execution.job.flow):
                    failure = await self._run_and_commit(execution)
            else:
                failure = await self._run_and_commit(execution)
        except Exception as error:
            execution.result = _crashed(error, execution)
            failure = execution.result.failure
        if failure:
            attempt = self._after(failure, execution)
        else:
            attempt = execution.attempt(self._now(), Outcome.COMPLETED, Fate.DONE)
        if flow.spec.notify and attempt.fate in PHASES:
            await self._notify(execution, attempt)
        return attempt

    async def _run_and_commit(self, execution: Execution) -> Failure | None:
        """Publishes, then state, and only then the record: after a crash in between, the job runs again."""
        if not (result := execution.result):
            execution.counts = execution.flow.plan.new_counts()
            result = await execution.flow.plan.run(execution.job, self._host, counts=execution.counts)
        execution.result, execution.sending = result, True
        if result.outbox:
            try:
                duplicates = await self._outbox.send(result.outbox, self._sender(execution))
            except UNDELIVERABLE as error:
                return Failure(FailureKind.TRANSIENT, f"cannot publish: {error}", f"cannot publish: {error}")
            for step, count in duplicates.items():
                result.details = result.details or {}
                result.details.setdefault(step, {})["duplicates"] = count
        if state := result.state:
            await persistently(lambda: self._store.state.put_all(execution.job.flow, values=state))
        return result.failure

    def _after(self, failure: Failure, execution: Execution) -> Attempt:
        run, job, spec = execution.run, execution.job, execution.flow.spec
        if not execution.readable or exhausted(run.crashes, run.interruptions):
            return execution.attempt(self._now(), Outcome.FAILED, Fate.DEAD, failure)
        crashes = run.crashes + (failure.kind is FailureKind.LOST)
        restart = spec.effective_restart(sent=run.lane == NO_FLOW or job.headers is not None)
        ordered = (
            self._is_serial() or spec.stateful or any(key_in(each.subject) != NO_KEY for each in run.jobs)
        )
        fate, delay = after_failure(failure.kind, job.attempt, crashes, restart, ordered)
        attempt = execution.attempt(self._now(), Outcome.FAILED, fate, failure)
        if fate in (Fate.RETRY, Fate.REQUEUE):
            attempt.due_at = attempt.finished_at + delay
        return attempt

    def _is_serial(self) -> bool:
        """Also when that cannot be told."""
        with contextlib.suppress(BrokerError):
            return self._store.catalog.queue_spec(self._queue).workers <= 1
        return True

    async def _notify(self, execution: Execution, attempt: Attempt) -> None:
        assert execution.result
        record, phase = describe(attempt, self._queue), PHASES[attempt.fate]

        async def deliver(publishes: Iterable[Publish], name: str) -> str | None:
            try:
                await self._outbox.send(publishes, f"{self._sender(execution)}.{name}")
            except UNDELIVERABLE as error:
                fields = {"job": attempt.job, "flow": attempt.flow}
                log.warning("cannot publish a notification: %s", error, extra=fields)
                return f"cannot publish: {error}"
            return None

        await execution.flow.plan.notify(phase, record, execution.result, execution.job, self._host, deliver)

    def _sender(self, execution: Execution) -> str:
        return f"{self._queue}.{execution.run.jobs[0].seq}"


def _crashed(error: Exception, execution: Execution) -> Result:
    log.exception("the worker failed", extra={"job": execution.job.id, "flow": execution.job.flow})
    summary = f"the worker failed with {type(error).__name__}; its log has the details"
    return Result(Failure(FailureKind.PERMANENT, summary, summary), [])
