"""Tries a flow, as `headrace test` and the console do."""

import time

from headrace.engine.contract import Host, Result
from headrace.engine.plan import Plan
from headrace.engine.run_details import Sample
from headrace.spec.runs import Outcome, RunRecord, describe_steps, moment
from headrace.steps.core.job import JobInfo

_SENT_BYTES = 6 << 20  # the limit of a sample that is sent through NATS or to a browser
_LOCAL_BYTES = 128 << 20


async def try_flow(plan: Plan, job: JobInfo, host: Host, *, sample: int, dry_run: bool) -> RunRecord:
    """Runs the job and shows what each step emitted. Nothing is published, and no state is saved."""
    record, _ = await run_trial(plan, job, host, sample=sample, dry_run=dry_run, max_bytes=_SENT_BYTES)
    return record


async def run_trial(
    plan: Plan, job: JobInfo, host: Host, *, sample: int, dry_run: bool, max_bytes: int = _LOCAL_BYTES
) -> tuple[RunRecord, Result]:
    """`try_flow`, for a caller that keeps the state itself."""
    started = time.time()
    share = Sample(sample, max_bytes // len(plan.spec.steps))
    result = await plan.run(job, host, sample=share, dry_run=dry_run)
    record = RunRecord(
        job=job.id,
        flow=job.flow,
        queue=job.queue,
        attempt=job.attempt,
        outcome=Outcome.FAILED if result.failure else Outcome.COMPLETED,
        queued_at=moment(job.queued_at),
        started_at=moment(started),
        finished_at=moment(time.time()),
        error=result.failure.text if result.failure else None,
        steps=[
            step | {"messages": step.get("messages", [])}
            for step in describe_steps(result.steps, result.details)
        ],
    )
    return record, result
