"""Warnings about manifests that are valid but probably not what was meant."""

import re
from collections.abc import Iterator, Sequence

from headrace.language.errors import suggestion
from headrace.spec.cron import restricts_both_days
from headrace.spec.flow import FlowSpec
from headrace.spec.problems import Problem
from headrace.spec.resources import Flow, Queue
from headrace.spec.runs import RunRecord
from headrace.spec.steps import Step

_BARE_NAME = re.compile(r"(message|params|job|origin)(\.\w+)+")
_INLINE_PASSWORD = re.compile(r"\w+://[^/:@]*:[^/@{]+@")
_REPORTED = re.compile(r"\{\{[{&]?\s*message\.(\w+)(?:\.([-\w]+))?(?:\.(\w+))?")
_REPORT_FIELDS = (*RunRecord.__struct_encode_fields__, "phase", "count", "counts", "report")
_TEMPLATE_FIELDS = ("key", "id", "text", "url", "body", "message", "subject")


def warnings_for(spec: FlowSpec) -> list[Problem]:
    """Paths start at the spec."""
    found = [
        Problem(("steps", index), text)
        for index, step in enumerate(spec.steps)
        for text in _of_step(step, spec)
    ]
    return [*_of_trigger(spec), *found, *_of_notifications(spec)]


def warnings_among(flow: Flow, flows: Sequence[Flow], queues: Sequence[Queue]) -> Iterator[Problem]:
    """The warnings that depend on the other resources of the flow's namespace."""
    spec = flow.spec
    queue = next((queue for queue in queues if queue.metadata.name == spec.queue), None)
    if queues and queue is None:
        yield Problem(("queue",), f"no Queue named {spec.queue!r} is in these files; the flow waits for one")
    consumers = sorted(
        other.metadata.name
        for other in flows
        if other.spec.queue == spec.queue and other.spec.active and other.spec.trigger.consume
    )
    if flow.metadata.name in consumers[1:]:
        yield Problem(("trigger", "consume"), f"{consumers[0]!r} consumes this queue; this flow is Standby")
    for index, step in enumerate(spec.steps):
        if queue and not queue.spec.pod.volume_mounts and _uses_local_file(step):
            yield Problem(
                ("steps", index), "in a pod, files must lie in `pod.volumes`, and the Queue has none"
            )


def _of_trigger(spec: FlowSpec) -> Iterator[Problem]:
    trigger = spec.trigger
    for name in sorted(trigger.model_fields_set):
        if getattr(trigger, name) is None:
            yield Problem(("trigger", name), "an empty value counts as left out; write {}")
    if trigger.cron and restricts_both_days(trigger.cron.schedule):
        text = "it fires when either the day of month or the day of week matches, not only when both do"
        yield Problem(("trigger", "cron", "schedule"), text)


def _of_notifications(spec: FlowSpec) -> Iterator[Problem]:
    """Finds mistyped tags. A test run sends no notifications, so it would not show them."""
    known = [_REPORT_FIELDS, [step.name for step in spec.steps], ("in", "out", "errors")]
    for index, notification in enumerate(spec.notify):
        for names in _REPORTED.findall(notification.settings.model_dump_json()):
            for name, choices in zip(names, known if names[0] == "counts" else known[:1], strict=False):
                if name and name not in choices:
                    text = f"a notification's message has no {name!r}{suggestion(name, choices)}"
                    yield Problem(("notify", index), text)


def _of_step(step: Step, spec: FlowSpec) -> Iterator[str]:
    yield from step.settings.warnings()
    read = any(source.step == step.name for sources in spec.wiring.values() for source in sources)
    acts = step.settings.role == "output" or step.python or step.sql or step.wait
    if not read and not acts and step is not spec.steps[-1]:
        yield "no step takes its messages; name it in a `from`"
    if step.wait and step.wait.duration >= spec.timeout:
        yield "it waits for longer than the flow's `timeout`; raise that, or publish with a `delay`"
    if _feeds_itself(step, spec):
        yield "it publishes to the queue that this flow consumes, with no filter or delay: an endless loop"
    for name in _TEMPLATE_FIELDS:
        text = getattr(step.settings, name, None)
        if not isinstance(text, str) or step.dedupe:
            continue
        if _BARE_NAME.fullmatch(text):
            yield f'`{name}` is this very text; for the value, write "{{{{{text}}}}}"'
        if name == "url" and _INLINE_PASSWORD.match(text):
            yield "`url` holds a password, which all who may read the Flow can see; use a `connection`"


def _feeds_itself(step: Step, spec: FlowSpec) -> bool:
    publish = step.publish
    if not (publish and spec.trigger.consume and publish.queue == spec.queue):
        return False
    decides = any(other.filter or other.python or other.split for other in spec.steps)
    return not (decides or publish.delay or publish.id or step.sources)


def _uses_local_file(step: Step) -> bool:
    file = step.read_file or step.write_file
    if file is None or file.connection or file.path is None:
        return False
    return "://" not in file.path and not file.path.startswith("{{")
