"""The most memory that `headrace test -f` takes for a very large input."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import data_flows

FLOWS = [
    ("CSV to JSON Lines", data_flows.to_jsonl, 10_000_000),
    ("PostgreSQL to MySQL", data_flows.to_mysql, 1_000_000),
]


def peak(flow: Callable[[Path, int], float], folder: Path, count: int) -> float:
    """In MiB: the kernel's high-water mark of resident memory, as last read before the process ended."""
    marks: list[int] = []
    with ThreadPoolExecutor() as threads:
        running = threads.submit(flow, folder, count)
        while not running.done():
            marks += _high_water_marks()
            time.sleep(0.05)
        running.result()
    return max(marks) / 1024


def _high_water_marks() -> Iterator[int]:
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            if "headrace.cli" in child.cmdline():
                status = Path(f"/proc/{child.pid}/status").read_text()
                yield from map(int, re.findall(r"VmHWM:\s*(\d+) kB", status))
