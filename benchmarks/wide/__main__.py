"""`python -m benchmarks.wide [CASE...]`."""

import gc
import signal
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import click

from benchmarks.wide import databases, files, memory, network, places, transforms
from benchmarks.wide.case import Case, Clock, cpu_time, measure

_FAMILIES = (files, places, transforms, databases, network)
CASES = {case.name: case for family in _FAMILIES for case in family.CASES}
_SMALL = 10


@click.command(epilog=f"Cases: {', '.join(CASES)}.")
@click.argument("names", metavar="[CASE]...", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--cpu", is_flag=True, help="Count CPU time, for a busy machine. It leaves out the servers'.")
@click.option("--memory", "of_memory", is_flag=True, help="Measure peak memory on very large inputs instead.")
def main(names: tuple[str, ...], cpu: bool, of_memory: bool) -> None:
    """Times flows beside plain Python. A ratio above 1 means that the flow is quicker."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    gc.set_threshold(20_000)  # As in a worker, and for both sides.
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="wide-", dir="build") as scratch, chdir(scratch):
        if of_memory:
            _report_memory()
        else:
            _report_times([CASES[name] for name in names or CASES], cpu_time if cpu else time.perf_counter)


def _report_times(cases: list[Case], clock: Clock) -> None:
    _row(
        "Case",
        "Beside",
        f"{_SMALL} rows: flow, plain (ms)",
        "Rows",
        "Ratio",
        "Ratio at 10x",
        "Rows/s",
        "Growth",
    )
    _row("---", "---", *["---:"] * 6)
    for case in cases:
        small = measure(case, _SMALL, 3, clock)
        large, largest = measure(case, case.large, 2, clock), measure(case, 10 * case.large, 1, clock)
        _row(
            f"`{case.name}`",
            case.baseline,
            f"{1000 * small.ours:.1f}, {1000 * small.plain:.1f}",
            f"{case.large:,}",
            f"{large.ratio:.2f}",
            f"{largest.ratio:.2f}",
            f"{10 * case.large / largest.ours:,.0f}",
            f"{largest.ours / large.ours:.1f}",
        )


def _report_memory() -> None:
    _row("Flow", "Rows", "Peak (MiB)")
    _row("---", "---:", "---:")
    for name, flow, count in memory.FLOWS:
        (folder := Path(flow.__name__).resolve()).mkdir()
        _row(name, f"{count:,}", f"{memory.peak(flow, folder, count):.0f}")


def _row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


main()
