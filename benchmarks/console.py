"""Times each page of the console beside a plain one, in the sandbox: `python -m benchmarks.console`.

The plain page is what one would write instead: a server asks Kubernetes and the gateway for what the
console's page shows, and sends it as HTML tables, with no script and no style.
"""

import html
import json
import statistics
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

import click
from playwright.sync_api import Page, sync_playwright

from hack.console import Console
from hack.process import wait_for
from hack.sandbox.sandbox import NAMESPACE, Sandbox
from hack.tools import give_playwright_our_node, tool
from tests.support.namespace import Namespace, is_ready
from tests.support.resources import flow, queue, together

ROWS = 50  # which the console shows of a list at first


class Size(NamedTuple):
    queues: int  # each with a flow
    waiting: int
    finished: int
    steps: int


SIZES = [Size(3, 100, 10, 3), Size(30, 100_000, 1_000, 10), Size(300, 1_000_000, 10_000, 100)]


class View(NamedTuple):
    drawn: str  # a selector for each thing that is on screen once the page has its data
    resources: tuple[str, ...] = ()  # what the plain page asks Kubernetes
    calls: tuple[str, ...] = ()  # and the gateway


PAGES = {
    "queues": View("tbody tr", ("queues",)),
    "queues/queue-0": View(
        "[aria-label=Jobs] tbody tr, [aria-label=Flows] tbody tr, .facts > :last-child dd span:not(:empty)",
        ("queues/queue-0", "flows?fieldSelector=spec.queue=queue-0"),
        ("queues/queue-0", f"queues/queue-0/jobs?state=waiting&limit={ROWS}"),
    ),
    "queues/queue-0/edit": View(".sheet input", ("queues/queue-0",)),
    "flows": View("tbody tr", ("flows",)),
    "flows/long": View(".react-flow__edge", ("flows/long",)),
    "journal": View("tbody tr", ("queues", "flows"), (f"journal?limit={ROWS}",)),
    "journal/run?queue=busy&job=5": View("tbody tr", (), ("journal?queue=busy&job=5",)),
    "notifications": View("tbody tr", ("flows",), ("notifications?limit=100",)),
}

# Gives the page's clock at the end of the first frame in which all the selectors match.
DRAWN = """window.drawn = (selectors) => new Promise((resolve) => {
  const look = () => selectors.split(", ").every((each) => document.querySelector(each))
    ? setTimeout(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
});
window.loaded = window.name && drawn(window.name);"""
FOLLOW_LINK = """async ([address, selectors]) => {
  const started = performance.now();
  history.pushState(null, "", address);
  return await drawn(selectors) - started;
}"""


def grow(namespace: Namespace, before: Size, size: Size) -> None:
    chain = [{"name": f"s{n}", "set": {"fields": {f"f{n}": f"message.id + {n}"}}} for n in range(size.steps)]
    consume, notify = {"consume": {}}, [{"when": ["Completed"], "event": {}}]
    items = [
        queue("busy", workers=100, workersPerPod=100),
        flow("short", queue="busy", trigger=consume, steps=chain[:1], notify=notify),
        flow("long", queue="queue-0", trigger=consume, steps=chain),
    ]
    for n in range(before.queues, size.queues):
        items += [
            queue(f"queue-{n}", workers=0, group=f"group-{n % 9}"),
            flow(f"flow-{n}", queue=f"queue-{n}"),
        ]
    namespace.kubectl("apply", "--server-side", "--validate=false", "-f-", input=json.dumps(together(*items)))
    wait_for(lambda: all(map(is_ready, namespace.all("queue") + namespace.all("flow"))), "all", timeout=900)
    for name, numbers, options in (
        ("busy", range(before.finished, size.finished), ("--id", "{{message.id}}")),
        ("queue-0", range(before.waiting, size.waiting), ()),
    ):
        lines = "".join(f'{{"id": {n}, "status": "paid"}}\n' for n in numbers)
        namespace.headrace("publish", name, "-f", "-", *options, input=lines)
    namespace.wait("flow", "short", lambda it: it["status"]["runs"]["completed"] == size.finished)


def table(answer: dict[str, Any]) -> str:
    """Of a list, its first rows; of a flow, its steps; of anything else, its fields."""
    lists = [value for value in (answer.get("spec") or answer).values() if isinstance(value, list)]
    rows = lists[0][: ROWS if "spec" not in answer else None] if lists else [answer.get("spec") or answer]
    shown = ({"name": row["metadata"]["name"]} | row["spec"] if "metadata" in row else row for row in rows)
    cells = ("".join(f"<td>{html.escape(str(value)[:80])}" for value in row.values()) for row in shown)
    return f"<table>{''.join(f'<tr>{row}' for row in cells)}</table>"


@contextmanager
def plain_pages(namespace: Namespace) -> Iterator[str]:
    api, token = namespace.cluster.api, namespace.secret("headrace-view")["token"]
    gateway = f"api/v1/namespaces/{NAMESPACE}/services/headrace-gateway:80/proxy/v1"

    def get(root: str, path: str) -> Any:
        url = f"{api.url}/{root}/namespaces/{namespace.name}/{path}"
        answer = api.session.get(url, headers={"X-Headrace-Authorization": f"Bearer {token}"})
        answer.raise_for_status()
        return answer.json()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            view = PAGES.get(self.path[1:], View(""))
            answers = [get(gateway, path) for path in view.calls]
            answers += [get("apis/headrace.dev/v1alpha1", path) for path in view.resources]
            page = f"<!doctype html>{''.join(map(table, answers))}<footer></footer>"
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def load(page: Page, address: str, selectors: str) -> float:
    page.evaluate("(selectors) => { window.name = selectors }", selectors)  # It outlasts the document.
    page.goto(address)
    return float(page.evaluate("loaded"))


def measure(ours: Page, home: str, plain: Page, plain_home: str, path: str, runs: int) -> list[float]:
    """Milliseconds by a link from a page that has asked for nothing, by a reload, and for the plain page."""
    times, drawn = [], PAGES[path].drawn
    for _ in range(runs):
        reload = load(ours, f"{home}/{path}", drawn)
        load(ours, f"{home}/queues/none", ".empty h2")
        link = ours.evaluate(FOLLOW_LINK, [f"{home}/{path}", drawn])
        times.append((link, reload, load(plain, f"{plain_home}/{path}", "td, footer")))
    return [statistics.median(each) for each in zip(*times, strict=True)]


@click.command(help=__doc__)
@click.option("--runs", default=5, show_default=True)
def main(runs: int) -> None:
    give_playwright_our_node()
    with (
        Sandbox() as sandbox,
        Console(sandbox.folder, "--kubeconfig", sandbox.kubeconfig) as console,
        sync_playwright() as playwright,
    ):
        namespace = Namespace.create(sandbox)
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=["--disable-gpu"])
        ours, plain = (browser.new_page(viewport={"width": 1440, "height": 900}) for _ in range(2))
        for page in (ours, plain):
            page.add_init_script(DRAWN)
        home = f"{console.origin}/ns/{namespace.name}"
        for before, size in zip([Size(0, 0, 0, 0), *SIZES], SIZES, strict=False):
            grow(namespace, before, size)
            click.echo(f"\n{size}\n{'Milliseconds':32}{'link':>8}{'reload':>8}{'plain':>8}   to plain")
            with plain_pages(namespace) as plain_home:
                ours.goto(console.address())
                plain.goto(plain_home)
                for path in PAGES:
                    link, reload, base = measure(ours, home, plain, plain_home, path, runs)
                    ratios = f"{link / base:6.1f}{reload / base:5.1f}"
                    click.echo(f"{path:32}{link:8.0f}{reload:8.0f}{base:8.0f}{ratios}")


if __name__ == "__main__":
    main()
