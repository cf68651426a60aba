"""`headrace test FLOW`: a run in this pod, past the queue and its cap."""

import asyncio
import secrets
import time

from headrace.broker.cluster.rpc import TestRun
from headrace.broker.nats.connection import LARGEST_PAYLOAD
from headrace.engine import JobInfo, try_flow
from headrace.language import json
from headrace.spec.runs import Outcome, RunRecord, moment
from headrace.worker.flows import Flows
from headrace.worker.host import PodHost

AT_ONCE = 4


class TestRuns:
    def __init__(self, flows: Flows, host: PodHost, queue: str) -> None:
        self._flows = flows
        self._host = host
        self._queue = queue
        self._places = asyncio.Semaphore(AT_ONCE)

    async def run(self, test: TestRun) -> bytes:
        """The run's record, as JSON."""
        input, params = json.loads(test.input), json.loads(test.params)
        job = JobInfo(
            f"test-{secrets.token_hex(6)}",
            1,
            self._queue,
            test.flow,
            None,
            time.time(),
            None,
            input,
            None,
            params,
        )
        async with self._places:
            if not (flow := self._flows.runnable.get(test.flow)):
                return _refusal(job, self._flows.problems.get(test.flow, "the flow has just been removed"))
            flow.users += 1
            try:
                record = await try_flow(flow.plan, job, self._host, sample=test.sample, dry_run=test.dry_run)
            finally:
                flow.users -= 1
        if len(answer := json.dumps(record)) > LARGEST_PAYLOAD - 1024:
            return _refusal(
                job, f"the run {record.outcome.lower()}, but its messages pass 8 MiB; lower --sample"
            )
        return answer

    async def drain(self) -> None:
        for _ in range(AT_ONCE):
            await self._places.acquire()


def _refusal(job: JobInfo, reason: str) -> bytes:
    now = moment(time.time())
    return json.dumps(RunRecord(job.id, job.flow, job.queue, 1, Outcome.FAILED, now, now, now, reason, []))
