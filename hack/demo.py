"""`make demo`: sends the orders of examples/orders through two queues, showing each command."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hack.cluster import REPOSITORY, Cluster, CommandFailed
from hack.sandbox.sandbox import Sandbox

STEPS = (
    "kubectl apply -f examples/orders/orders.yaml",
    "kubectl wait --for=condition=Ready queues,flows --all --timeout=120s",
    "headrace publish orders -f examples/orders/orders.jsonl",
    "kubectl wait --for=jsonpath={.status.runs.completed}=5 flow/import-orders --timeout=120s",
    "kubectl wait --for=jsonpath={.status.runs.completed}=4 flow/write-invoices --timeout=120s",
    "kubectl get queues,flows,pods",
    "headrace journal",
)


@contextmanager
def new_sandbox() -> Iterator[Sandbox]:
    """A sandbox for a command: it cleans up on SIGTERM as on Ctrl-C, and shows its logs if a step fails."""
    os.chdir(REPOSITORY)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd, the Kubernetes API server, NATS and Headrace on loopback...", flush=True)
    with Sandbox() as sandbox:
        try:
            yield sandbox
        except CommandFailed as error:
            logs = "".join(f"\n{name}:\n{text}" for name, text in sandbox.recent_logs().items())
            sys.exit(f"{logs}\nFailed: {error}")


def send_orders(cluster: Cluster) -> None:
    for step in STEPS:
        print(f"\n$ {step}", flush=True)
        program, *args = shlex.split(step)
        done = {"kubectl": cluster.kubectl, "headrace": cluster.headrace}[program](*args)
        print(done.stdout + done.stderr, end="", flush=True)


if __name__ == "__main__":
    with new_sandbox() as sandbox:
        send_orders(sandbox)
    print("\nDone, and cleaned up. `make sandbox` keeps it running, with the console.")
