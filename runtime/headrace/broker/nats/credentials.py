"""How a login is presented to NATS."""

import ssl
from typing import Any

from headrace.broker.access.nkeys import KeyPair
from headrace.broker.nats.protocol import ProtocolClient


def connect_options(
    client: ProtocolClient, jwt: str | None, seed: str | None, ca: str | None
) -> dict[str, Any]:
    """A seed alone logs in as an nkey user, and a JWT alone as a bearer token."""
    options: dict[str, Any] = {}
    if ca:
        options["tls"] = context = ssl.create_default_context(cadata=ca)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go's clients take a CA with no keyUsage too.
    if jwt:
        options["user_jwt_cb"] = jwt.encode
        options["signature_cb"] = lambda _: b""
    if seed:
        key = KeyPair.from_seed(seed)
        client.use_nkey(key.public)
        options["signature_cb"] = lambda nonce: key.sign(nonce).encode()
    return options
