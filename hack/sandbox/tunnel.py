"""Carries the API server's service proxy to this machine.

Kubernetes refuses loopback addresses for endpoints. So a sandbox pod has an address that nothing
dials: the API server is told to reach the cluster through this tunnel, which keeps only the port.
"""

import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POD_ADDRESS = "192.0.2.1"  # Reserved for documentation by RFC 5737.


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128  # The API server does not wait when a Unix socket's backlog is full.


class _Connect(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        _, target, _ = self.rfile.readline().split()
        while self.rfile.readline().strip():
            pass
        port = int(target.rpartition(b":")[2])
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            _relay(self.connection, server)


def _relay(one: socket.socket, other: socket.socket) -> None:
    peer = {one: other, other: one}
    while True:
        for source in select.select(peer, [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            peer[source].sendall(data)


@contextmanager
def tunnel(address: Path) -> Iterator[dict[str, object]]:
    """Serves at a Unix socket, and yields the API server's configuration for it."""
    with _Server(str(address), _Connect) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(address)}}}
        try:
            yield {
                "apiVersion": "apiserver.k8s.io/v1beta1",
                "kind": "EgressSelectorConfiguration",
                "egressSelections": [{"name": "cluster", "connection": connection}],
            }
        finally:
            server.shutdown()
