"""Damages valid text at random."""

import random
import re
from collections.abc import Sequence

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_AWKWARD = [
    *"\"'`\\{}[]()<>,;:.|&*!?#%$@=+-/~^ \t\r\n\0\x0c\x1f\x85\ufeff\u2028é東😀²٣",
    *["{{", "}}", '""', "'''", "\r\n", "\\u", "\\ud83d", "\\U99999999", "\\x", "null", "true", "NaN"],
    *["0", "-1", "-0.0", "1e999", "1e-999", "1e99999999999", "9223372036854775807", "0x", "9" * 5000],
]
_MAX_LENGTH = 50_000


def mutate(rng: random.Random, samples: Sequence[str]) -> str:
    tokens = _TOKEN.findall(rng.choice(samples))
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        start = rng.randint(0, len(tokens))
        end = start + rng.choice([0, 1, 1, 2, 5, 20])
        tokens[start:end] = _replacement(rng, tokens[start:end], samples)
    return "".join(tokens)[:_MAX_LENGTH]


def _replacement(rng: random.Random, tokens: list[str], samples: Sequence[str]) -> list[str]:
    match rng.randrange(6):
        case 0:
            return []
        case 1:
            return (tokens * rng.choice([2, 2, 3, 10, 120, 3000]))[:_MAX_LENGTH]
        case 2 | 3:
            return [rng.choice(_AWKWARD)]
    other = _TOKEN.findall(rng.choice(samples))
    start = rng.randrange(len(other))
    return other[start : start + rng.choice([1, 1, 3, 10])]
