"""Runs a flow in the test's own process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace.engine import Plan, Publish, Result
from headrace.engine.direct import DirectHost, direct_job
from headrace.engine.trial import run_trial
from headrace.spec import FlowSpec
from headrace.spec.documents import read_documents
from headrace.spec.runs import Failure, RunRecord

Flow = list[dict[str, Any]] | dict[str, Any] | str


@dataclass
class Ran:
    record: RunRecord
    result: Result

    @property
    def failure(self) -> Failure | None:
        return self.result.failure

    @property
    def published(self) -> list[Publish]:
        return list(self.result.outbox or ())

    def step(self, name: str) -> dict[str, Any]:
        step = next(step for step in self.record.steps if step["name"] == name)
        return {"badMessages": [], "logs": [], "shown": []} | step

    def messages(self, name: str) -> list[Any]:
        """What the step emitted, as it reads after a trip through JSON."""
        return self.step(name)["messages"]


def plan_of(flow: Flow) -> Plan:
    """From a list of steps or a spec, which need not name a queue, or from either as YAML."""
    spec = read_documents(flow, "flow.yaml")[0].value if isinstance(flow, str) else flow
    spec = {"steps": spec} if isinstance(spec, list) else spec.get("spec", spec)
    return Plan("flow", FlowSpec.model_validate({"queue": "queue"} | spec))


async def run_flow(
    flow: Flow,
    input: Any = None,
    *,
    params: dict[str, Any] | None = None,
    secrets: Mapping[str, Mapping[str, str]] | None = None,
    state: dict[str, Any] | None = None,
    roots: Sequence[Path] | None = None,
    dry_run: bool = False,
    sample: int = 10_000,
) -> Ran:
    """`state` is updated, as a worker would, if the run completes."""
    plan, state = plan_of(flow), {} if state is None else state
    host = DirectHost(secrets or {}, state, roots)
    try:
        ran = Ran(
            *await run_trial(plan, direct_job(plan, input, params), host, sample=sample, dry_run=dry_run)
        )
    finally:
        await plan.close()
    state.update(ran.result.state or {})
    return ran
