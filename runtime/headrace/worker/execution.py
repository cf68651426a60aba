"""A run in this pod: its stored jobs unpacked for the engine, and what is said of it afterwards."""

from msgspec import Raw, Struct

from headrace.broker.cluster.rpc import Run
from headrace.broker.formats import NULL, UNREADABLE, Envelope, envelope_of, read_envelope
from headrace.broker.layout import batch_id
from headrace.broker.queue.events import Attempt, Fate
from headrace.engine import JobInfo, Result
from headrace.language import json
from headrace.spec.runs import Failure, FailureKind, Outcome, StepCount
from headrace.worker.flows import LoadedFlow
from headrace.worker.retry import exhausted


class Execution(Struct):
    run: Run
    flow: LoadedFlow
    job: JobInfo
    started_at: float
    births: list[int] | None = None  # unless no job has moved
    batched: list[str] | None = None  # the ids of a batch's jobs
    result: Result | None = None  # set from the start if the engine is not to run
    counts: list[StepCount] = []
    readable: bool = True
    sending: bool = False  # The engine is done, so it is too late to cancel.

    def attempt(self, now: float, outcome: Outcome, fate: Fate, failure: Failure | None = None) -> Attempt:
        job, result = self.job, self.result
        return Attempt(
            job.id,
            job.flow,
            job.attempt,
            outcome,
            job.queued_at,
            self.started_at,
            now,
            result.steps if result else self.counts,
            [stored.seq for stored in self.run.jobs],
            self.run.lane,
            fate,
            Raw(json.dumps(result.details)) if result and result.details else NULL,
            failure,
            0.0,
            self.batched,
            self.births,
        )

    def cancellation(self, now: float, seqs: set[int]) -> Attempt:
        """It names only these jobs of a batch, since it is not the end of the others."""
        attempt = self.attempt(now, Outcome.CANCELLED, Fate.AGAIN)
        if self.batched and self.births:
            places = [place for place, job in enumerate(self.run.jobs) if job.seq in seqs]
            attempt.batched = [self.batched[place] for place in places]
            attempt.births = [self.births[place] for place in places]
        return attempt


def unpack(run: Run, flow: LoadedFlow, now: float) -> Execution:
    try:
        sent = read_envelope(run.jobs[0].body)
        execution = Execution(run, flow, _job(run, flow, sent), now, [sent.birth] if sent.birth else None)
        if run.batch:
            _gather(execution)
    except ValueError as error:
        execution = Execution(run, flow, _job(run, flow, Envelope(envelope_of(run.jobs[0]).id, 0, NULL)), now)
        execution.readable = False
        execution.result = Result(Failure(FailureKind.PERMANENT, f"{UNREADABLE}: {error}", UNREADABLE), [])
    if (run.crashes or run.interruptions) and (failure := exhausted(run.crashes, run.interruptions)):
        execution.result = Result(failure, [])
    return execution


def _job(run: Run, flow: LoadedFlow, sent: Envelope) -> JobInfo:
    return JobInfo(
        sent.id,
        run.attempt or sent.attempt,
        flow.spec.queue,
        run.flow,
        sent.key,
        sent.queued_at,
        sent.scheduled_at,
        json.loads(bytes(sent.message)),
        sent.headers,
        None if sent.params == NULL else json.loads(bytes(sent.params)),
        0 if sent.migrated else sent.birth or run.jobs[0].seq,
    )


def _gather(execution: Execution) -> None:
    """Makes it one run over all its jobs' messages."""
    job, jobs = execution.job, execution.run.jobs
    envelopes = [read_envelope(stored.body) for stored in jobs]
    execution.batched = [envelope.id for envelope in envelopes]
    execution.births = [each.birth or stored.seq for each, stored in zip(envelopes, jobs, strict=True)]
    job.id = batch_id(execution.batched)
    job.input = [json.loads(bytes(envelope.message)) for envelope in envelopes]
    if any(envelope.key != job.key for envelope in envelopes):
        job.key = None
