"""Tells people and systems how a run ended."""

import logging
from contextlib import suppress
from datetime import timedelta
from typing import Any

from headrace.engine.contract import Deliver, Host, Notice, Result
from headrace.engine.deadlines import Deadlines
from headrace.engine.graph import Graph
from headrace.engine.pump import Pump
from headrace.engine.run import FlowRun
from headrace.language.json import dumps, loads
from headrace.spec.flow import FlowSpec
from headrace.spec.notifications import Notification
from headrace.spec.runs import RunRecord, StepCount
from headrace.spec.wiring import JOB, Source
from headrace.steps.core.job import JobInfo

_log = logging.getLogger(__name__)

_TIMEOUT = timedelta(minutes=1)
_RATIONED = ("email", "event")
_MAIL = {"subject": "Flow {{message.flow}}: {{message.phase}}", "body": "{{message.report}}"}


class Notifier:
    def __init__(self, spec: FlowSpec) -> None:
        self._spec = spec
        # A notification other than an Event is a flow of one step.
        self.graphs = {
            index: _graph(f"notify[{index}]", each)
            for index, each in enumerate(spec.notify)
            if not each.event
        }

    async def notify(
        self, phase: str, record: RunRecord, result: Result, job: JobInfo, host: Host, deliver: Deliver
    ) -> None:
        admitted: dict[str, int] = {}  # Asked once, or a second mail would count as a repeat of the first.
        for index, notification in enumerate(self._spec.notify):
            if phase not in notification.when:
                continue
            channel = notification.kind
            try:
                if channel not in admitted:
                    rationed = phase != "Completed" and channel in _RATIONED
                    admitted[channel] = await host.admit_notice(job.flow, phase, channel) if rationed else 1
                if not (count := admitted[channel]):
                    continue
                headline = _headline(job, record, result, count)
                notice = Notice(job.flow, job.id, phase, channel, headline, count, None)
                if index in self.graphs:
                    sent = await self._send(index, _message(notice, record, result), result, job, host)
                    if sent.failure:
                        notice.error = sent.failure.text
                        _log.warning("a notification failed: %s", sent.failure.summary, extra={"job": job.id})
                    elif sent.outbox:
                        notice.error = await deliver(sent.outbox, f"{phase}.{job.attempt}.{index}")
                await host.record_notice(notice)
            except Exception:
                _log.exception("a notification could not be recorded", extra={"job": job.id})

    async def _send(
        self, index: int, message: dict[str, Any], about: Result, job: JobInfo, host: Host
    ) -> Result:
        graph, mail = self.graphs[index], self._spec.notify[index].email
        run = FlowRun(
            graph, job, host, [StepCount(graph.nodes[0].name)], self._spec.parameters, error_limit=1
        )
        with suppress(ValueError):  # Invalid overrides may be the failure that is being reported.
            run.scope["params"] = self._spec.resolve_params(job.params)
        run.id_suffix = f"/{job.attempt}/{message['phase']}"
        if mail and about.files:
            run.attachments = [file for step in mail.attach for file in about.files.get(step, ())]
        return await Pump(run).run(message, Deadlines(_TIMEOUT))


def _graph(name: str, notification: Notification) -> Graph:
    if mail := notification.email:
        defaults = {field: text for field, text in _MAIL.items() if getattr(mail, field) is None}
        notification = Notification(email=mail.model_copy(update=defaults))
    return Graph({name: notification}, {name: [Source(JOB)]})


def _headline(job: JobInfo, record: RunRecord, result: Result, count: int) -> str:
    # When the steps have succeeded, the run can still fail at publishing. That error quotes no message.
    cause = result.failure.summary if result.failure else record.error
    ending = f"failed on attempt {job.attempt}: {cause}" if cause else "completed"
    others = f" ({count} failures since the last notification)" if count > 1 else ""
    return f"Job {job.id} {ending}{others}"


def _message(notice: Notice, record: RunRecord, result: Result) -> dict[str, Any]:
    counts = {
        step.name: {"in": step.taken, "out": step.emitted, "errors": step.errors} for step in result.steps
    }
    report = [
        f"Flow {notice.flow} on queue {record.queue}: {notice.phase}",
        notice.text,
        *(["", record.error] if record.error else []),
        "",
        *(f"{name}: {n['in']} in, {n['out']} out, {n['errors']} errors" for name, n in counts.items()),
        "",
        f"More: headrace journal --job {notice.job}",
    ]
    more = {"phase": notice.phase, "count": notice.count, "counts": counts, "report": "\n".join(report)}
    return {**loads(dumps(record)), **more}
