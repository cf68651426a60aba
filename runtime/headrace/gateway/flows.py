"""A flow's progress, state, test runs and notifications."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from pydantic import ValidationError

from headrace.broker.errors import NotFound
from headrace.broker.formats import FlowEntry
from headrace.broker.queue.stats import FlowStats
from headrace.gateway.fields import Limit, Shape
from headrace.gateway.messages import checked
from headrace.gateway.problems import Problem, TooLarge, as_bad_argument
from headrace.gateway.routing import JSON, Call, Done, Routes, Who
from headrace.language.json import dumps, loads
from headrace.spec import FlowSpec, explain
from headrace.spec.parameters import override
from headrace.spec.runs import RunRecord, describe_steps, moment

MAX_PARAMS = 64 << 10
TRIAL_MARGIN = 10  # seconds for a pod to report on a run that timed out

route = Routes()


class Run(Shape):
    """`input` is the job's message. `params` overrides the flow's parameters, each keeping its type."""

    input: Any = None
    params: dict[str, Any] | None = None


class Trial(Run):
    """`sample` is how many messages to keep of each step. With `dryRun`, outputs are shown and not sent."""

    sample: Annotated[int, Meta(ge=0, le=10_000)] = 100
    dry_run: bool = False


class Progress(Shape):
    """The steps of a flow's newest run, and that run's job."""

    running: bool
    job: str | None
    steps: list[dict[str, Any]]


class State(Shape):
    """What a flow remembers, by step."""

    state: dict[str, Any]


class Notification(Shape):
    at: datetime
    flow: str
    job: str
    phase: str
    channel: str
    text: str
    count: int
    error: str | None


class Notifications(Shape):
    notifications: list[Notification]


class NotificationsQuery(Shape):
    flow: Annotated[str, Meta(pattern=r"^[a-z0-9-]{1,63}$")] | None = None
    limit: Limit = 100


@route("GET", "/flows/{flow}/progress", Who.READERS)
async def progress(call: Call) -> Progress:
    """Show the steps of a flow's newest run, live."""
    flow, stats = call.store.catalog.flow(call["flow"]), FlowStats()
    if flow.queue in call.store.catalog.queues:
        _, flows = await call.store.queue_stats(flow.queue)
        stats = flows.get(flow.name, stats)
    run = stats.running or stats.last
    return Progress(
        running=bool(stats.running), job=run.job if run else None, steps=describe_steps(stats.steps)
    )


@route("POST", "/flows/{flow}/trials", Who.MANAGERS)
async def trial(call: Call, body: Trial) -> RunRecord:
    """Run a flow in one of its pods, past the queue.

    Its publishes are shown and not sent, and its state does not move. The answer comes when the run ends.
    """
    flow = call.store.catalog.flow(call["flow"])
    params_of(flow, body.params)
    checked(dumps(body.input))
    timeout = _spec_of(flow).timeout.total_seconds() + TRIAL_MARGIN
    record = await call.store.test_run(flow.name, body.input, body.params, body.sample, body.dry_run, timeout)
    return msgspec.convert(loads(record), RunRecord)


@route("GET", "/flows/{flow}/state", Who.READERS)
async def get_state(call: Call) -> State:
    """Show what a flow's steps remember."""
    values = {step: await call.store.state.get(call["flow"], step) for step in _stateful_steps(call)}
    return State(state={step: value for step, value in values.items() if value is not None})


@route("PUT", "/flows/{flow}/state/{step}", Who.MANAGERS, raw=(JSON,))
async def set_state(call: Call) -> Done:
    """Replace what a step remembers."""
    return await _put_state(call, checked(await call.read()))


@route("DELETE", "/flows/{flow}/state/{step}", Who.MANAGERS)
async def reset_state(call: Call) -> Done:
    """Forget what a step remembers, so that it reads everything again."""
    return await _put_state(call, None)


@route("GET", "/notifications", Who.READERS)
async def notifications(call: Call, query: NotificationsQuery) -> Notifications:
    """List the notifications that flows have raised, newest first."""
    return Notifications(
        notifications=[
            msgspec.convert(msgspec.structs.asdict(notice) | {"at": moment(notice.at)}, Notification)
            for notice in await call.store.notices.newest(query.limit, query.flow)
        ]
    )


def params_of(flow: FlowEntry, overrides: dict[str, Any] | None) -> dict[str, Any]:
    """A run's parameters. Wrong overrides are refused here, while the sender can still mend them."""
    if len(dumps(overrides)) > MAX_PARAMS:
        raise TooLarge(f"params are larger than {MAX_PARAMS >> 10} KiB; send data as the input")
    with as_bad_argument():
        return override(flow.spec.get("parameters", {}), overrides or {})


async def _put_state(call: Call, value: Any) -> Done:
    flow, step, steps = call["flow"], call["step"], _stateful_steps(call)
    if step not in steps:
        known = f"choose one of {', '.join(steps)}" if steps else "none has `cursor` or `onlyNew`"
        raise NotFound(f"flow {flow!r} has no step {step!r} that keeps state; {known}")
    if await call.store.is_running(flow):
        raise Problem(409, "Running", f"a run of {flow!r} is under way and would undo this; let it end first")
    await call.store.state.put(flow, step, value=value)
    return Done()


def _stateful_steps(call: Call) -> list[str]:
    spec = _spec_of(call.store.catalog.flow(call["flow"]))
    return [step.name for step in spec.steps if step.settings.stateful]


def _spec_of(flow: FlowEntry) -> FlowSpec:
    try:
        return FlowSpec.model_validate(flow.spec)
    except ValidationError as error:
        raise Problem(409, "Stalled", f"flow {flow.name!r} is invalid: {explain(error, flow.spec)}") from None
