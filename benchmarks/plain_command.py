"""The baseline of each command: an unchecked script that does its job with the same libraries.

`plain_command.py WORD ARGUMENT...`. Each word imports only what it needs, and prints the raw answer.
"""

import json
import sys


def completion():
    import click
    from click.shell_completion import BashComplete

    print(BashComplete(click.Command("plain"), {}, "plain", "_PLAIN_COMPLETE").source())


def options():
    import click

    click.Command("plain", params=[click.Option(["--state"])]).main(["--help"])


def validate(file):
    from ruamel.yaml import YAML

    from headrace.spec import Flow, Queue

    with open(file) as text:  # noqa: PTH123
        for manifest in YAML(typ="safe", pure=True).load_all(text):
            {"Flow": Flow, "Queue": Queue}[manifest["kind"]].model_validate(manifest)


def test(manifest, file):
    """Reads the manifest, and then does in plain Python what its flow does."""
    validate(manifest)
    with open(file) as lines:  # noqa: PTH123
        print([{"id": json.loads(line)["id"]} for line in lines][:100])


class Remote:
    def __init__(self, session, server, namespace):
        self.session, self.server, self.namespace = session, server, namespace
        self.resources = f"{server}/apis/headrace.dev/v1alpha1/namespaces/{namespace}"
        self.tokens = None

    async def ask(self, method, url, body=None, **headers):
        async with self.session.request(method, url, data=body, headers=headers) as reply:
            return json.loads(await reply.read())

    async def secret(self, name):
        url = f"{self.server}/api/v1/namespaces/{self.namespace}/secrets/{name}"
        return (await self.ask("GET", url))["data"]

    async def gateway(self, method, path, body=None, kind="application/json"):
        from base64 import b64decode

        self.tokens = self.tokens or await self.secret("headrace-access")
        home, service = b64decode(self.tokens["service"]).decode().split("/")
        url = (
            f"{self.server}/api/v1/namespaces/{home}/services/{service}/proxy/v1/namespaces/{self.namespace}"
        )
        token = f"Bearer {b64decode(self.tokens['manage']).decode()}"
        return await self.ask(
            method, url + path, body, **{"X-Headrace-Authorization": token, "Content-Type": kind}
        )

    async def search(self, path):
        pages = [await self.gateway("GET", path)]
        while pages[-1]["next"]:
            pages.append(await self.gateway("GET", f"{path}&cursor={pages[-1]['next']}"))
        return pages

    async def redrive(self, queue):
        done = {"next": None}
        while True:
            body = json.dumps({"all": True, "cursor": done["next"]})
            if not (done := await self.gateway("POST", f"/queues/{queue}/redrive", body))["next"]:
                return done

    async def publish(self, queue, file):
        with open(file, "rb") as lines:  # noqa: PTH123
            while batch := b"".join(lines.readlines(1 << 20)):
                await self.gateway("POST", f"/queues/{queue}/messages", batch, "application/jsonl")

    async def wait(self, flow, body):
        [job] = (await self.gateway("POST", f"/flows/{flow}/runs", body))["jobs"]
        return await self.gateway("GET", f"/flows/{flow}/result?job={job['id']}&wait=20s")

    async def queues(self):
        return await self.ask("GET", f"{self.resources}/queues")

    async def doctor(self):
        pods = await self.ask("GET", f"{self.server}/api/v1/pods")
        flows = await self.ask("GET", f"{self.resources}/flows")
        return [pods, flows, await self.queues(), await self.gateway("GET", "/queues")]

    async def patch(self, queue, body):
        from asyncio import sleep

        kind = {"Content-Type": "application/merge-patch+json"}
        generation = (await self.ask("PATCH", f"{self.resources}/queues/{queue}", body, **kind))["metadata"][
            "generation"
        ]
        while not (await self.gateway("GET", f"/queues/{queue}/in-force?generation={generation}"))["inForce"]:
            await sleep(0.02)

    async def rotate(self):
        from asyncio import sleep

        old = await self.secret("headrace-view")
        await self.gateway("POST", "/rotate", '{"key": "view"}')
        while await self.secret("headrace-view") == old:
            await sleep(0.02)

    async def console(self):
        from asyncio import Event

        from aiohttp import web

        await (runner := web.AppRunner(web.Application())).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        print(runner.addresses, flush=True)
        await Event().wait()


async def remotely(namespace, word, *arguments):
    import aiohttp
    from kubernetes.aio.client import Configuration
    from kubernetes.aio.client.rest import RESTClientObject
    from kubernetes.aio.config import load_kube_config

    await load_kube_config(client_configuration=(settings := Configuration()))
    connector = aiohttp.TCPConnector(ssl=RESTClientObject(settings).ssl_context)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        print(json.dumps(await getattr(Remote(session, settings.host, namespace), word)(*arguments)))


if hasattr(Remote, sys.argv[1]):
    import asyncio

    asyncio.run(remotely("bench", *sys.argv[1:]))
else:
    globals()[sys.argv[1]](*sys.argv[2:])
