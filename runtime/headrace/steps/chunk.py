"""Messages travel in chunks, so that Python's cost per call is paid once for many."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from msgspec import Struct

CHUNK_SIZE = 1000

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

    def pieces(self) -> Iterator["Chunk"]:
        """The same messages, at most CHUNK_SIZE at a time."""
        size = len(self.messages)
        for start in range(0, size, CHUNK_SIZE):
            yield self.pick(range(start, min(start + CHUNK_SIZE, size)))


def merge(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The same messages in the same order, with neighbours from one file joined."""
    for file, group in groupby(chunks, key=lambda chunk: chunk.origins.file if chunk.origins else None):
        neighbours = list(group)
        messages = list(chain.from_iterable(chunk.messages for chunk in neighbours))
        lines = chain.from_iterable(chunk.origins.lines for chunk in neighbours if chunk.origins)
        yield Chunk(messages, None if file is None else Origins(file, list(lines)))
