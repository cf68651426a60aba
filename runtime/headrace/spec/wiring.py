"""Which step takes its messages from where."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from headrace.spec.steps import Step

JOB = "job"


class Source(NamedTuple):
    step: str  # or JOB
    port: str = ""  # or "else" or "errors"


def wire(steps: Sequence[Step]) -> dict[str, list[Source]]:
    """Each step's sources, with the defaults applied. Raises ValueError if they make no sense."""
    by_name: dict[str, Step] = {}
    for step in steps:
        if by_name.setdefault(step.name, step) is not step:
            raise ValueError(f"two steps are named {step.name!r}; rename one")

    wiring, above = {}, JOB
    for step in steps:
        names = step.sources or [JOB if step.settings.role == "input" else above]
        if len(set(names)) < len(names) and not step.join:
            raise ValueError(f"step {step.name!r} names a source twice in `from`; remove one")
        wiring[step.name] = [_source(step, name, by_name) for name in names]
        above = step.name

    try:
        TopologicalSorter({name: [source.step for source in wiring[name]] for name in wiring}).prepare()
    except CycleError as error:
        raise ValueError(f"the steps form a loop, {' -> '.join(error.args[1])}; change a `from`") from None
    return wiring


def _source(reader: Step, name: str, steps: dict[str, Step]) -> Source:
    source = Source(*name.split("."))
    if name == JOB:
        return source
    reads = f"step {reader.name!r} reads from {name!r}"
    if source.step not in steps:
        known = ", ".join([JOB, *(other for other in steps if other != reader.name)])
        raise ValueError(f"{reads}, which does not exist; choose one of {known}")
    if source.port == "else" and not steps[source.step].filter:
        raise ValueError(f"{reads}, but only a filter has an `else`")
    return source
