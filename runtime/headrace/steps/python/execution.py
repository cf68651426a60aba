"""In the child: one call of a user's function, over the messages of a chunk."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import monotonic
from traceback import extract_tb
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any
from zlib import crc32

import msgspec

from headrace.steps.core.errors import BadMessage, Transient
from headrace.steps.core.job import JobInfo
from headrace.steps.python import outages
from headrace.steps.python.protocol import End, Part, Start

SOURCE = "<source>"  # the file name of code from a manifest

_MAX_OUTPUTS, _MAX_BYTES, _MAX_LOGS = 1000, 4 * 2**20, 100  # of one part
_LINGER = 0.1  # seconds for which an output waits for others to share its part
_ENDED: Any = object()
_OURS = (str(Path(__file__).parent), "<frozen ")  # files whose lines say nothing to the code's author
# Whatever the message, these would happen again.
_FATAL = (OSError, ImportError, NameError, SyntaxError, MemoryError, SystemExit, KeyboardInterrupt)


class _Diverged(Exception):
    """A generator's earlier outputs cannot be skipped, as this try gives other ones."""


class Written(float):
    """A float that is written back with the digits that it came with."""

    digits: str


def _read_float(digits: str) -> float:
    if repr(number := float(digits)) == digits:
        return number
    written = Written(number)
    written.digits = digits
    return written


def _write_other(value: Any) -> Any:
    if isinstance(value, float):
        return msgspec.Raw(value.digits) if isinstance(value, Written) else float(value)
    raise TypeError(f"a message must be JSON, and cannot hold a {type(value).__name__}")


_read_json = msgspec.json.Decoder(float_hook=_read_float).decode
_read_job = msgspec.json.Decoder(JobInfo, float_hook=_read_float).decode
_read_call = msgspec.json.Decoder(tuple[Any, Any, msgspec.Raw, Any, Any], float_hook=_read_float).decode
_encode = msgspec.json.Encoder(enc_hook=_write_other, decimal_format="number").encode


@dataclass(slots=True)
class Context:
    """The second argument of a user's function."""

    params: dict[str, Any]
    origin: dict[str, Any]
    dry_run: bool
    log: Callable[[object], None]
    _execution: "Execution" = field(repr=False)

    @property
    def job(self) -> Any:
        return self._execution.job


Function = Callable[[Any, Context], Any]


def describe(error: BaseException) -> str:
    """The error, and the line of the user's code that it came from."""
    if isinstance(error, BadMessage | Transient) and str(error):
        return str(error)
    frames = extract_tb(error.__traceback__)
    written = [f"line {frame.lineno} of the source" for frame in frames if frame.filename == SOURCE]
    others = [
        f"{frame.filename}, line {frame.lineno}" for frame in frames if not frame.filename.startswith(_OURS)
    ]
    places = written or others
    return f"{type(error).__name__}: {error}" + (f" ({places[-1]})" if places else "")


class Execution:
    """`advance` awaits only what the function gives it, so for a plain function it needs no event loop."""

    def __init__(self, function: Function, start: Start) -> None:
        self._function = function
        self._start = start
        self._messages, self._params, self._job, self._file, self._lines = _read_call(start.data)
        self._position, self._skip = start.position, start.skip
        self._checksum = 0  # of the outputs skipped so far
        self._yielding: Iterator[Any] | AsyncIterator[Any] | None = None
        self._logs: list[str] = []

    @cached_property
    def job(self) -> Any:
        """Few functions ask for it, and its times are costly to write."""
        return _read_json(_encode(_read_job(self._job).describe()))

    async def advance(self) -> Part:
        part, size, until = Part(self._start.call, End.MORE), 0, monotonic() + _LINGER
        try:
            while self._position < len(self._messages):
                if len(part.outputs) >= _MAX_OUTPUTS or size > _MAX_BYTES or monotonic() > until:
                    break
                if (output := await self._next_output()) is not None:
                    part.outputs.append((self._position, encoded := _encode(output)))
                    size += len(encoded)
                if self._yielding is None:
                    self._next_message()
            else:
                part.end = End.DONE
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            _record_error(part, error)
        part.position, part.logs, self._logs = self._position, self._logs, []
        if part.end is End.BAD:
            self._next_message()
        return part

    async def _next_output(self) -> Any:
        if self._yielding is None:
            origin = {"file": self._file, "line": self._lines and self._lines[self._position]}
            context = Context(self._params, origin, self._start.dry_run, self._log, self)
            result = self._function(self._messages[self._position], context)
            if not isinstance(result, GeneratorType | AsyncGeneratorType):
                if self._skip:
                    raise _Diverged
                return await result if isinstance(result, CoroutineType) else result
            self._yielding = result
        source = self._yielding
        output = await anext(source, _ENDED) if isinstance(source, AsyncIterator) else next(source, _ENDED)
        if output is _ENDED:
            if self._skip:
                raise _Diverged
            self._yielding = None
            return None
        if self._skip and output is not None:
            self._skip -= 1
            self._checksum = crc32(_encode(output), self._checksum)
            if not self._skip and self._checksum != self._start.checksum:
                raise _Diverged
            return None
        return output

    def _next_message(self) -> None:
        self._position, self._skip, self._yielding = self._position + 1, 0, None

    def _log(self, text: object) -> None:
        if len(self._logs) < _MAX_LOGS:
            self._logs.append(printable(str(text)))


def printable(text: str) -> str:
    return text[:10_000].encode(errors="replace").decode()


def _record_error(part: Part, error: BaseException) -> None:
    part.error = printable(describe(error))
    if isinstance(error, Transient):
        part.end, part.retry_after, part.maybe_done = End.TRANSIENT, error.retry_after, error.maybe_done
    elif isinstance(error, _Diverged):
        part.end = End.DIVERGED
    elif outages.is_outage(error):
        part.end, part.retry_after, part.maybe_done = End.TRANSIENT, outages.retry_after(error), True
    else:
        part.end = End.FAILED if isinstance(error, _FATAL) or outages.is_misconfiguration(error) else End.BAD
