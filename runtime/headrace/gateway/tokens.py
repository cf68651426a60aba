"""Replacing tokens."""

from headrace.broker.access.tokens import WEBHOOK_PREFIX
from headrace.gateway.fields import Seconds, Shape
from headrace.gateway.problems import as_bad_argument
from headrace.gateway.routing import Call, Done, Routes, Who
from headrace.gateway.webhooks import webhook_of

DEFAULT_GRACE = 3600.0

route = Routes()


class Rotation(Shape):
    """`key` is publish, manage, view or webhook.<flow>. The old token lasts for `grace`, by default 1h."""

    key: str
    grace: Seconds | None = None


@route("POST", "/rotate", Who.MANAGERS)
async def rotate(call: Call, body: Rotation) -> Done:
    """Replace a token.

    The new one appears in the Secret only, so that a leaked token cannot fetch its successor.
    """
    if body.key.startswith(WEBHOOK_PREFIX):
        webhook_of(call.store.catalog.flow(body.key.removeprefix(WEBHOOK_PREFIX)))
    with as_bad_argument():
        grace = DEFAULT_GRACE if body.grace is None else float(body.grace)
        await call.access.rotate(call.tenant.namespace, body.key, grace)
    return Done()
