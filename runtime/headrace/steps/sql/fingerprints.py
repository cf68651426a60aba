"""Remembers any number of rows in at most 1.6 MB of text, so that none is emitted twice.

Up to LISTED rows are kept as a list of 64-bit fingerprints. More are folded into a sketch of fixed size:
three tables, in each of which a fingerprint is XORed into one cell. XORing the sketches of two sets cancels
what they share, and up to about 100,000 differences can then be read back exactly. Where more differ, what
cannot be read back counts as new: a row may then be repeated, but is never lost.
"""

import sys
from array import array
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from hashlib import blake2b
from operator import xor
from typing import Any, Self

from headrace.language.json import dumps

LISTED = 100_000
_SIZES = (49_993, 49_999, 50_021)  # primes, so that the three cells of a fingerprint are independent
_STARTS = (0, _SIZES[0], _SIZES[0] + _SIZES[1])
_CELLS = sum(_SIZES)
_MOST_ROUNDS = 200


def fingerprint(value: Any) -> int:
    return int.from_bytes(blake2b(dumps(value), digest_size=8).digest())


class Fingerprints:
    """The two forms are told apart by length: a list is always shorter than a sketch."""

    def __init__(self, numbers: Iterable[int] = ()) -> None:
        self._numbers = array("Q", numbers)

    @classmethod
    def parse(cls, text: str) -> Self:
        numbers = array("Q", b64decode(text, validate=True))
        if LISTED < len(numbers) != _CELLS:
            raise ValueError("the fingerprints are cut short")
        return cls(_little_endian(numbers))

    def __str__(self) -> str:
        return b64encode(_little_endian(self._numbers)).decode()

    def add(self, prints: list[int]) -> None:
        if self._listed and len(self._numbers) + len(prints) <= LISTED:
            self._numbers.extend(prints)
        else:
            self._numbers = self._sketch()
            _toggle(self._numbers, prints)

    def lacks(self, present: "Fingerprints") -> Callable[[int], bool]:
        """Tells, for each fingerprint in `present`, whether it is missing here."""
        if self._listed:
            known = set(self._numbers)
            return lambda each: each not in known
        cells = array("Q", map(xor, self._numbers, present._sketch()))
        differences = _read_back(cells)
        if not any(cells):
            return differences.__contains__
        return lambda each: each in differences or all(cells[place] for place in _places(each))

    @property
    def _listed(self) -> bool:
        return len(self._numbers) <= LISTED

    def _sketch(self) -> "array[int]":
        if not self._listed:
            return self._numbers
        cells = array("Q", bytes(8 * _CELLS))
        _toggle(cells, self._numbers)
        return cells


def _places(each: int) -> tuple[int, int, int]:
    return each % _SIZES[0], _STARTS[1] + each % _SIZES[1], _STARTS[2] + each % _SIZES[2]


def _toggle(cells: "array[int]", prints: Iterable[int]) -> None:
    for each in prints:
        for place in _places(each):
            cells[place] ^= each


def _read_back(cells: "array[int]") -> set[int]:
    """Takes out each fingerprint that is alone in a cell, which leaves others alone in theirs.

    A cell that only looks as if it held one puts a false fingerprint in, which comes out again later.
    """
    found: set[int] = set()
    waiting = [place for place, cell in enumerate(cells) if cell]
    for _ in range(_MOST_ROUNDS):
        alone = {cell for place in waiting if (cell := cells[place]) and place in _places(cell)}
        _toggle(cells, alone)
        found ^= alone
        waiting = [place for each in alone for place in _places(each)]
    return found


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers = array("Q", numbers)
        numbers.byteswap()
    return numbers
