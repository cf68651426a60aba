"""Messages travel in chunks, so that Python's cost per call is paid once for many."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from msgspec import Struct

from headrace.formats.rows import CHUNK_SIZE as CHUNK_SIZE

Origin = dict[str, Any]  # `file` and `line`


class Origins(Struct, gc=False):
    """Where the messages of a chunk came from, with no object per message."""

    file: str
    lines: Sequence[int]

    def __getitem__(self, index: int) -> Origin:
        return {"file": self.file, "line": self.lines[index]}


class Chunk(Struct, gc=False):
    """Several steps may hold the same chunk, so neither it nor its messages are ever changed."""

    messages: list[Any]
    origins: Origins | None = None

    def origin(self, index: int) -> Origin | None:
        return None if self.origins is None else self.origins[index]

    def pick(self, indexes: Iterable[int]) -> "Chunk":
        """The messages at `indexes`."""
        chosen, messages = list(indexes), self.messages
        return self.derive([messages[index] for index in chosen], chosen)

    def derive(self, messages: list[Any], indexes: Iterable[int]) -> "Chunk":
        """New messages, each with the origin of the message at its index."""
        if self.origins is None:
            return Chunk(messages)
        lines = self.origins.lines
        return Chunk(messages, Origins(self.origins.file, [lines[index] for index in indexes]))

    def cut(self, start: int, stop: int) -> "Chunk":
        origins = self.origins and Origins(self.origins.file, self.origins.lines[start:stop])
        return Chunk(self.messages[start:stop], origins)

    def pieces(self) -> Iterator["Chunk"]:
        """The same messages, at most CHUNK_SIZE at a time."""
        return (self.cut(start, start + CHUNK_SIZE) for start in range(0, len(self.messages), CHUNK_SIZE))


def merge(chunks: list[Chunk]) -> list[Chunk]:
    """The same messages in the same order, with neighbours from one file joined."""
    if len(chunks) == 1:
        return chunks
    by_file = groupby(chunks, key=lambda chunk: chunk.origins.file if chunk.origins else None)
    return [_joined(file, list(neighbours)) for file, neighbours in by_file]


def _joined(file: str | None, chunks: list[Chunk]) -> Chunk:
    messages: list[Any] = []
    for chunk in chunks:
        messages += chunk.messages
    parts = [chunk.origins.lines for chunk in chunks if chunk.origins]
    return Chunk(messages, None if file is None else Origins(file, _joined_lines(parts)))


def _joined_lines(parts: list[Sequence[int]]) -> Sequence[int]:
    """Lines that follow each other stay a range."""
    whole = range(0)
    for part in parts:
        if not isinstance(part, range) or (whole and whole.stop != part.start):
            return list(chain.from_iterable(parts))
        whole = range(whole.start if whole else part.start, part.stop)
    return whole
