from typing import Any

from headrace.language.json import MAX_DEPTH, dumps, loads
from headrace.language.template import Template, TextTemplate
from headrace.spec.limits import MAX_KEY_LENGTH, MAX_MESSAGE_BYTES
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Publish, Scope
from headrace.steps.core.errors import BadMessage
from headrace.steps.core.evaluation import attempt


class PublishStep(Transform[pure.Publish]):
    def __init__(self, spec: pure.Publish) -> None:
        super().__init__(spec)
        self._message = None if spec.message is None else Template(spec.message)
        self._key = None if spec.key is None else TextTemplate(spec.key)
        self._id = None if spec.id is None else TextTemplate(spec.id)
        self._delay = spec.delay.total_seconds()

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        def publish(index: int) -> None:
            context.publish(
                self._job(chunk.messages[index], context.scope_at(chunk.origin(index)), context.name)
            )

        return attempt(publish, chunk, context, may_postpone=True)[0]

    def _job(self, message: Any, scope: Scope, step: str) -> Publish:
        body = dumps(self._message.render(message, scope) if self._message else message)
        if len(body) > MAX_MESSAGE_BYTES:
            raise BadMessage(
                f"the message has {len(body):,} bytes, and 1 MiB is the most; send less at a time"
            )
        if body.count(b"{") + body.count(b"[") > MAX_DEPTH:
            loads(body)  # Refuses what is nested too deeply for the receiver to read.
        key = _checked("key", self._key.render(message, scope)) if self._key else None
        id = _checked("id", self._id.render(message, scope)) if self._id else None
        return Publish(self.spec.queue, self.spec.flow, body, self._delay, key, id, step)


def _checked(name: str, text: str) -> str:
    if 0 < len(text) <= MAX_KEY_LENGTH:
        return text
    raise BadMessage(f"`{name}` has {len(text)} characters; it must have 1 to {MAX_KEY_LENGTH}")
