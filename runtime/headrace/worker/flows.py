"""The flows of a pod's queue, compiled, and whether this pod can run each."""

import asyncio
import logging
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from headrace.broker.catalog import Catalog
from headrace.broker.formats import FlowEntry, FlowOffer
from headrace.engine import Plan
from headrace.spec import FlowSpec, explain
from headrace.worker.host import Secrets

log = logging.getLogger(__name__)


@dataclass
class LoadedFlow:
    entry: FlowEntry
    spec: FlowSpec
    plan: Plan
    users: int = 0  # runs in progress

    @cached_property
    def offer(self) -> FlowOffer:
        consume = self.spec.trigger.consume
        if batch := consume and consume.batch:
            return FlowOffer(
                self.entry.generation, self.spec.stateful, batch.size, batch.wait.total_seconds()
            )
        return FlowOffer(self.entry.generation, self.spec.stateful)


class Flows:
    def __init__(self, catalog: Catalog, queue: str, secrets: Secrets) -> None:
        self.loaded: dict[str, LoadedFlow] = {}
        self.runnable: dict[str, LoadedFlow] = {}
        self.problems: dict[str, str] = {}
        self._catalog = catalog
        self._queue = queue
        self._secrets = secrets
        self._invalid: dict[str, tuple[FlowEntry, str]] = {}
        self._retired: list[LoadedFlow] = []

    def refresh(self) -> None:
        """Takes up edits, and Secrets that have appeared or gone."""
        before, self.loaded, self.runnable, self.problems = self.loaded, {}, {}, {}
        for entry in self._catalog.flows_on(self._queue):
            name = entry.name
            unchanged = name in before and before[name].entry == entry
            if not (flow := before.pop(name) if unchanged else self._load(entry)):
                self.problems[name] = self._invalid[name][1]
                continue
            self.loaded[name] = flow
            if missing := sorted(secret for secret in flow.spec.connections if secret not in self._secrets):
                self.problems[name] = f"the Secret {missing[0]!r} is missing; create it in this namespace"
            else:
                self.runnable[name] = flow
        self._retired += before.values()

    def _load(self, entry: FlowEntry) -> LoadedFlow | None:
        if entry.name in self._invalid and self._invalid[entry.name][0] == entry:
            return None
        problem = entry.problem
        if not problem:
            try:
                spec = FlowSpec.model_validate(entry.spec)
                flow = LoadedFlow(entry, spec, Plan(entry.name, spec))
            except ValidationError as error:
                problem = f"the queue's image does not understand it: {explain(error)}"
            except Exception as error:  # One flow must not take the others down.
                log.exception("cannot load the flow", extra={"flow": entry.name})
                problem = f"the worker cannot load it ({type(error).__name__}); see the pod's log"
            else:
                log.info("flow loaded", extra={"flow": entry.name, "generation": entry.generation})
                return flow
        self._invalid[entry.name] = entry, problem
        return None

    async def close_retired(self) -> None:
        """Closes the earlier versions that no run uses any more."""
        unused = [flow for flow in self._retired if not flow.users]
        self._retired = [flow for flow in self._retired if flow.users]
        await asyncio.gather(*(flow.plan.close() for flow in unused), return_exceptions=True)

    async def close(self) -> None:
        self._retired += self.loaded.values()
        await self.close_retired()
