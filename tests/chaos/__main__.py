"""The long fault test: python -m tests.chaos [--seed N] [--faults N] [--jobs N] [--servers 1|3]"""

import argparse
import random
import sys
from collections import defaultdict
from functools import partial

import uvloop

from tests.chaos.checker import check, must_be_in, purged
from tests.chaos.faults import KINDS
from tests.chaos.ordeal import endure


def main():
    parser = argparse.ArgumentParser(description="Half of the run has one NATS server, and half has three.")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=112)
    parser.add_argument("--servers", type=int, choices=(1, 3), help="only this half")
    parser.add_argument("--jobs", type=int, default=100_000, help="at least")
    options = parser.parse_args()
    print(f"seed {options.seed}")
    broken = False
    for servers in [options.servers] if options.servers else (1, 3):
        kinds = (KINDS * options.faults)[: options.faults // 2]
        random.Random(f"{options.seed} {servers}").shuffle(kinds)
        history = uvloop.run(
            endure(kinds, servers, options.seed, options.jobs // 2, partial(print, flush=True))
        )
        broken |= summarise(history, servers)
    return int(broken)


def summarise(history, servers):
    verdict, longest = check(history), defaultdict(float)
    for fault in history.faults:
        longest[fault.name] = max(longest[fault.name], fault.ended - fault.began)
    print(f"\n{servers} NATS server(s): {len(history.accepted):,} jobs, {len(history.faults)} faults")
    print(f"  lost {len(verdict.lost)}, out of order {len(verdict.out_of_order)}")
    print(f"  over the cap {len(verdict.over_the_cap)}, repeats {verdict.repeats}")
    print(f"  repeats with no lost worker to explain them {len(verdict.unexcused_repeats)}")
    print(f"  the oldest repeated job was answered {verdict.oldest_repeated * 1000:.0f} ms before its fault")
    print(f"  cancelled {len(history.cancels)}, purged {len(purged(history))}, ", end="")
    print(f"run all the same {len(verdict.not_removed)}")
    print(f"  refused and redriven {len({visit.job for visit in history.visits if visit.refused})}")
    needed = sum(len(must_be_in(history, backup)) for backup in history.backups)
    print(f"  {len(history.backups)} backups had to hold {needed} jobs; ", end="")
    print(f"promises that their restores broke {len(verdict.bad_restores)}")
    print("  longest from a fault's start until all queues moved:")
    for name, seconds in sorted(longest.items()):
        print(f"    {name} {seconds:.1f} s")
    for promise, examples in verdict.broken.items():
        print(f"  BROKEN {promise}:", *examples, sep="\n    ")
    if verdict.broken:
        print(*history.faults, sep="\n")
    return bool(verdict.broken)


sys.exit(main())
