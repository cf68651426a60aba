"""A run in this pod: its stored jobs unpacked for the engine, and what is said of it afterwards."""

import time

from msgspec import Raw, Struct

from headrace.broker.cluster.rpc import Run
from headrace.broker.formats import NULL, Attempt, Envelope, Fate, Running, envelope_of, read_envelope
from headrace.broker.layout import digest
from headrace.engine import JobInfo, Result
from headrace.language import json
from headrace.spec.runs import Failure, FailureKind, Outcome, StepCount
from headrace.worker.flows import Loaded
from headrace.worker.retry import MOST_DEATHS, lost


class Work(Struct):
    run: Run
    flow: Loaded
    job: JobInfo
    started_at: float
    batched: list[str] | None = None  # the ids of a batch's jobs
    result: Result | None = None  # set from the start if the engine is not to run
    counts: list[StepCount] = []
    readable: bool = True
    sending: bool = False  # The engine is done, so it is too late to cancel.

    def attempt(self, outcome: Outcome, fate: Fate, failure: Failure | None = None) -> Attempt:
        job, result = self.job, self.result
        return Attempt(
            job.id,
            job.flow,
            job.attempt,
            outcome,
            job.queued_at,
            self.started_at,
            time.time(),
            result.steps if result else self.counts,
            [stored.seq for stored in self.run.jobs],
            fate,
            Raw(json.dumps(result.details)) if result and result.details else NULL,
            failure,
            batched=self.batched,
        )

    def running(self) -> Running:
        job, seqs = self.job, [stored.seq for stored in self.run.jobs]
        return Running(job.id, job.flow, job.attempt, self.run.deaths, job.queued_at, self.started_at, seqs)


def unpack(run: Run, flow: Loaded) -> Work:
    try:
        work = Work(run, flow, _job(run, flow, read_envelope(run.jobs[0].body)), time.time())
        if run.batch:
            _gather(work)
    except ValueError as error:
        summary = "the job is not stored in a format that this worker reads"
        work = Work(run, flow, _job(run, flow, Envelope(envelope_of(run.jobs[0]).id, 0, NULL)), time.time())
        work.readable = False
        work.result = Result(Failure(FailureKind.PERMANENT, f"{summary}: {error}", summary), [])
    if run.deaths >= MOST_DEATHS:
        reason = f"its worker died under it {MOST_DEATHS} times; it may need more memory than the pod has"
        work.result = Result(lost(reason), [])
    return work


def _job(run: Run, flow: Loaded, sent: Envelope) -> JobInfo:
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
    )


def _gather(work: Work) -> None:
    """Makes the work one run over all its jobs' messages."""
    job, envelopes = work.job, [read_envelope(stored.body) for stored in work.run.jobs]
    work.batched = [envelope.id for envelope in envelopes]
    job.id = f"batch-{digest(' '.join(work.batched))}"
    job.input = [json.loads(bytes(envelope.message)) for envelope in envelopes]
    if any(envelope.key != job.key for envelope in envelopes):
        job.key = None
