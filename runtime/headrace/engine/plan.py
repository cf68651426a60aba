"""A flow, ready to run."""

from headrace.engine.contract import Host, Result
from headrace.engine.deadlines import Deadlines
from headrace.engine.graph import Graph
from headrace.engine.notify import Notifier
from headrace.engine.pump import Pump, pump_now
from headrace.engine.run import FlowRun, RunFailed
from headrace.engine.run_details import Sample
from headrace.spec.flow import FlowSpec
from headrace.spec.runs import Failure, FailureKind, RunRecord, StepCount
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Publish
from headrace.steps.core.job import JobInfo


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
        # No step waits, holds or multiplies messages, so a run is too short to need a timeout.
        self.immediate = all(node.single_pass for node in self._graph.nodes)

    def new_counts(self) -> list[StepCount]:
        return list(map(StepCount, self._names))

    def run_now(self, job: JobInfo, host: Host) -> Result:
        """The same as `run`, several times quicker, for a plan that is `immediate`."""
        run = FlowRun(self._graph, job, host, self.new_counts(), self._params, self._error_limit)
        try:
            if job.params:
                self._override_params(run)
            for edge in self._graph.starts:
                pump_now(run, edge.target, Chunk([job.input]))
        except RunFailed as failed:
            return run.failed(failed.failure)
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
        self, phase: str, record: RunRecord, result: Result, job: JobInfo, host: Host
    ) -> list[Publish]:
        """Sends the notifications of that phase, and returns the jobs that they publish. It never raises."""
        return await self._notifier.notify(phase, record, result, job, host)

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
