"""Runs one case, which its target, seed and number determine."""

import random
import signal

from tests.fuzz.targets import TARGETS

MAX_SECONDS = 10  # of CPU


class Hang(BaseException):
    """Not an Exception, so that no parser can catch it."""


def _interrupt(*_):
    raise Hang(f"no result after {MAX_SECONDS} s of CPU")


def run_case(target: str, seed: int, number: int) -> bool:
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        return TARGETS[target](random.Random(f"{seed}/{number}"))
    except (Exception, Hang) as error:
        error.add_note(f"Repeat it with: python -m tests.fuzz {target} --seed {seed} --case {number}")
        raise
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
