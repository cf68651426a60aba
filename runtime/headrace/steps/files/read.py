"""`readFile`: finds the files, fetches each, and emits its rows."""

from asyncio import to_thread
from collections.abc import Iterator
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

from headrace.formats.rows import FormatError, Rows
from headrace.formats.table import FORMATS, UNKNOWN_FORMAT
from headrace.language.template import PathTemplate
from headrace.spec.steps import files as spec
from headrace.steps.core.base import Chunks, Input
from headrace.steps.core.chunk import Chunk, Origins
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage
from headrace.steps.files.access import Access, as_step_errors
from headrace.steps.files.seen import Seen
from headrace.steps.files.storage.base import StillChanging
from headrace.steps.files.storage.globs import find


class _Reading:
    """One run of the step."""

    def __init__(self, context: Context) -> None:
        self.access = Access(context)
        self.seen: Seen | None = None


class ReadFile(Input[spec.ReadFile]):
    def __init__(self, settings: spec.ReadFile) -> None:
        super().__init__(settings)
        self._path = PathTemplate(settings.path or "", glob=True)

    async def read(self, message: Any, scope: Scope, context: Context) -> Chunks:
        run = context.local(partial(_Reading, context))
        storage, pattern = run.access.locate(self._path.render(message, scope), is_glob=True)
        files = await run.access.attempt(pattern, partial(find, storage, pattern))
        if self.spec.only_new:
            run.seen = run.seen or Seen(await context.load_state())
            matched, files = len(files), run.seen.keep_new(files)
            context.tally("skipped", matched - len(files))
        context.tally("files", len(files))
        for listed in files:
            scratch = run.access.scratch_file()
            file, local = await run.access.attempt(listed.path, partial(storage.fetch, listed, scratch))
            rows = self._rows(file.path, local, remove=local == scratch)
            async with aclosing(_emit(file.path, rows, context)) as chunks:
                async for chunk in chunks:
                    yield chunk
            with as_step_errors(file.path):  # Its rows were emitted already, so this cannot be retried.
                if local != scratch and await storage.stat(file.path) != file:
                    raise StillChanging
            if run.seen:
                run.seen.add(file)
        if run.seen and files:
            context.save_state(run.seen.state())

    def _rows(self, name: str, local: Path, *, remove: bool) -> Iterator[Rows]:
        if not (kind := self.spec.format_of(name)):
            raise FormatError(UNKNOWN_FORMAT)
        yield from FORMATS[kind].read(local, name, self.spec)
        if remove:
            local.unlink()


async def _emit(name: str, reader: Iterator[Rows], context: Context) -> Chunks:
    with as_step_errors(name):
        while rows := await to_thread(next, reader, None):
            for note in rows.notes:
                context.log(f"{name}: {note}")
            for line, content, reason in rows.bad:
                context.reject(content, BadMessage(reason), {"file": name, "line": line})
            if rows.times:
                context.declare_times(zip(rows.times))
            yield Chunk(rows.messages, Origins(name, rows.lines))
