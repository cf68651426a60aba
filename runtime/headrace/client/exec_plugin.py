"""Runs a kubeconfig's credential plugin as kubectl does.

The library's own way hides the plugin's prompts, and goes on with no credentials when it fails.
"""

import asyncio
import json
import os
import shutil
from base64 import b64encode
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import msgspec

Json = dict[str, Any]

_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)
_EXTENSION = "client.authentication.k8s.io/exec"


class PluginError(Exception):
    """The plugin gave no credentials."""


class Credentials(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Reply(msgspec.Struct, rename="camel"):
    api_version: str
    status: Credentials


async def run_plugin(plugin: Json, folder: Path, cluster: Json) -> Credentials:
    """`folder` holds the kubeconfig that names the plugin, and `cluster` comes from `cluster_info`."""
    name = plugin["command"]
    environment = os.environ | {each["name"]: each["value"] for each in plugin.get("env") or ()}
    program = shutil.which(folder / name if os.sep in name else name)
    if program is None:
        raise PluginError(f"the plugin {name} is not installed. {plugin.get('installHint') or ''}".strip())
    interactive = _may_prompt(plugin)
    spec = {"interactive": interactive} | ({"cluster": cluster} if plugin.get("provideClusterInfo") else {})
    request = {"kind": "ExecCredential", "apiVersion": plugin["apiVersion"], "spec": spec}
    process = await asyncio.create_subprocess_exec(
        program,
        *plugin.get("args") or (),
        env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
        stdin=None if interactive else DEVNULL,  # Otherwise it may hold the messages of `publish -f -`.
        stdout=PIPE,
    )
    printed, _ = await process.communicate()
    if process.returncode:
        raise PluginError(f"the plugin {name} failed with exit code {process.returncode}")
    try:
        return _credentials_in(printed, plugin["apiVersion"])
    except (msgspec.DecodeError, ValueError) as error:
        raise PluginError(f"the plugin {name} printed no valid ExecCredential: {error}") from None


def cluster_info(cluster: Json, authority: str | None) -> Json:
    """What `provideClusterInfo` tells a plugin. `authority` is the path of the cluster's CA."""
    info = {field: cluster[field] for field in _CLUSTER_FIELDS if cluster.get(field)}
    if authority:
        info["certificate-authority-data"] = b64encode(Path(authority).read_bytes()).decode()
    extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
    return info | {"config": extensions.get(_EXTENSION)}


def _may_prompt(plugin: Json) -> bool:
    mode = plugin.get("interactiveMode")
    if mode == "Always" and not os.isatty(0):
        raise PluginError(f"the plugin {plugin['command']} must prompt, and standard input is not a terminal")
    return mode != "Never" and os.isatty(0)


def _credentials_in(printed: bytes, version: str) -> Credentials:
    reply = msgspec.json.decode(printed, type=_Reply)
    if reply.api_version != version:
        raise ValueError(f"it has the apiVersion {reply.api_version}, and the kubeconfig asks for {version}")
    credentials = reply.status
    if bool(credentials.client_certificate_data) != bool(credentials.client_key_data):
        raise ValueError("it has only one of clientCertificateData and clientKeyData")
    if not (credentials.token or credentials.client_key_data):
        raise ValueError("it has neither a token nor a certificate")
    return credentials
