"""Times the console's pages on a large namespace, in the sandbox: `python -m benchmarks.console`."""

import shutil
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import click
from playwright.sync_api import sync_playwright

from hack.process import wait_for
from hack.sandbox.sandbox import Sandbox
from tests.support.console import Console, Tab
from tests.support.namespace import Namespace, is_ready

RUNS = 5
DRAG_MOVES = 120
FINISHED_JOBS = 10_000

# Each page, and what is on screen once it has its data.
PAGES = {
    "queues": "tbody tr",
    "queues/queue-0": "[aria-label=Jobs] tbody tr",
    "flows": "tbody tr",
    "journal": "tbody tr",
    "flows/long": ".react-flow__edge",
}
WATCH_FRAMES = """() => {
  window.frameTimes = [];
  const tick = (now) => { frameTimes.push(now); requestAnimationFrame(tick); };
  requestAnimationFrame(tick);
}"""


def resource(kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": "headrace.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def fill(namespace: Namespace, queues: int, jobs: int, steps: int) -> None:
    chain = [{"name": f"step-{n}", "set": {"fields": {f"f{n}": f"message.id + {n}"}}} for n in range(steps)]
    items = [resource("Queue", f"queue-{n}", workers=0, group=f"group-{n % 9}") for n in range(queues)]
    items[-1]["spec"] |= {"workers": 100, "workersPerPod": 100}
    busy = items[-1]["metadata"]["name"]
    items.append(resource("Flow", "long", queue="queue-0", trigger={"consume": {}}, steps=chain))
    items.append(resource("Flow", "short", queue=busy, trigger={"consume": {}}, steps=chain[:1]))
    namespace.apply({"apiVersion": "v1", "kind": "List", "items": items})
    wait_for(lambda: all(map(is_ready, namespace.all("queue"))), "the queues", timeout=900)
    for queue, count in ((busy, FINISHED_JOBS), ("queue-0", jobs)):
        lines = "".join(f'{{"id": {n}, "status": "paid"}}\n' for n in range(count))
        namespace.headrace("publish", queue, "-f", "-", input=lines)
    namespace.wait("flow", "short", lambda flow: flow["status"]["runs"]["completed"] == FINISHED_JOBS)


def report(what: str, work: Callable[[], object]) -> None:
    def milliseconds() -> float:
        started = time.perf_counter()
        work()
        return (time.perf_counter() - started) * 1000

    times = [milliseconds() for _ in range(RUNS)]
    click.echo(f"{what:24} median {statistics.median(times):4.0f} ms, worst {max(times):4.0f} ms")


def drag(tab: Tab) -> None:
    tab.step("step-2").hover()
    tab.page.mouse.down()
    tab.page.evaluate(WATCH_FRAMES)
    tab.page.mouse.move(1200, 600, steps=DRAG_MOVES)
    times = tab.page.evaluate("frameTimes")
    tab.page.mouse.up()
    cuts = statistics.quantiles([later - earlier for earlier, later in pairwise(times)], n=20)
    click.echo(f"{'a frame of a drag':24} median {cuts[9]:4.0f} ms, 95th percentile {cuts[18]:4.0f} ms")


def measure(tab: Tab) -> None:
    for path, ready in PAGES.items():

        def load(path: str = path, ready: str = ready) -> None:
            tab.open(path)
            tab.page.wait_for_function("(ready) => document.querySelector(ready)", arg=ready)

        report(path, load)
    drag(tab)
    tab.step("step-1").dblclick()
    tab.field("Value of f1").focus()
    report("a key in a step's form", lambda: tab.press("1"))


@click.command()
@click.option("--queues", default=500, show_default=True)
@click.option("--jobs", default=1_000_000, show_default=True)
@click.option("--steps", default=100, show_default=True)
def main(queues: int, jobs: int, steps: int) -> None:
    with Sandbox() as sandbox, sync_playwright() as playwright:
        namespace = Namespace.create(sandbox)
        fill(namespace, queues, jobs, steps)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Console(sandbox.folder, "--kubeconfig", sandbox.kubeconfig) as console:
            measure(Tab(browser.new_page(viewport={"width": 1440, "height": 900}), console, namespace.name))


if __name__ == "__main__":
    main()
