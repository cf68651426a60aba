"""A set of sequence numbers, held as spans because jobs mostly finish next to each other."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter

Span = tuple[int, int]  # first and last


class Spans:
    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self.spans: list[Span] = list(spans)

    def __len__(self) -> int:
        return sum(last - first + 1 for first, last in self.spans)

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __iter__(self) -> Iterator[int]:
        for first, last in self.spans:
            yield from range(first, last + 1)

    def __contains__(self, seq: int) -> bool:
        at = bisect_right(self.spans, seq, key=itemgetter(0))
        return at > 0 and seq <= self.spans[at - 1][1]

    def __or__(self, other: "Spans") -> "Spans":
        merged: list[Span] = []
        for first, last in sorted(self.spans + other.spans):
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = merged[-1][0], max(last, merged[-1][1])
            else:
                merged.append((first, last))
        return Spans(merged)

    def __and__(self, other: "Spans") -> "Spans":
        common: list[Span] = []
        for first, last in self.spans:
            at = bisect_left(other.spans, first, key=itemgetter(1))
            while at < len(other.spans) and other.spans[at][0] <= last:
                common.append((max(first, other.spans[at][0]), min(last, other.spans[at][1])))
                at += 1
        return Spans(common)

    @classmethod
    def of(cls, seqs: Iterable[int]) -> "Spans":
        unique = set(seqs)
        firsts = sorted(seq for seq in unique if seq - 1 not in unique)
        lasts = sorted(seq for seq in unique if seq + 1 not in unique)
        return cls(zip(firsts, lasts, strict=True))

    @property
    def last(self) -> int:
        return self.spans[-1][1] if self.spans else 0

    def since(self, floor: int) -> "Spans":
        """Those that are not below `floor`."""
        return Spans((max(first, floor), last) for first, last in self.spans if last >= floor)
