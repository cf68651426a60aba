"""Builds the files of one `writeFile` step in one run, and uploads them when the run succeeds."""

import os
import posixpath
from asyncio import to_thread
from collections.abc import Hashable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from headrace.formats.rows import Writer
from headrace.formats.table import FORMATS, UNKNOWN_FORMAT
from headrace.spec.steps import files as spec
from headrace.steps.core.context import Attachment, Context
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.files.access import Access, Location, as_step_errors
from headrace.steps.files.storage.base import Upload

MAX_FILES = 10_000
MAX_ATTACHED = 10 << 20

_MAX_NAME = 255  # bytes, on most file systems

# Which step writes which file, for each run. A run is known by its `cleanup`, which its steps share.
_CLAIMS = WeakKeyDictionary[AsyncExitStack, dict[Hashable, str]]()


class Output:
    """One file that is being written."""

    def __init__(self, location: Location, local: Path, writer: Writer) -> None:
        self.storage, self.path = location
        self.upload = Upload(local, self.path)
        self.writer = writer
        self.count = 0

    @property
    def size(self) -> int:
        return self.upload.local.stat().st_size

    def add(self, messages: list[Any]) -> dict[int, str]:
        with as_step_errors(self.path):
            rejected_rows = self.writer.add(messages)
        self.count += len(messages) - len(rejected_rows)
        return rejected_rows


class Delivery:
    def __init__(self, settings: spec.WriteFile, context: Context) -> None:
        self._settings = settings
        self._context = context
        self._access = Access(context)
        self._by_spelling: dict[str, Output] = {}
        self._outputs: dict[Location, Output] = {}
        self._staged: list[Output] = []
        context.on_success(self._stage)

    def output(self, path: str) -> Output:
        """The file for a rendered `path`. Spellings of one path, such as a//b and a/b, share it."""
        if path not in self._by_spelling:
            if len(self._by_spelling) == MAX_FILES:
                raise StepError.plain(f"the `path` gives more than {MAX_FILES:,} files in one run; use fewer")
            location = self._access.locate(path)
            if location not in self._outputs:
                self._outputs[location] = self._start(location)
            self._by_spelling[path] = self._outputs[location]
        return self._by_spelling[path]

    def _start(self, location: Location) -> Output:
        if any(len(os.fsencode(name)) > _MAX_NAME for name in location.path.split("/")):
            raise BadMessage(f"a name in the path is longer than {_MAX_NAME} bytes; shorten it")
        with as_step_errors(location.path):
            local = self._access.scratch_file()
            return Output(location, local, _writer(self._settings, location.path, local))

    async def _stage(self) -> None:
        self._context.cleanup.push_async_callback(self._discard)
        for location, output in self._outputs.items():
            if not output.count and not self._settings.write_empty:
                continue
            await self._claim(location)
            with as_step_errors(output.path):
                await to_thread(output.writer.finish)
            if self._context.dry_run:
                self._context.show({"path": output.path, "messages": output.count, "bytes": output.size})
                continue
            self._staged.append(output)
            await self._access.attempt(output.path, partial(output.storage.stage, output.upload))
        # Runs after every step has staged its files, so that none appears if any upload fails.
        self._context.on_success(self._commit)

    async def _claim(self, location: Location) -> None:
        claims = _CLAIMS.setdefault(self._context.cleanup, {})
        file = await self._access.identify(location)
        if file in claims:
            cause = (
                f"the step {claims[file]!r} writes the same file, and one would replace the other; "
                "give each its own `path`, or list both sources in the `from` of one step"
            )
            raise StepError(f"{location.path}: {cause}", summary=cause)
        claims[file] = self._context.name

    async def _commit(self) -> None:
        room = MAX_ATTACHED
        while self._staged:
            output = self._staged[0]
            await self._access.attempt(output.path, partial(output.storage.commit, output.upload))
            del self._staged[0]
            self._context.tally("files", 1)
            if self._context.attached:
                room -= await self._attach(output, room)

    async def _attach(self, output: Output, room: int) -> int:
        size = output.size
        if size > room:
            self._context.log(f"{output.path} is not attached: a step may attach {MAX_ATTACHED >> 20} MiB")
            return 0
        content = await to_thread(output.upload.local.read_bytes)
        self._context.attach(Attachment(posixpath.basename(output.path), content))
        return size

    async def _discard(self) -> None:
        """Ignores errors: the run has failed already, and a staged file that is left stays hidden."""
        for output in self._staged:
            with suppress(OSError, StepError):
                await output.storage.discard(output.upload)


def _writer(settings: spec.WriteFile, name: str, local: Path) -> Writer:
    if not (kind := settings.format_of(name)):
        raise BadMessage(f"{name}: {UNKNOWN_FORMAT}")
    return FORMATS[kind].write(local, name, settings)
