"""A copy in Kubernetes of each token's generation, for when NATS loses its data or gets an older backup.

Tokens derive from the namespace's UID, so the copy stays for as long as the namespace does.
"""

import re
from base64 import b64decode

from headrace.broker.access.tenant import Tenant
from headrace_operator.kube.client import SECRET, Kube

ROTATIONS_SECRET = "headrace-rotations"


def record(tenant: Tenant) -> dict[str, dict[str, str]]:
    """The Secret's values under its name; nothing until a token has been rotated."""
    values = {key: str(generation) for key, generation in tenant.generations.items()}
    return {ROTATIONS_SECRET: values} if values else {}


async def recorded(kube: Kube, namespace: str) -> dict[str, int]:
    secret = await kube.get(SECRET, namespace, ROTATIONS_SECRET) or {}
    values = {key: b64decode(value) for key, value in secret.get("data", {}).items()}
    return {key: int(value) for key, value in values.items() if re.fullmatch(rb"\d{1,9}", value)}
