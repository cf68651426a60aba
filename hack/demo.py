"""`make demo`: sends the orders of examples/orders through two queues, showing each command."""

import os
import shlex
import signal

from hack.cluster import REPOSITORY, Cluster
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


def new_sandbox() -> Sandbox:
    """A sandbox for a command, which cleans up on SIGTERM as on Ctrl-C."""
    os.chdir(REPOSITORY)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd, the Kubernetes API server, NATS and Headrace on loopback...", flush=True)
    return Sandbox()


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
