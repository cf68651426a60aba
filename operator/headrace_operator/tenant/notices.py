"""Makes Kubernetes Events of the notifications that workers raise. Workers hold no Kubernetes token."""

from collections.abc import Mapping

from headrace.broker.store import Store
from headrace.spec.status import FlowPhase
from headrace_operator.kube.events import Events
from headrace_operator.kube.resources import SeenFlow

_MARK = "notices"


async def relay(store: Store, flows: Mapping[str, SeenFlow], events: Events) -> None:
    if not any(each.event for flow in flows.values() if flow.spec for each in flow.spec.notify):
        return
    raised = await store.notices.after(await store.marks.get(_MARK) or 0)
    for notice in (each.notice for each in raised):
        if notice.channel == "event" and notice.flow in flows:
            text = (
                notice.text
                if notice.count == 1
                else f"{notice.text} ({notice.count} times since the last Event)"
            )
            events.add(flows[notice.flow], notice.phase, text, warning=notice.phase != FlowPhase.COMPLETED)
    if raised:
        await store.marks.put(_MARK, value=raised[-1].seq)
