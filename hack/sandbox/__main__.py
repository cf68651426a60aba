"""`make sandbox`: keeps a sandbox up, with the examples and the console, until Ctrl-C."""

import signal
from contextlib import suppress

from hack.cluster import HEADRACE, REPOSITORY, Cluster
from hack.console import Console
from hack.demo import new_sandbox, send_orders
from hack.tools import tool

INSTRUCTIONS = """
The sandbox is up. In another terminal:

  export KUBECONFIG={sandbox.kubeconfig}
  export PATH={headrace.parent}:{kubectl.parent}:$PATH
  kubectl get queues,flows

Console  {console}
Gateway  {sandbox.gateway_url}
Logs     {sandbox.folder}, and the workers' in pods/ below it

The other examples have a namespace each, and wait there for their Secrets.
Ctrl-C stops it and deletes all of its data."""


def apply_other_examples(cluster: Cluster) -> None:
    """Without their Secrets, so that they can be opened in the console and reach no server."""
    for secrets in sorted(REPOSITORY.glob("examples/*/secrets.yaml")):
        example = secrets.parent
        manifests = (file for file in example.glob("*.yaml") if "kind: Secret" not in file.read_text())
        cluster.kubectl("create", "namespace", example.name)
        cluster.kubectl("apply", "-n", example.name, *(f"--filename={file}" for file in manifests))


with suppress(KeyboardInterrupt), new_sandbox() as sandbox:
    send_orders(sandbox)
    apply_other_examples(sandbox)
    with Console(sandbox.folder, "--kubeconfig", sandbox.kubeconfig) as console:
        text = INSTRUCTIONS.format(
            sandbox=sandbox, console=console.address(), headrace=HEADRACE, kubectl=tool("kubectl")
        )
        print(text, flush=True)
        signal.pause()
