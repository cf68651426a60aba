"""A flow, ready to run."""

from time import monotonic

from headrace.engine.contract import Deliver, Host, Result
from headrace.engine.deadlines import Deadlines
from headrace.engine.graph import Graph
from headrace.engine.notify import Notifier
from headrace.engine.pump import Pump, pump_now, timed_out
from headrace.engine.run import FlowRun, RunFailed
from headrace.engine.run_details import Sample
from headrace.spec.flow import FlowSpec
from headrace.spec.runs import Failure, FailureKind, RunRecord, StepCount
from headrace.steps.core.base import TURN
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.job import JobInfo

_SLOW_FOR = 1.0  # seconds for which a plan is not `immediate` after a slow run


class Plan:
    """Compiled once per spec, and shared by all its runs."""

    def __init__(self, name: str, spec: FlowSpec) -> None:
        self.name = name
        self.spec = spec
        attached = {step for each in spec.notify if each.email for step in each.email.attach}
        steps = {step.name: step for step in spec.steps}
        self._graph = Graph(steps, spec.wiring, attached, parallel=spec.input_order == "Parallel")
        self._names = list(steps)
        self._params = spec.parameters
        self._error_limit = spec.on_error.limit
        self._deadlines = Deadlines(spec.timeout)
        self._notifier = Notifier(spec)
        self._single_pass = all(node.single_pass for node in self._graph.nodes)
        self._slow_until = 0.0

    @property
    def immediate(self) -> bool:
        """Whether a run may skip the event loop: no step waits, holds or multiplies messages, or was slow."""
        return self._single_pass and (not self._slow_until or monotonic() > self._slow_until)

    def new_counts(self) -> list[StepCount]:
        return list(map(StepCount, self._names))

    def run_now(self, job: JobInfo, host: Host) -> Result:
        """The same as `run`, several times quicker, for a plan that is `immediate`."""
        run = FlowRun(self._graph, job, host, self.new_counts(), self._params, self._error_limit)
        began = monotonic()
        try:
            if job.params:
                self._override_params(run)
            for edge in self._graph.starts:
                pump_now(run, edge.target, Chunk([job.input]))
        except RunFailed as failed:
            return run.failed(failed.failure)
        finally:
            if (took := monotonic() - began) > TURN:
                self._slow_until = began + took + _SLOW_FOR
        if took > TURN and took > self.spec.timeout.total_seconds():
            return run.failed(timed_out(run, self._graph.nodes[-1], self.spec.timeout))
        return run.succeeded()

    async def run(
        self,
        job: JobInfo,
        host: Host,
        *,
        counts: list[StepCount] | None = None,
        sample: Sample | None = None,
        dry_run: bool = False,
    ) -> Result:
        """One attempt, within the flow's timeout. It raises nothing but CancelledError.

        `counts`, from `new_counts`, are updated as it goes. With `sample`, the details keep the first of the
        messages that each step emitted.
        """
        run = FlowRun(self._graph, job, host, counts or self.new_counts(), self._params, self._error_limit)
        run.sample, run.dry_run = sample, dry_run
        try:
            if job.params:
                self._override_params(run)
        except RunFailed as failed:
            return run.failed(failed.failure)
        return await Pump(run).run(job.input, self._deadlines)

    async def notify(
        self, phase: str, record: RunRecord, result: Result, job: JobInfo, host: Host, deliver: Deliver
    ) -> None:
        """Sends the notifications of that phase. It never raises."""
        await self._notifier.notify(phase, record, result, job, host, deliver)

    async def close(self) -> None:
        for graph in [self._graph, *self._notifier.graphs.values()]:
            for node in graph.nodes:
                await node.step.close()

    def _override_params(self, run: FlowRun) -> None:
        try:
            run.scope["params"] = self.spec.resolve_params(run.job.params)
        except ValueError as error:
            summary = "the job's parameters do not fit the flow"
            raise RunFailed(Failure(FailureKind.PERMANENT, run.clean(str(error)), summary)) from None
