"""Feeds damaged input to the parsers, with 1 GiB of memory, and reports each crash or hang."""

import argparse
import resource
import sys
import time
import traceback

from tests.fuzz.cases import Hang, run_case
from tests.fuzz.targets import TARGETS


def fuzz(target: str, seed: int, seconds: float) -> int:
    """Returns the number of distinct failures."""
    end, count, accepted, places = time.monotonic() + seconds, 0, 0, set()
    while time.monotonic() < end:
        try:
            accepted += run_case(target, seed, count)
        except (Exception, Hang) as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (type(error), last.filename, last.lineno)) not in places:
                places.add(place)
                traceback.print_exc(limit=-6)
        count += 1
    print(f"{target}: {count:,} cases, {accepted:,} accepted, {len(places)} distinct failures", flush=True)
    return len(places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=600, help="for all targets together")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--case", type=int, help="run only this one")
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    if given.case is not None:
        print([run_case(target, given.seed, given.case) for target in given.targets])
        return
    failures = sum(fuzz(target, given.seed, given.seconds / len(given.targets)) for target in given.targets)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
