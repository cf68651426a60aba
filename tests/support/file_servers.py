"""Real S3 (SeaweedFS) and SFTP (OpenSSH) servers on loopback."""

import atexit
import getpass
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import asyncssh
from obstore.exceptions import BaseError
from obstore.store import S3Store

from hack.process import Process, free_port, listens
from hack.tools import conda_prefix


@dataclass
class S3Server:
    endpoint: str
    bucket = "files"
    key_id = "test-key-id"
    secret_key = "test-secret-key"

    def secret(self, folder: str = "") -> dict[str, str]:
        """The values of a connection to the bucket."""
        return {
            "url": f"s3://{self.bucket}/{folder}",
            "endpoint": self.endpoint,
            "accessKeyId": self.key_id,
            "secretAccessKey": self.secret_key,
        }

    def store(self, folder: str | None = None) -> S3Store:
        return S3Store(
            self.bucket,
            prefix=folder,
            endpoint=self.endpoint,
            access_key_id=self.key_id,
            secret_access_key=self.secret_key,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )


@dataclass
class SftpServer:
    port: int
    username: str
    private_key: str
    known_hosts: str
    served: Path

    def new_folder(self) -> Path:
        """A local folder that the server's user may write to."""
        folder = self.served / secrets.token_hex(4)
        folder.mkdir()
        folder.chmod(0o777)
        return folder

    def secret(self, folder: Path) -> dict[str, str]:
        """The values of a connection to that folder."""
        return {
            "url": f"sftp://127.0.0.1:{self.port}{folder}",
            "username": self.username,
            "privateKey": self.private_key,
            "knownHosts": self.known_hosts,
        }


@cache
def shared_s3_server() -> S3Server:
    """Kept until the process ends, because a new SeaweedFS holds up writes for its first 15 s."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(_s3_server())


@contextmanager
def _s3_server() -> Iterator[S3Server]:
    listeners = [
        f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    ]
    ports = {listener: free_port() for listener in listeners}
    server = S3Server(f"http://127.0.0.1:{ports['s3.port']}")
    keys = {"accessKey": server.key_id, "secretKey": server.secret_key}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as last:
        last.callback(_remove_sockets, ports.values())
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        Path(scratch, "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = ports | {
            "dir": scratch,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.electionTimeout": "1s",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{scratch}/filer.sock",
            "s3": "true",
            "s3.config": f"{scratch}/s3.json",
            "s3.localSocket": f"{scratch}/s3.sock",
            "s3.port.iceberg": 0,
        }
        weed = [conda_prefix("seaweedfs") / "bin/weed", "-logtostderr"]  # and not to files in /tmp
        command = [*weed, "server", *(f"-{flag}={value}" for flag, value in flags.items())]
        with Process(command, Path(scratch, "seaweedfs.log"), ready=lambda: _accepts_writes(server)):
            yield server


def _remove_sockets(ports: Iterable[int]) -> None:
    """No flag moves these into the scratch folder."""
    for port in ports:
        for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
            leftover.unlink()


@contextmanager
def sftp_server() -> Iterator[SftpServer]:
    port = free_port()
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    # As root, sshd wants an account of its own, so there it runs as `daemon`, from a copy it can read.
    user = "daemon" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        programs = shutil.copytree(conda_prefix("openssh"), home / "openssh", symlinks=True)
        (home / "served").mkdir()
        (home / "host_key").touch(0o600)
        host_key.write_private_key(home / "host_key")
        user_key.write_public_key(home / "authorized_keys")
        if user:
            for path in (home, home / "host_key"):
                shutil.chown(path, user)
        settings = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": home / "host_key",
            "AuthorizedKeysFile": home / "authorized_keys",
            "SshdSessionPath": programs / "libexec/sshd-session",
            "SshdAuthPath": programs / "libexec/sshd-auth",
            "Subsystem": "sftp internal-sftp",
            "ForceCommand": "internal-sftp",
            "AuthenticationMethods": "publickey",
            "DisableForwarding": "yes",
            "PerSourcePenalties": "no",
            "StrictModes": "no",
            "PidFile": "none",
        }
        (home / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
        command = [*as_user, programs / "bin/sshd", "-D", "-e", "-f", home / "config"]
        with Process(command, home / "sshd.log", ready=lambda: listens(port)):
            yield SftpServer(
                port,
                user or getpass.getuser(),
                user_key.export_private_key().decode(),
                f"[127.0.0.1]:{port} {host_key.export_public_key().decode()}",
                home / "served",
            )


def _accepts_writes(server: S3Server) -> bool:
    """SeaweedFS makes a bucket when an administrator first writes to it."""
    try:
        server.store().put("ready", b"ready")
    except (OSError, BaseError):
        return False
    return True
