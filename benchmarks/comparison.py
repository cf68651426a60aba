"""What the benchmarks of commands and routes share: their sizes, and their table."""

import click

Times = dict[str, list[tuple[float, float]]]  # by case, then size: Headrace's seconds and the baseline's

sizes_argument = click.argument(
    "sizes",
    metavar="[SIZE]...",
    nargs=-1,
    type=click.IntRange(100),
    callback=lambda _context, _argument, sizes: sizes or (100, 10_000, 100_000),
)
only_option = click.option("--only", default="", metavar="TEXT", help="Only the cases whose name has this.")


def print_times(sizes: tuple[int, ...], times: Times) -> None:
    print("| Milliseconds / the baseline's (ratio) |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---|" + "---:|" * len(sizes))
    for name, pairs in times.items():
        cells = (f"{_milliseconds(ours)} / {_milliseconds(bare)} ({bare / ours:.2f})" for ours, bare in pairs)
        print(f"| `{name}` |", " | ".join(cells), "|")


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.01 else 2}f}"
