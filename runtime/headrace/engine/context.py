"""One step in one run: the `Context` that the step is given, and its counts."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from headrace.engine.graph import Edge, Node
from headrace.engine.redaction import MAX_FOUND, credentials_in
from headrace.engine.run import FlowRun
from headrace.engine.spool import Spool
from headrace.engine.time_fields import time_fields
from headrace.language.json import dumps, loads
from headrace.spec.policies import Retry
from headrace.steps.core.chunk import Chunk, Origin, Origins, merge
from headrace.steps.core.connection import Connection
from headrace.steps.core.context import Attachment, FieldPath, Publish, Scope
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.core.job import JobInfo

T = TypeVar("T")
Deliveries = list[tuple[Edge, Chunk]]

_PUBLISH_OVERHEAD = 200  # bytes in memory, beside the message


class StepRun:
    pause_at = math.inf
    postponed = 0
    _local: Any = None
    _else_chunks: list[Chunk] | None = None
    rejected: list[Chunk] | None = None

    def __init__(self, run: FlowRun, node: Node) -> None:
        self.run = run
        self.node = node
        self.scope: Scope = run.scope
        self.count = run.counts[node.index]

    def emit(self, chunk: Chunk) -> Deliveries:
        """Counts what the step emitted. Returns the chunks to send on, with those for `else` and `errors`."""
        node, messages = self.node, chunk.messages
        self.count.emitted += len(messages)
        if self.run.sample:
            for message in messages[: self.run.details.room(node.name, "messages")]:
                self._add_detail("messages", message)
        deliveries = [(edge, chunk) for edge in node.outputs] if node.outputs and messages else []
        if self._else_chunks:
            deliveries += [(edge, others) for others in merge(self._else_chunks) for edge in node.else_edges]
            self._else_chunks = None
        if self.rejected:
            deliveries += [(edge, errors) for errors in merge(self.rejected) for edge in node.errors]
            self.rejected = None
        return deliveries

    def _add_detail(self, heading: str, entry: Any) -> None:
        self.run.details.add(self.node.name, heading, entry, self.run.secrets)

    # The rest is what `headrace.steps.core.context.Context` describes.

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def job(self) -> JobInfo:
        return self.run.job

    @property
    def job_id(self) -> str:
        job = self.run.job
        return (f"{job.id}@{job.birth:x}" if job.birth else job.id) + self.run.id_suffix

    @property
    def deadline(self) -> float:
        return self.run.deadline

    @property
    def repeatable(self) -> bool:
        return self.node.repeatable and not self.run.id_suffix

    def scope_at(self, origin: Origin | None) -> Scope:
        scope = self.scope
        return scope if origin is None else {"params": scope["params"], "job": scope["job"], "origin": origin}

    def local(self, make: Callable[[], T]) -> T:
        if self._local is None:
            self._local = make()
        kept: T = self._local
        return kept

    def reject(self, message: Any, error: Exception, origin: Origin | None = None) -> None:
        run, text = self.run, self.run.clean(str(error), message)
        status = error.status if isinstance(error, BadMessage) else None
        self.count.errors += 1
        report = {"message": message, "error": text, "status": status}
        self._add_detail("badMessages", report | (origin or {}))
        if self.node.errors:
            self.rejected = self.rejected or []
            origins = Origins(origin["file"], [origin["line"]]) if origin else None
            self.rejected.append(Chunk([report | {"step": self.name}], origins))
            return
        run.bad_messages += 1
        if run.bad_messages >= run.error_limit:
            which = "a bad message" if run.error_limit == 1 else f"bad message number {run.bad_messages}"
            place = f" at {origin['file']}, line {origin['line']}" if origin else ""
            remedy = f"to go on past it, take `{self.name}.errors` in a step or change `onError`"
            raise StepError(f"{which}{place}: {text} ({remedy})", summary=f"{which}; the journal has it")

    def send_to_else(self, chunk: Callable[[], Chunk]) -> None:
        if self.node.else_edges:
            self._else_chunks = self._else_chunks or []
            self._else_chunks.append(chunk())

    def log(self, text: str) -> None:
        """Into the record only: a line may quote a message, and more people may read the pod's log."""
        self._add_detail("logs", text)

    def tally(self, name: str, count: int) -> None:
        self.run.details.tally(self.name, name, count)

    def declare_times(self, paths: Iterable[FieldPath]) -> None:
        self.run.times = self.run.times or {}
        self.run.times.setdefault(self.name, set()).update(paths)

    def time_fields(self) -> set[str]:
        return time_fields(self.run.graph, self.name, self.run.times) if self.run.times else set()

    def publish(self, job: Publish) -> None:
        run = self.run
        if run.outbox is None:
            run.outbox = Spool()
        run.outbox.add(job, len(job.message) + _PUBLISH_OVERHEAD)
        if run.sample and run.details.room(self.name, "shown"):
            self.show(_describe(job))

    @property
    def dry_run(self) -> bool:
        return self.run.dry_run

    def show(self, action: Any) -> None:
        self._add_detail("shown", action)

    def connection(self) -> Connection | None:
        name = self.node.step.spec.connection
        if name is None:
            return None
        try:
            values = self.run.host.secret(name)
        except KeyError:
            raise StepError.plain(f"the Secret {name!r} is missing; create it beside the Flow") from None
        connection = self.run.graph.connection(name, values)
        self.run.concealed |= connection.secrets
        return connection

    def conceal(self, secret: str) -> None:
        self.run.concealed |= {secret}

    def conceal_credentials(self, value: Any) -> None:
        if len(self.run.concealed) < MAX_FOUND and (found := credentials_in(value)):
            self.run.concealed |= found

    async def retry(self, call: Callable[[], Awaitable[T]]) -> T:
        written: Retry | None = self.node.step.spec.retry
        failures = 0
        while True:
            try:
                return await call()
            except Transient as error:
                failures += 1
                policy = written or Retry()
                delay = max(policy.delay(failures), error.retry_after)
                if error.maybe_done and not written:
                    raise error.adding("it may have been acted on; write `retry` to repeat it") from None
                if failures > policy.attempts:
                    raise error.adding(
                        f"gave up after attempt {failures}; see `retry` and `restart`"
                    ) from None
                if monotonic() + delay >= self.run.deadline:
                    raise error.adding(f"waiting {delay:g}s to try again would pass `timeout`") from None
            await asyncio.sleep(delay)

    async def throttle(self, name: str, interval: float) -> None:
        await self.run.host.throttle(name, interval)

    @property
    def roots(self) -> Sequence[Path] | None:
        return self.run.host.roots

    async def load_state(self) -> Any:
        return await self.run.host.load_state(self.run.job.flow, self.name)

    def save_state(self, state: Any) -> None:
        self.run.state = {**(self.run.state or {}), self.name: loads(dumps(state))}

    def on_success(self, commit: Callable[[], Awaitable[None]]) -> None:
        self.run.commits = self.run.commits or []
        self.run.commits.append((self.node, commit))

    @property
    def cleanup(self) -> AsyncExitStack:
        if self.run.cleanup is None:
            self.run.cleanup = AsyncExitStack()
        return self.run.cleanup

    @property
    def attached(self) -> bool:
        return self.node.attached

    def attach(self, file: Attachment) -> None:
        self.run.files = self.run.files or {}
        self.run.files.setdefault(self.name, []).append(file)

    @property
    def attachments(self) -> Sequence[Attachment]:
        return self.run.attachments


def _describe(job: Publish) -> dict[str, Any]:
    given = {"queue": job.queue, "flow": job.flow, "delaySeconds": job.delay, "key": job.key, "id": job.id}
    return {name: value for name, value in given.items() if value} | {"message": loads(job.message)}
