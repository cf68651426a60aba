from headrace.language.template import TextTemplate
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import attempt


class Log(Transform[pure.Log]):
    def __init__(self, spec: pure.Log) -> None:
        super().__init__(spec)
        self._text = TextTemplate(spec.text)

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        def log(index: int) -> None:
            context.log(self._text.render(chunk.messages[index], context.scope_at(chunk.origin(index))))

        return attempt(log, chunk, context, may_postpone=True)[0]
