"""What the steps of one run share."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from headrace.engine.contract import Host, Result
from headrace.engine.graph import Graph, Node
from headrace.engine.redaction import credentials_in, redact
from headrace.engine.run_details import RunDetails, Sample, shorten
from headrace.engine.spool import Spool
from headrace.spec.runs import Failure, FailureKind, StepCount
from headrace.steps.core.context import Attachment, FieldPath, Publish
from headrace.steps.core.errors import BadMessage, Lost, StepError, Transient
from headrace.steps.core.job import JobInfo


class RunFailed(Exception):
    """Carries a step's failure up through the steps above it."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class LazyScope(dict[str, Any]):
    """Works out `job` and `origin` only for an expression that reads them."""

    __slots__ = ("job",)
    job: JobInfo

    def __missing__(self, name: str) -> Any:
        self["job"], self["origin"] = self.job.describe(), {"file": None, "line": None}
        if name not in self:
            raise KeyError(name)
        return self[name]


class FlowRun:
    # Most runs need none of these, and a default on the class costs a run nothing.
    sample: Sample | None = None
    dry_run = False
    deadline = math.inf  # on the monotonic clock
    bad_messages = 0
    id_suffix = ""  # added to the job's id when this run sends a notification
    concealed: frozenset[str] = frozenset()
    attachments: Sequence[Attachment] = ()
    commits: list[tuple[Node, Callable[[], Awaitable[None]]]] | None = None
    cleanup: AsyncExitStack | None = None
    outbox: Spool[Publish] | None = None
    state: dict[str, Any] | None = None
    files: dict[str, list[Attachment]] | None = None
    times: dict[str, set[FieldPath]] | None = None
    _details: RunDetails | None = None

    def __init__(
        self, graph: Graph, job: JobInfo, host: Host, counts: list[StepCount], params: Any, error_limit: float
    ) -> None:
        self.graph = graph
        self.job = job
        self.host = host
        self.counts = counts
        self.error_limit = error_limit
        self.scope = scope = LazyScope()
        scope["params"] = params
        scope.job = job

    @property
    def details(self) -> RunDetails:
        if self._details is None:
            self._details = RunDetails(self.sample)
        return self._details

    @property
    def secrets(self) -> frozenset[str]:
        return self.graph.secrets | self.concealed

    def clean(self, text: str, message: Any = None) -> str:
        """The text with no secret and none of the message's credentials, cut to a length for storing."""
        return shorten(redact(text, self.secrets | credentials_in(message)))

    def failure_at(self, node: Node, error: BaseException) -> RunFailed:
        """Marks the step as failed, and returns the run's failure for its error."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, RunFailed):
            return error
        self.counts[node.index].state = "Failed"
        outage = isinstance(error, Transient)
        known = isinstance(error, StepError | BadMessage) and str(error)
        text = known or f"{type(error).__name__}: {error}"
        summary = error.summary if isinstance(error, StepError) else None
        summary = summary or f"{'an outage' if outage else 'it failed'}; the journal has the cause"
        step = f"step {node.name!r}: "
        kind = FailureKind.TRANSIENT if outage else FailureKind.PERMANENT
        kind = FailureKind.LOST if isinstance(error, Lost) else kind
        return RunFailed(Failure(kind, step + self.clean(text), step + self.clean(summary)))

    def succeeded(self) -> Result:
        for count in self.counts:
            count.state = "Done"
        details = None if self._details is None else self._details.by_step
        return Result(None, self.counts, details, self.outbox, self.state, self.files)

    def failed(self, failure: Failure) -> Result:
        for count in self.counts:
            if count.state == "Running":
                count.state = "Done"
        return Result(failure, self.counts, self.details.by_step or None, files=self.files)
