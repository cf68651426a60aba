"""A private authority, and a certificate from it for servers on loopback."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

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


def lax_authority(folder: Path, host: str) -> str:
    """Writes `tls.crt`, `tls.key` and `ca.crt`, and returns the last. Like MySQL's, it has no keyUsage."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "tls")}
    names = {
        "ca": x509.Name.from_rfc4514_string("CN=Test CA"),
        "tls": x509.Name.from_rfc4514_string(f"CN={host}"),
    }
    extensions = {
        "ca": x509.BasicConstraints(True, None),
        "tls": x509.SubjectAlternativeName([x509.DNSName(host)]),
    }
    now, day, pem = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    for name, key in keys.items():
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(
            names["ca"], names[name], key.public_key(), serial, now - day, now + day
        )
        signed = builder.add_extension(extensions[name], critical=name == "ca").sign(
            keys["ca"], hashes.SHA256()
        )
        (folder / f"{name}.crt").write_bytes(signed.public_bytes(pem))
    private = keys["tls"].private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "tls.key").write_bytes(private)
    (folder / "tls.key").chmod(0o600)
    return (folder / "ca.crt").read_text()
