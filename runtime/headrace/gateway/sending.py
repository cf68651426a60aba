"""The three ways to add jobs: publishing, starting a run, and a webhook."""

import hashlib
from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta

from headrace.broker.access.tokens import Role
from headrace.broker.errors import NoRoom, Refused
from headrace.broker.queue.intake import NewJob, Receipt
from headrace.broker.room import JOB_OVERHEAD
from headrace.gateway import metrics
from headrace.gateway.fields import Seconds, Shape, Template
from headrace.gateway.flows import Run, params_of
from headrace.gateway.messages import JobMaker
from headrace.gateway.problems import Problem
from headrace.gateway.routing import JSON, JSON_LINES, Call, Routes, Who, token_of
from headrace.gateway.webhooks import check_signature, visible_headers, webhook_of
from headrace.language.json import dumps
from headrace.language.template import TextTemplate

LINES_TYPES = (
    JSON_LINES,
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonlines",
    "application/x-jsonlines",
)

route = Routes()
_template = lru_cache(maxsize=1024)(TextTemplate)


class Placing(Shape):
    delay: Seconds | None = None
    key: Template | None = None
    id: Template | None = None

    def maker(self, scope: dict[str, Any]) -> JobMaker:
        return JobMaker(self.key, self.id, scope, float(self.delay or 0))


class Publishing(Placing):
    # Not `dryRun`, which the Kubernetes API server's proxy takes for its own and refuses.
    check_only: Annotated[bool, Meta(description="Check the messages, and store none.")] = False
    first_line: Annotated[int, Meta(ge=1, description="What errors call the first line.")] = 1


class Stored(Shape):
    """The request's jobs, in its order. All are stored, now or by an earlier request with their id."""

    stored: int
    duplicates: int
    jobs: list[Receipt]


@route("POST", "/queues/{queue}/messages", Who.SENDERS, raw=(JSON, *LINES_TYPES))
async def publish(call: Call, query: Publishing) -> Stored:
    """Add a message to a queue, or one for each line of JSON Lines.

    Jobs with one `key` run in order. A job with an `id` is stored once in the queue's `dedupeWindow`.
    """
    queue, body = call["queue"], await call.read()
    call.store.catalog.queue_spec(queue)
    maker = query.maker(_scope(queue))
    if call.request.content_type in LINES_TYPES:
        jobs = maker.from_lines(body, query.first_line)
    else:
        jobs = [maker.from_document(body)]
    return await _submit(call, queue, None, [] if query.check_only else jobs)


@route("POST", "/flows/{flow}/runs", Who.SENDERS)
async def start(call: Call, query: Placing, body: Run) -> Stored:
    """Queue a run of a flow.

    Only the manage token may override `params`.
    """
    if body.params and call.role is not Role.MANAGE:
        raise Problem(403, "Forbidden", f"the {call.role} token may not override params; that needs manage")
    flow = call.store.catalog.flow(call["flow"])
    scope = _scope(flow.queue, flow.name, params_of(flow, body.params))
    job = query.maker(scope).from_document(dumps(body.input))
    job.params = body.params
    return await _submit(call, flow.queue, flow.name, [job])


@route("POST", "/flows/{flow}/webhook", Who.WEBHOOK, raw=(JSON,))
async def webhook(call: Call) -> Stored:
    """Deliver a webhook, whose body becomes the message of one run."""
    flow, body = call.store.catalog.flow(call["flow"]), await call.read()
    hook, headers = webhook_of(flow), call.request.headers
    if hook.verify:
        key = call.access.signing_key(call.tenant, flow.name)
        if key is None:
            raise Problem(503, "Unavailable", f"flow {flow.name!r} has no signing key yet; see its status")
        check_signature(hook.verify, key, headers, body)
    if not flow.active:
        raise Refused(f"flow {flow.name!r} is inactive; set its spec.active to true")
    visible = visible_headers(headers, token_of(call.request, Who.WEBHOOK), hook.verify)
    key_template, id_template = (_template(text) if text else None for text in (hook.key, hook.id))
    scope = _scope(flow.queue, flow.name, params_of(flow, None), visible)
    job = JobMaker(key_template, id_template, scope).from_document(body)
    job.headers = visible
    return await _submit(call, flow.queue, flow.name, [job])


async def _submit(call: Call, queue: str, flow: str | None, jobs: list[NewJob]) -> Stored:
    if call.tenant.full:
        raise NoRoom(call.tenant.full)
    size = sum(len(job.message) for job in jobs)
    await call.store.sender_room.reserve(len(jobs), size)
    async with call.access.disk.room_for(size + JOB_OVERHEAD * len(jobs)):
        receipts = await call.store.submit(queue, jobs, flow, await _fingerprint(call)) if jobs else []
    duplicates = sum(receipt.duplicate for receipt in receipts)
    metrics.stored(call.tenant.namespace, queue).inc(len(receipts) - duplicates)
    return Stored(stored=len(receipts) - duplicates, duplicates=duplicates, jobs=receipts)


async def _fingerprint(call: Call) -> str | None:
    """Tells a repeated request. The key alone would let one that is reused by mistake swallow other jobs."""
    if not (key := call.request.headers.get("Idempotency-Key")):
        return None
    digest = hashlib.sha256(f"{key}\n{call.request.raw_path}\n".encode(errors="surrogateescape"))
    digest.update(await call.read())
    return digest.hexdigest()


def _scope(
    queue: str,
    flow: str | None = None,
    params: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
) -> dict[str, Any]:
    """What the templates for key and id see beside the message."""
    job = {"queue": queue, "flow": flow, "headers": headers or {}}
    return {"params": params or {}, "job": job, "origin": None}
