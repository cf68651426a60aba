"""`headrace doctor`."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from headrace.cli.commands.diagnosis import (
    Finding,
    Level,
    Remark,
    Resource,
    about_flow,
    about_leader,
    about_pod,
    about_queue,
)
from headrace.cli.output.printing import print_table, show
from headrace.cli.output.words import count
from headrace.cli.remote import Remote, names_of, with_remote
from headrace.client import ApiError
from headrace.client.errors import GATEWAY_BLOCKED

if TYPE_CHECKING:
    from headrace.client import Client
    from headrace.client.cluster import Cluster

_OWN_PODS = "app.kubernetes.io/name=headrace,app.kubernetes.io/component in (operator,gateway,nats)"
_GATEWAY_REMEDIES = {
    401: "the Secret's token is out of date; is the operator running?",
    503: "look at the gateway's pods and those of NATS, in the namespace where Headrace is installed",
}


@click.command()
@click.argument("queue", required=False, shell_complete=names_of("queues"))
@with_remote
async def command(remote: Remote, queue: str | None) -> None:
    """Check the install, and the namespace's queues and flows; or only QUEUE and its flows.

    It exits with 1 if it finds a problem, and with 0 if there are warnings at most.
    """
    findings = [finding async for finding in _examine(remote, queue)]
    rows = [(finding.level, finding.subject, finding.text) for finding in findings]
    show(remote.output, findings, lambda: print_table(["LEVEL", "SUBJECT", "FINDING"], rows))
    if any(finding.level is Level.PROBLEM for finding in findings):
        raise click.exceptions.Exit(1)


async def _examine(remote: Remote, only: str | None) -> AsyncIterator[Finding]:
    try:
        cluster, scope = await remote.cluster(), await remote.scope()
        queues, flows = await asyncio.gather(cluster.items("queues", scope), cluster.items("flows", scope))
    except ApiError as error:
        missing = "Headrace's CRDs are not installed; install its chart"
        yield Finding(Level.PROBLEM, "cluster", missing if error.status == 404 else str(error))
        return
    yield Finding(Level.OK, "cluster", f"context {cluster.context} has Headrace's CRDs")
    for level, text in await _about_install(cluster):
        yield Finding(level, "install", text)

    if only:
        queues = [queue for queue in queues if queue["metadata"]["name"] == only]
        flows = [flow for flow in flows if flow["spec"]["queue"] == only]
    if not queues:
        where = f"namespace {scope}" if scope else "any namespace"
        level, what = (Level.PROBLEM, f"Queue {only}") if only else (Level.WARNING, "Queue")
        yield Finding(level, "cluster", f"there is no {what} in {where}")

    clients: dict[str, Client] = {}
    for namespace in sorted({queue["metadata"]["namespace"] for queue in queues}):
        subject = "gateway" if scope else f"{namespace}/gateway"
        try:
            client = await remote.client(namespace)
            await client.queues()
        except ApiError as error:
            level, text = _about_gateway(error)
            yield Finding(level, subject, text)
        else:
            clients[namespace] = client
            yield Finding(Level.OK, subject, "takes the namespace's token, and reaches NATS")

    for queue in queues:
        remarks = [*about_queue(queue), *await _about_work(cluster, clients, queue)]
        for finding in _findings(scope, "queue", queue, remarks):
            yield finding
    for flow in flows:
        for finding in _findings(scope, "flow", flow, about_flow(flow)):
            yield finding


def _about_gateway(error: ApiError) -> Remark:
    if error.reason == GATEWAY_BLOCKED:
        return Level.PROBLEM, str(error)
    if error.status == 403:  # as for those who have only the role view
        return Level.WARNING, f"is not examined: {error}"
    remedy = _GATEWAY_REMEDIES.get(error.status, "look at the pods of the operator and the gateway")
    return Level.PROBLEM, f"{error}; {remedy}"


async def _about_install(cluster: "Cluster") -> list[Remark]:
    """Headrace's own pods, wherever it is installed."""
    try:
        leases = await cluster.items("leases", None, fieldSelector="metadata.name=headrace-operator")
        pods = await cluster.items("pods", None, labelSelector=_OWN_PODS)
    except ApiError as error:
        if error.status != 403:
            raise
        return [(Level.OK, "its own pods are not examined, which takes rights in every namespace")]
    remarks = [*about_leader(leases, datetime.now(UTC)), *(each for pod in pods for each in about_pod(pod))]
    return remarks or [(Level.OK, "an operator leads, and no pod of Headrace's own is failing")]


async def _about_work(cluster: "Cluster", clients: dict[str, "Client"], queue: Resource) -> list[Remark]:
    """Findings from the queue's pods and its first jobs."""
    namespace, name = queue["metadata"]["namespace"], queue["metadata"]["name"]
    jobs = queue.get("status", {}).get("jobs", {})
    remarks: list[Remark] = []
    try:
        if (client := clients.get(namespace)) and (jobs.get("waiting") or jobs.get("blocked")):
            for job in (await client.jobs(name, state="blocked", limit=1))["jobs"]:
                remarks.append((Level.PROBLEM, f"job {job['id']} blocks others; redrive or cancel it"))
            if not jobs.get("running"):
                for job in (await client.jobs(name, state="waiting", limit=1))["jobs"]:
                    waiting = count(jobs["waiting"], "waiting job")
                    remarks.append((Level.WARNING, f"has {waiting} and runs none: {job['reason']}"))
        pods = await cluster.items("pods", namespace, labelSelector=f"headrace.dev/queue={name}")
        remarks += [remark for pod in pods for remark in about_pod(pod)]
    except ApiError as error:
        remarks.append((Level.WARNING, f"could not be examined in full: {error}"))
    return remarks


def _findings(scope: str | None, kind: str, resource: Resource, remarks: Iterable[Remark]) -> list[Finding]:
    metadata = resource["metadata"]
    subject = f"{kind}/{metadata['name']}" if scope else f"{metadata['namespace']}/{kind}/{metadata['name']}"
    return [Finding(level, subject, text) for level, text in list(remarks) or [(Level.OK, "is ready")]]
