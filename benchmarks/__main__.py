"""`python -m benchmarks [CASE...]`."""

import json
import shutil
import signal
import statistics
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from benchmarks.cases import CASES, Case
from benchmarks.workload import scratch

_LEAST_COUNT = 200


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1, type=click.Choice([case.name for case in CASES]))
@click.option(
    "--runs", default=3, show_default=True, type=click.IntRange(1), help="Of each contender, in turn."
)
@click.option(
    "--scale", default=1.0, type=click.FloatRange(0, min_open=True), help="Multiplies each case's size."
)
@click.option(
    "--out", default="build/bench.json", show_default=True, type=click.Path(dir_okay=False, path_type=Path)
)
def main(names: tuple[str, ...], runs: int, scale: float, out: Path) -> None:
    """Measures Headrace beside its peers, and reports the medians. Run it on an idle machine."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    results = []
    out.parent.mkdir(parents=True, exist_ok=True)
    with scratch() as folder:
        for case in CASES:
            if case.name in names or not names:
                results.append(_summary(case, _measure(case, runs, scale, Path(folder))))
                out.write_text(json.dumps(results, indent=2) + "\n")
    Console(width=120).print(_table(results))


def _measure(case: Case, runs: int, scale: float, home: Path) -> dict[str, list[float]]:
    figures: dict[str, list[float]] = {}
    for _ in range(runs):
        for contender in (case.ours, *case.peers):
            (folder := home / "run").mkdir()
            figure = contender.measure(folder, max(_LEAST_COUNT, round(contender.count * scale)))
            shutil.rmtree(folder)
            figures.setdefault(contender.name, []).append(round(figure, 3))
            click.echo(f"{case.name}: {contender.name} {_number(figure)} {case.unit}", err=True)
    return figures


def _summary(case: Case, figures: dict[str, list[float]]) -> dict[str, Any]:
    medians = {name: statistics.median(each) for name, each in figures.items()}
    ours = medians.pop(case.ours.name)
    against = {
        name: {"figure": theirs, "ratio": round(case.ratio(ours, theirs), 2)}
        for name, theirs in medians.items()
    }
    first = against[case.peers[0].name]
    return {
        "case": case.name,
        "headrace": ours,
        "peer": first["figure"],
        "ratio": first["ratio"],
        "target": case.target,
        "unit": case.unit,
        "peers": against,
        "runs": figures,
    }


def _table(results: list[dict[str, Any]]) -> Table:
    table = Table("Case", "Unit", "Peer", box=None)
    for heading in ("Headrace", "The peer", "Ratio", "Target"):
        table.add_column(heading, justify="right")
    for result in results:
        for place, (name, peer) in enumerate(result["peers"].items()):
            target = (
                f"{result['target']:g}{' (missed)' * (peer['ratio'] < result['target'])}"
                if place == 0
                else ""
            )
            figures = _number(result["headrace"]), _number(peer["figure"]), f"{peer['ratio']:.2f}"
            table.add_row(result["case"], result["unit"], name, *figures, target)
    return table


def _number(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"


main()
