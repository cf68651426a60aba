"""TLS for the built-in NATS.

Ed25519 signatures are deterministic, so these certificates are the same whenever they are made. They do not
expire: their keys derive from the root seed, which is what has to be kept secret.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from headrace.broker.access.keys import Keys

_AUTHORITY = "headrace-ca"
_SERVER = "headrace-nats"


def authority(keys: Keys) -> str:
    """The certificate that clients trust, as PEM."""
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return _certificate(
        keys, _AUTHORITY, [(x509.BasicConstraints(ca=True, path_length=0), True), (usage, True)]
    )


def server_files(keys: Keys, hosts: Sequence[str]) -> dict[str, str]:
    """What a server presents to clients and to the other servers, by file name."""
    names = x509.SubjectAlternativeName([_host_name(host) for host in hosts])
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    key = _key(keys, _SERVER).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return {
        "ca.crt": authority(keys),
        "tls.crt": _certificate(keys, _SERVER, [(names, False), (usage, False)]),
        "tls.key": key.decode(),
    }


def _certificate(keys: Keys, subject: str, extensions: list[tuple[x509.ExtensionType, bool]]) -> str:
    signer, public = _key(keys, _AUTHORITY), _key(keys, subject).public_key()
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(f"CN={_AUTHORITY}"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
        public_key=public,
        serial_number=int.from_bytes(keys.derive("serial", subject)[:16]),
        not_valid_before=datetime(2020, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    )
    for extension, critical in (
        *extensions,
        (x509.SubjectKeyIdentifier.from_public_key(public), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ):
        builder = builder.add_extension(extension, critical)
    return builder.sign(signer, None).public_bytes(Encoding.PEM).decode()


def _key(keys: Keys, subject: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(keys.derive("tls", subject))


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
