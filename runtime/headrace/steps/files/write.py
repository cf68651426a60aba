"""`writeFile`: sorts messages into files by their path, and passes on those that fit the format."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from time import monotonic

from headrace.formats.rows import KeepsTimes
from headrace.language.template import PathTemplate
from headrace.spec.steps import files as spec
from headrace.steps.core.base import BAD_MESSAGE, Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.files.delivery import Delivery, Output


class WriteFile(Transform[spec.WriteFile]):
    def __init__(self, settings: spec.WriteFile) -> None:
        super().__init__(settings)
        self._path = PathTemplate(settings.path or "")
        self._has_one_path = self._path.uses.isdisjoint({"message", "origin"})

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        rejected: dict[int, Exception] = {}
        time_fields = cache(context.time_fields)
        for output, indexes in self._sort(chunk, context, rejected).items():
            if isinstance(output.writer, KeepsTimes):
                output.writer.time_fields = time_fields()
            whole = len(indexes) == len(chunk.messages)
            rejected_rows = output.add(
                chunk.messages if whole else [chunk.messages[index] for index in indexes]
            )
            rejected |= {indexes[row]: BadMessage(reason) for row, reason in rejected_rows.items()}
        if context.postponed:
            chunk = chunk.cut(0, len(chunk.messages) - context.postponed)
        for index in sorted(rejected):
            context.reject(chunk.messages[index], rejected[index], chunk.origin(index))
        return chunk.pick(i for i in range(len(chunk.messages)) if i not in rejected) if rejected else chunk

    def finish(self, context: Context) -> Iterable[Chunk]:
        if self.spec.write_empty and self._has_one_path:
            self._only_output(context)
        return ()

    def _sort(
        self, chunk: Chunk, context: Context, rejected: dict[int, Exception]
    ) -> Mapping[Output, Sequence[int]]:
        """The indexes of the messages for each file. Those with no usable path go into `rejected`."""
        if self._has_one_path:
            return {self._only_output(context): range(len(chunk.messages))} if chunk.messages else {}
        delivery, groups = self._delivery(context), defaultdict(list)
        for index, message in enumerate(chunk.messages):
            if index and monotonic() > context.pause_at:
                context.postponed = len(chunk.messages) - index
                break
            try:
                path = self._path.render(message, context.scope_at(chunk.origin(index)))
                groups[delivery.output(path)].append(index)
            except BAD_MESSAGE as error:
                rejected[index] = error
        return groups

    def _only_output(self, context: Context) -> Output:
        try:
            return self._delivery(context).output(self._path.render(None, context.scope))
        except BAD_MESSAGE as error:  # No message is to blame for this path.
            raise StepError(str(error), summary="the `path` cannot be used") from None

    def _delivery(self, context: Context) -> Delivery:
        return context.local(partial(Delivery, self.spec, context))
