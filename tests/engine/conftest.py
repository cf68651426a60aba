import pytest

from headrace.steps import registry
from headrace.steps.core.base import Input
from headrace.steps.core.chunk import Chunk


@pytest.fixture
def scripted(monkeypatch):
    """Makes an input step of an async generator of message lists, to try the engine's `Context`."""
    build = registry.build

    def step(read, name="it", **settings):
        class Scripted(Input):
            async def read(self, message, scope, context):
                async for messages in read(context):
                    yield Chunk(messages)

        monkeypatch.setattr(
            registry, "build", lambda kind, spec: Scripted(spec) if kind == "readHttp" else build(kind, spec)
        )
        return {"name": name, "readHttp": {"url": "http://unused.invalid", **settings}}

    return step
