"""python -m tests.simulation [--seeds N] [--first SEED] [--fault NAME]"""

import argparse
import contextlib
import logging
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulation.checker import Broken
from tests.simulation.faults import FAULTS
from tests.simulation.scenario import simulate


def problem_in(fault, seed):
    logging.disable(logging.WARNING)
    with FAULTS[fault]() if fault else contextlib.nullcontext():
        try:
            simulate(seed)
        except Broken as error:
            return str(error)
    return None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--fault", choices=FAULTS, help="patch in a fault, which the simulation should find")
    arguments, began = parser.parse_args(), time.monotonic()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    with ProcessPoolExecutor(arguments.processes) as pool:
        for seed, problem in zip(seeds, pool.map(partial(problem_in, arguments.fault), seeds), strict=True):
            if problem:
                pool.shutdown(cancel_futures=True)
                sys.exit(f"{problem}\nTo repeat it: python -m tests.simulation --first {seed} --seeds 1")
    print(f"{len(seeds)} seeds kept every promise, in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    if os.environ.get("PYTHONHASHSEED") != "0":  # The order of sets is part of what a seed repeats.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    main()
