"""`make sandbox`: keeps a sandbox up, with the examples and the console, until Ctrl-C."""

import signal
from contextlib import suppress

from hack.cluster import HEADRACE
from hack.demo import new_sandbox, send_orders
from hack.process import Process, wait_for
from hack.tools import tool

INSTRUCTIONS = """
The sandbox is up. In another terminal:

  export KUBECONFIG={sandbox.kubeconfig}
  export PATH={headrace.parent}:{kubectl.parent}:$PATH
  kubectl get queues,flows

Console  {console}
Gateway  {sandbox.gateway_url}
Logs     {sandbox.folder}, and the workers' in pods/ below it

Ctrl-C stops it and deletes all of its data."""

with suppress(KeyboardInterrupt), new_sandbox() as sandbox:
    send_orders(sandbox)
    command = [str(HEADRACE), "console", "--no-browser", "--port=0", f"--kubeconfig={sandbox.kubeconfig}"]
    with Process(command, sandbox.folder / "console.log") as console:
        printed = wait_for(console.log.read_text, "the console").split()
        address = next(word for word in printed if word.startswith("http"))
        text = INSTRUCTIONS.format(
            sandbox=sandbox, console=address, headrace=HEADRACE, kubectl=tool("kubectl")
        )
        print(text, flush=True)
        signal.pause()
