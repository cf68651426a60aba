"""A private authority, and a certificate from it for servers on loopback."""

import ssl
from pathlib import Path

from headrace.broker.access.certificates import server_files
from headrace.broker.access.keys import Keys


def loopback_tls(folder: Path) -> tuple[ssl.SSLContext, str]:
    """What a server presents, and the `ca.crt` that a client needs to trust it."""
    files = server_files(Keys("t" * 64), ["127.0.0.1"])
    for name, content in files.items():
        (folder / name).write_text(content)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    return context, files["ca.crt"]
