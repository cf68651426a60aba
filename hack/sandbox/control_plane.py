"""Real etcd, API server and controller manager on loopback, with Headrace's CRDs."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import trustme

from hack.cluster import REPOSITORY, Cluster
from hack.process import Process, free_port, listens, wait_for
from hack.sandbox.tunnel import tunnel
from hack.tools import tool

CONTROLLERS = (
    "clusterrole-aggregation,deployment,endpoint,garbagecollector,namespace,replicaset,serviceaccount"
)


class ControlPlane(Cluster):
    """A context manager. State and logs are in `folder`, which is deleted on exit."""

    def __init__(self) -> None:
        self._running = ExitStack()
        # Not pytest's folder: the path of a Unix socket must be short.
        self.folder = Path(self._running.enter_context(tempfile.TemporaryDirectory(prefix="headrace-")))
        self.authority = trustme.CA()
        self._port = free_port()
        self.authority.cert_pem.write_to_path(self.folder / "ca.crt")
        super().__init__(self.kubeconfig_for("admin", group="system:masters"))

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._running.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def kubeconfig_for(self, user: str, group: str = "users") -> Path:
        """A kubeconfig for a user who has only the rights that are then bound to that name."""
        name = user.replace(":", "-")  # A colon would split KUBECONFIG.
        login = self.authority.issue_cert("sandbox", common_name=user, organization_name=group)
        certificate, key, kubeconfig = (self.folder / f"{name}.{end}" for end in ("crt", "key", "kubeconfig"))
        login.cert_chain_pems[0].write_to_path(certificate)
        login.private_key_pem.write_to_path(key)
        server = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority": f"{self.folder}/ca.crt",
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "clusters": [{"name": "sandbox", "cluster": server}],
            "users": [
                {"name": user, "user": {"client-certificate": str(certificate), "client-key": str(key)}}
            ],
        }
        kubeconfig.write_text(json.dumps(config))
        return kubeconfig

    def _start(self) -> None:
        self._start_api_server(self._start_etcd())
        # The CRDs come first: the garbage collector looks for new kinds only every 30 s.
        self.kubectl("apply", "--server-side", "-f", REPOSITORY / "crds")
        # Not `kubectl wait`, which fails on a CRD whose conditions are still null.
        wait_for(lambda: self.kubectl("get", "queues,flows", check=False).returncode == 0, "the CRDs")
        self._start_controller_manager()

    def _start_etcd(self) -> str:
        port = free_port()
        clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        self._start_tool(
            "etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            # This etcd cannot be asked for progress, and without it a new watch of a quiet kind fails.
            "--experimental-watch-progress-notify-interval=250ms",
            "--unsafe-no-fsync",
            "--log-level=warn",
            port=port,
        )
        return clients

    def _start_api_server(self, etcd: str) -> None:
        serving = self.authority.issue_cert("127.0.0.1")
        serving.cert_chain_pems[0].write_to_path(self.folder / "api.crt")
        serving.private_key_pem.write_to_path(self.folder / "api.key")
        egress = self._running.enter_context(tunnel(self.folder / "tunnel"))
        (self.folder / "egress.json").write_text(json.dumps(egress))
        self._start_tool(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=ServiceAccount",
            "--client-ca-file=ca.crt",
            "--tls-cert-file=api.crt",
            "--tls-private-key-file=api.key",
            "--egress-selector-config-file=egress.json",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=api.key",
            "--service-account-signing-key-file=api.key",
            port=self._port,
        )
        wait_for(lambda: self.api.session.get(f"{self.api.url}/readyz").ok, "the API server")

    def _start_controller_manager(self) -> None:
        self._start_tool(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={CONTROLLERS}",
            "--kube-api-qps=200",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _start_tool(self, name: str, *flags: str, port: int | None = None) -> None:
        log = self.folder / f"{name}.log"
        process = Process([tool(name), *flags], log, ready=lambda: port is None or listens(port))
        self._running.enter_context(process)
