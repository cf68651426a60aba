"""Credential plugins against a real API server, with kubectl as the oracle."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from hack.cluster import HEADRACE
from hack.tools import tool
from headrace.client import ApiError
from headrace.client.cluster import open_cluster

V1 = "client.authentication.k8s.io/v1"

# Notes what it was given, and prints the first of its replies that it has not printed yet.
PLUGIN = f"""#!{sys.executable}
import json, os, pathlib, sys
folder = pathlib.Path(__file__).parent
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
print("Code?", file=sys.stderr)
seen = dict(request=request, typed=sys.stdin.readline(), args=sys.argv[1:], region=os.environ.get("REGION"))
(folder / "seen").write_text(json.dumps(seen))
reply, *rest = json.loads((folder / "replies").read_text())
(folder / "replies").write_text(json.dumps(rest or [reply]))
print(json.dumps(reply)) if reply else sys.exit("the session has expired")
"""


def reply(version=V1, **status):
    return {"kind": "ExecCredential", "apiVersion": version, "status": status}


@pytest.fixture
def certificate(control_plane):
    user = json.loads(control_plane.kubeconfig.read_text())["users"][0]["user"]
    return {
        "clientCertificateData": Path(user["client-certificate"]).read_text(),
        "clientKeyData": Path(user["client-key"]).read_text(),
    }


@pytest.fixture
def kubeconfig(control_plane, tmp_path):
    def written(*replies, user=None, **settings):
        (tmp_path / "plugin").write_text(PLUGIN)
        (tmp_path / "plugin").chmod(0o755)
        (tmp_path / "replies").write_text(json.dumps(replies))
        config = json.loads(control_plane.kubeconfig.read_text())
        extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}
        config["clusters"][0]["cluster"]["extensions"] = [extension]
        plugin = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable"} | settings
        config["users"][0]["user"] = {"exec": plugin} | (user or {})
        (tmp_path / "config").write_text(json.dumps(config))
        return str(tmp_path / "config")

    return written


def run_both(kubeconfig, terminal=False):
    """For kubectl and then headrace: how it ended, and what the plugin saw."""
    results, note = [], Path(kubeconfig).with_name("seen")
    for command in ([tool("kubectl"), "get", "--raw", "/api/v1/namespaces"], [HEADRACE, "queues"]):
        keyboard, stdin = pty.openpty() if terminal else reversed(os.pipe())
        os.write(keyboard, b"123456\n")
        done = subprocess.run(
            [*command, "--kubeconfig", kubeconfig], stdin=stdin, capture_output=True, text=True, timeout=60
        )
        os.close(keyboard), os.close(stdin)
        results.append((done, json.loads(note.read_text()) if note.exists() else None))
        note.unlink(missing_ok=True)
    return results


@pytest.mark.parametrize(
    ("settings", "terminal", "typed"),
    [
        ({"args": ["a b"], "env": [{"name": "REGION", "value": "eu"}]}, True, "123456\n"),
        ({"interactiveMode": "Never"}, True, ""),
        ({"provideClusterInfo": True}, False, ""),
    ],
)
def test_a_plugin_gets_what_kubectl_gives_it(kubeconfig, certificate, settings, terminal, typed):
    (_, expected), (ours, seen) = run_both(kubeconfig(reply(**certificate), **settings), terminal)

    assert ours.returncode == 0, ours.stderr
    assert "Code?" in ours.stderr
    assert seen == expected
    assert seen["typed"] == typed


@pytest.mark.parametrize(
    ("printed", "settings", "causes"),
    [
        (None, {}, ["the session has expired", "exit code 1"]),
        (reply(), {}, ["neither a token nor a certificate"]),
        (reply(V1 + "beta1", token="t"), {}, ["v1beta1"]),
        (reply(token="t"), {"interactiveMode": "Always"}, ["not a terminal"]),
        (None, {"command": "absent-plugin", "installHint": "Ask IT."}, ["not installed. Ask IT."]),
    ],
)
def test_a_plugin_that_fails_ends_the_command(kubeconfig, printed, settings, causes):
    (kubectl, _), (ours, _) = run_both(kubeconfig(printed, **settings))

    assert (kubectl.returncode, ours.returncode) == (1, 1)
    assert all(cause in ours.stderr for cause in causes), ours.stderr


def test_a_login_beside_the_plugin_is_used_in_its_place(kubeconfig, control_plane):
    user = json.loads(control_plane.kubeconfig.read_text())["users"][0]["user"]

    results = run_both(kubeconfig(None, user=user))

    assert [(done.returncode, seen) for done, seen in results] == [(0, None), (0, None)]


async def test_credentials_that_are_refused_are_asked_for_again(kubeconfig, certificate):
    foreign = trustme.CA().issue_cert("someone")
    refused = {
        "clientCertificateData": foreign.cert_chain_pems[0].bytes().decode(),
        "clientKeyData": foreign.private_key_pem.bytes().decode(),
    }
    async with open_cluster(kubeconfig(reply(**refused), reply(**certificate))) as cluster:
        assert await cluster.items("namespaces", None)

    async with open_cluster(kubeconfig(reply(token="expired"), None)) as cluster:
        with pytest.raises(ApiError, match="failed with exit code 1"):
            await cluster.items("namespaces", None)
