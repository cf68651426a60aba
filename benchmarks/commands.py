"""`python -m benchmarks.commands [SIZE]...`."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click
import requests
import yaml

from benchmarks.comparison import Times, only_option, print_times, sizes_argument
from benchmarks.workload import PAD, expect
from hack.cluster import HEADRACE
from hack.process import free_port, listens, wait_for
from hack.sandbox.sandbox import Sandbox
from hack.tools import tool
from headrace.cli import SUMMARIES
from tests.support.namespace import Namespace
from tests.support.resources import flow, queue, together

PLAIN = Path(__file__).with_name("plain_command.py")
WORKERS = {"workers": 100, "workersPerPod": 100}
SHAPE = {"name": "shape", "map": {"fields": {"id": "message.id"}}}
READ = {"name": "read", "readSql": {"url": "postgresql://db/shop", "query": "select 1 id", "cursor": ["id"]}}
RESOURCES = [
    *(queue(name, workers=0) for name in ("long", "sink")),
    queue("done", **WORKERS),
    queue("failing", **WORKERS),
    *(flow(name, queue=name, trigger={"consume": {}}, steps=[SHAPE]) for name in ("done", "failing")),
    flow("sync", queue="sink", steps=[READ]),
]
BARE_OPERATOR = """
import kopf
kopf.on.login()(kopf.login_with_kubeconfig)
for plural in ("queues", "flows"):
    kopf.on.event("headrace.dev", plural)(lambda **_: None)
kopf.run(clusterwide=True, standalone=True, liveness_endpoint="http://127.0.0.1:%d/healthz")
"""


@dataclass
class Case:
    command: str  # `{job}` is what `before` returned; a last word `TAB` asks for completions
    plain: str  # the words for plain_command.py
    before: Callable[[], object] = str  # not timed


def cases(namespace: Namespace, folder: Path, size: int) -> list[Case]:
    """Fills the namespace: `size` jobs wait in `long`, and as many more have run in `done`."""
    token = {"Authorization": f"Bearer {namespace.secret('headrace-access')['manage']}"}
    gateway = f"{namespace.secret('headrace-access')['url']}/v1/namespaces/{namespace.name}"

    def ask(method: str, path: str, body: object = None) -> dict:
        return requests.request(method, gateway + path, json=body, headers=token, timeout=60).json()

    def fill(name: str, file: str = "jobs.jsonl") -> None:
        ask("POST", f"/queues/{name}/purge", {"states": ["waiting", "dead"]})
        namespace.headrace("publish", name, "-f", folder / file)

    def drain(name: str) -> None:
        def busy() -> bool:
            return any(map(ask("GET", f"/queues/{name}")["jobs"].get, ("waiting", "running")))

        wait_for(lambda: not busy(), f"{name} to drain")

    def bury() -> None:
        drain("failing")
        fill("failing", "bad.jsonl")
        drain("failing")
        expect("dead jobs", ask("GET", "/queues/failing")["jobs"]["dead"], size // 10)

    def add_last() -> str:
        return ask("POST", "/queues/long/messages", {"id": -1})["jobs"][0]["id"]

    def set_paused(paused: bool) -> None:
        namespace.kubectl("patch", "queue", "done", "--type=merge", "-p", pause(paused))

    def pause(paused: bool) -> str:
        return json.dumps({"spec": {"paused": paused}})

    (folder / "jobs.jsonl").write_text("".join(f'{{"id":{id},"pad":"{PAD}"}}\n' for id in range(size)))
    (folder / "bad.jsonl").write_text("{}\n" * (size // 10))
    flows = (flow(f"flow-{number}", steps=[dict(SHAPE)]) for number in range(1 + size // 200))
    (folder / "many.yaml").write_text(yaml.safe_dump_all([queue(), *flows]))
    reading = flow(steps=[{"name": "read", "readFile": {"path": "jobs.jsonl"}}, SHAPE])
    (folder / "flow.yaml").write_text(yaml.safe_dump(reading))
    fill("long")
    fill("done")
    drain("done")
    run = """'{"input": {"id": 1}}'"""
    return [
        Case("completion bash", "completion"),
        Case("jobs --st TAB", "options"),
        Case("jobs lo TAB", "queues"),
        Case("validate -f many.yaml", "validate many.yaml"),
        Case("test -f flow.yaml", "test flow.yaml jobs.jsonl"),
        Case("""test done --input '{"id": 1}'""", f"gateway POST /flows/done/trials {run}"),
        Case("console --no-browser --port 0", "console"),
        Case("publish sink 1", "gateway POST /queues/sink/messages 1"),
        Case("publish sink -f jobs.jsonl", "publish sink jobs.jsonl"),
        Case("""start done --input '{"id": 1}'""", f"gateway POST /flows/done/runs {run}"),
        Case("""start done --input '{"id": 1}' --wait""", f"wait done {run}"),
        Case("queues", "queues"),
        Case("jobs long", "gateway GET /queues/long/jobs?limit=50"),
        Case("jobs long --where message.id==7", "search /queues/long/jobs?where=message.id==7"),
        Case("journal", "gateway GET /journal?limit=50"),
        Case("doctor long", "doctor"),
        Case("pause done", f"patch done '{pause(True)}'", lambda: set_paused(False)),
        Case("resume done", f"patch done '{pause(False)}'", lambda: set_paused(True)),
        Case("purge sink --yes", "gateway POST /queues/sink/purge", lambda: fill("sink")),
        Case("cancel long {job}", """gateway POST /queues/long/cancel '{"id": "{job}"}'""", add_last),
        Case("redrive failing --all", "redrive failing", bury),
        Case("state sync", "gateway GET /flows/sync/state"),
        Case("rotate view", "rotate"),
    ]


def seconds(sandbox: Sandbox, *command: str | Path) -> float:
    """Until the process has ended; for the console, until it has printed its address."""
    env = os.environ | {"KUBECONFIG": str(sandbox.kubeconfig)}
    if command[-1] == "TAB":
        words = {"COMP_WORDS": " ".join(map(str, command[:-1])), "COMP_CWORD": str(len(command) - 2)}
        command, env = command[:1], env | words | {"_HEADRACE_COMPLETE": "bash_complete"}
    began, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=env, cwd=sandbox.folder, text=True, **pipes) as process:
        printed = process.stdout.readline() if "console" in command else process.communicate()[0]
        took = time.perf_counter() - began
        expect(f"the exit status of {command}, after {printed[-500:]}", process.poll() or 0, 0)
        process.kill()
    return took


def seconds_to_listen(port: int, env: dict[str, str], *arguments: str) -> float:
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | env, stderr=subprocess.DEVNULL
    ) as process:
        while not listens(port):
            expect("the operator's exit status", process.poll(), None)
            time.sleep(0.005)
        process.kill()
    return time.perf_counter() - began


def operator_start(sandbox: Sandbox) -> tuple[float, float]:
    """Until the probe's port is open, beside kopf with handlers that do nothing."""
    env, port = sandbox.new_operator("second").env, free_port()
    ours = seconds_to_listen(int(env["HEADRACE_PORT"]), env, "-m", "headrace_operator")
    return ours, seconds_to_listen(port, env, "-c", BARE_OPERATOR % port)


@click.command()
@sizes_argument
@only_option
@click.option("--runs", default=1, show_default=True, type=click.IntRange(1), help="The quickest counts.")
def main(sizes: tuple[int, ...], only: str, runs: int) -> None:
    """Times each command beside a plain script, on SIZE jobs in a sandbox, with every write synced."""
    times: Times = {}

    def compare(name: str, pair: Callable[[], tuple[float, ...]]) -> None:
        if only in name:
            ours, plain = zip(*(pair() for _ in range(runs)), strict=True)
            times.setdefault(name, []).append((min(ours), min(plain)))

    def timed(case: Case, words: str, *program: str | Path) -> float:
        return seconds(sandbox, *program, *shlex.split(words.replace("{job}", str(case.before()))))

    with Sandbox(sync="always") as sandbox:
        namespace = Namespace.create(sandbox, "bench")
        namespace.apply(together(*RESOURCES))
        for resource in RESOURCES:
            namespace.wait_ready(resource["kind"], resource["metadata"]["name"])
        ours, plain, kubectl = (
            (HEADRACE, "-n", "bench"),
            (sys.executable, PLAIN),
            (tool("kubectl"), "-n", "bench"),
        )
        for size in sizes:
            every = cases(namespace, sandbox.folder, size)
            expect(
                "commands without a case", SUMMARIES.keys() - {it.command.split()[0] for it in every}, set()
            )
            for case in every:
                compare(
                    case.command, lambda it=case: (timed(it, it.command, *ours), timed(it, it.plain, *plain))
                )
            compare(
                "queues, beside kubectl",
                lambda: (seconds(sandbox, *ours, "queues"), seconds(sandbox, *kubectl, "get", "queues")),
            )
            compare("the operator's start", lambda: operator_start(sandbox))
    print_times(sizes, times)


if __name__ == "__main__":
    main()
