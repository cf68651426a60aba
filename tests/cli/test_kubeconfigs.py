"""Each kind of kubeconfig, against a real API server."""

import asyncio
import json
import os
import sys
from contextlib import suppress

import pytest

from headrace.client import ApiError
from headrace.client.cluster import open_cluster
from tests.support.namespace import Namespace
from tests.support.resources import queue


@pytest.fixture(scope="module")
def shop(sandbox):
    namespace = Namespace.create(sandbox)
    namespace.apply(queue(workers=0))
    namespace.kubectl("create", "serviceaccount", "robot")
    namespace.wait_ready("queue", "orders")
    yield namespace
    namespace.delete()


@pytest.fixture
def config(sandbox):
    return json.loads(sandbox.kubeconfig.read_text())


@pytest.fixture
def save(tmp_path):
    def written(config, name="config"):
        (tmp_path / name).write_text(json.dumps(config))
        return str(tmp_path / name)

    return written


@pytest.fixture
async def proxy(monkeypatch):
    """The address of an HTTP proxy, and a list of the requests that it got."""
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    asked = []

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def tunnel(client_reader, client_writer):
        asked.append(await client_reader.readuntil(b"\r\n\r\n"))
        reader, writer = await asyncio.open_connection(*asked[-1].split()[1].decode().split(":"))
        client_writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(client_reader, writer), copy(reader, client_writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", asked


async def queues_seen(kubeconfig, namespace):
    async with open_cluster(kubeconfig) as cluster:
        return [each["name"] for each in await (await cluster.gateway(namespace.name)).queues()]


@pytest.mark.parametrize("kind", ["token", "tokenFile", "exec"])
async def test_a_token_is_taken_from_the_kubeconfig_a_file_or_a_plugin(shop, config, save, tmp_path, kind):
    token = shop.kubectl("create", "token", "robot").stdout.strip()
    version = "client.authentication.k8s.io/v1"
    printed = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({printed!r})"]}
    (tmp_path / "token").write_text(f"{token}\n")
    config["users"][0]["user"] = {kind: {"token": token, "tokenFile": "token", "exec": plugin}[kind]}

    async with open_cluster(save(config)) as cluster:
        review = await cluster.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})

    assert review["status"]["userInfo"]["username"] == f"system:serviceaccount:{shop.name}:robot"


async def test_a_kubeconfig_that_acts_as_another_user_has_only_that_users_rights(shop, config, save):
    other = {"as": "robot", "as-groups": ["a", "b"], "as-user-extra": {"example.com/team": ["x", "y"]}}
    config["users"][0]["user"] |= other

    async with open_cluster(save(config)) as cluster:
        review = await cluster.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})
        with pytest.raises(ApiError, match="may read neither Secret"):
            await cluster.gateway(shop.name)

    user = review["status"]["userInfo"]
    assert (user["username"], user["groups"][:2], user["extra"]) == (
        "robot",
        ["a", "b"],
        other["as-user-extra"],
    )


async def test_several_files_are_merged_and_the_first_current_context_counts(shop, config, save, monkeypatch):
    first = {"current-context": config["current-context"], "users": config.pop("users")}
    files = save(first, "first"), save(config | {"current-context": "other"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))

    assert await queues_seen(None, shop) == ["orders"]


@pytest.mark.parametrize(
    ("named_in", "exempt", "used"),
    [
        ("file", "", True),
        ("environment", "", True),
        ("environment", "127.0.0.1", False),
        ("environment", "a.test, 127.0.0.0/8", False),
        ("environment", "10.0.0.0/8", True),
    ],
)
async def test_a_proxy_is_used(shop, config, save, proxy, monkeypatch, named_in, exempt, used):
    address, asked = proxy
    monkeypatch.setenv("NO_PROXY", exempt)
    if named_in == "file":
        config["clusters"][0]["cluster"]["proxy-url"] = address
    else:
        monkeypatch.setenv("HTTPS_PROXY", address.replace("//", "//ann:pw@"))

    assert await queues_seen(save(config), shop) == ["orders"]
    assert bool(asked) == used
    assert all((b"Basic YW5uOnB3" in request) == (named_in == "environment") for request in asked)


async def test_a_damaged_certificate_is_blamed_on_the_kubeconfig(shop, config, save):
    config["clusters"][0]["cluster"]["certificate-authority-data"] = "b29wcw=="

    with pytest.raises(ApiError, match="cannot use the kubeconfig"):
        await queues_seen(save(config), shop)


async def test_a_login_in_netrc_is_left_alone(shop, config, save, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login anonymous password guest\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    assert await queues_seen(save(config), shop) == ["orders"]
