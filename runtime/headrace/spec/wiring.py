"""Which step takes its messages from where."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from headrace.spec.problems import Path, refusal
from headrace.spec.steps import Step

JOB = "job"


class Source(NamedTuple):
    step: str  # or JOB
    port: str = ""  # or "else" or "errors"


def wire(steps: Sequence[Step]) -> dict[str, list[Source]]:
    """Each step's sources, with the defaults applied. Raises ValidationError if they make no sense."""
    by_name: dict[str, Step] = {}
    for index, step in enumerate(steps):
        if by_name.setdefault(step.name, step) is not step:
            raise refusal(("steps", index, "name"), f"two steps are named {step.name!r}; rename one")

    wiring, above = {}, JOB
    for index, step in enumerate(steps):
        place = ("steps", index, "from")
        names = step.sources or [JOB if step.settings.role == "input" else above]
        if len(set(names)) < len(names) and not step.join:
            raise refusal(place, "names a source twice; remove one")
        wiring[step.name] = [_source(step, name, by_name, place) for name in names]
        above = step.name

    try:
        TopologicalSorter({name: [source.step for source in wiring[name]] for name in wiring}).prepare()
    except CycleError as error:
        loop = error.args[1]
        first = min(index for index, step in enumerate(steps) if step.name in loop)  # It reads from below.
        text = f"the steps form a loop, {' -> '.join(loop)}; change a `from`"
        raise refusal(("steps", first, "from"), text) from None
    return wiring


def _source(reader: Step, name: str, steps: dict[str, Step], place: Path) -> Source:
    source = Source(*name.split("."))
    if name == JOB:
        return source
    if source.step not in steps:
        known = ", ".join([JOB, *(other for other in steps if other != reader.name)])
        raise refusal(place, f"{name!r} does not exist; choose one of {known}")
    if source.port == "else" and not steps[source.step].filter:
        raise refusal(place, f"only a filter has an `else`, and {source.step!r} is not one")
    return source
