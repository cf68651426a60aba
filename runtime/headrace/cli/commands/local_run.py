"""`headrace test -f`: a flow from a file, run in this process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import uvloop

from headrace.cli.commands.validate import read, report
from headrace.cli.output.printing import Failed, Invalid
from headrace.engine import Plan, Result
from headrace.engine.direct import DirectHost, direct_job
from headrace.engine.trial import run_trial
from headrace.language.json import dumps, loads
from headrace.spec.resources import Flow
from headrace.spec.runs import RunRecord

States = dict[str, dict[str, Any]]  # by flow, then step


def try_files(
    files: Sequence[str],
    name: str | None,
    message: Any,
    params: dict[str, str],
    sample: int,
    dry_run: bool,
    state_file: Path | None,
) -> RunRecord:
    manifests = read(files)
    report(manifests)
    flow = _choose(manifests.flows, name)
    try:
        flow.spec.resolve_params(params)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--param") from None

    plan = Plan(flow.metadata.name, flow.spec)
    states = _read_states(state_file) if state_file else {}
    host = DirectHost(manifests.secrets(flow.metadata.namespace), states.get(plan.name, {}))

    async def run() -> tuple[RunRecord, Result]:
        try:
            return await run_trial(
                plan, direct_job(plan, message, params), host, sample=sample, dry_run=dry_run
            )
        finally:
            await plan.close()

    record, result = uvloop.run(run())
    if state_file and result.state and not dry_run:
        _write_states(state_file, states | {plan.name: {**host.state, **result.state}})
    return record


def _choose(flows: list[Flow], name: str | None) -> Flow:
    by_name = {flow.metadata.name: flow for flow in flows}
    if not by_name:
        raise Invalid("there is no Flow in these files")
    if name is None and len(by_name) == 1:
        return flows[-1]
    if name not in by_name:
        cause = f"there is no Flow {name!r} in these files" if name else "these files hold several Flows"
        raise click.UsageError(f"{cause}; name one of {', '.join(by_name)}")
    return by_name[name]


def _read_states(file: Path) -> States:
    """Also makes sure, before anything is done, that there is a folder to write to."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        states = loads(file.read_bytes() or b"{}") if file.exists() else {}
    except (OSError, ValueError) as error:
        raise click.BadParameter(f"cannot use {file}: {error}", param_hint="--state") from None
    if not isinstance(states, dict) or not all(isinstance(steps, dict) for steps in states.values()):
        raise click.BadParameter(f"{file} is not a state file; name a new one", param_hint="--state")
    return states


def _write_states(file: Path, states: States) -> None:
    draft = file.with_name(f".{file.name}.new")
    try:
        draft.write_bytes(dumps(states))
        draft.replace(file)
    except OSError as error:
        raise Failed(f"the run completed, but its state could not be saved in {file}: {error}") from None
