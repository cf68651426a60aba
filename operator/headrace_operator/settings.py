"""The operator's HEADRACE_* variables."""

from pathlib import Path
from typing import Annotated

from kubernetes.utils.quantity import parse_quantity
from pydantic import BeforeValidator, Field

from headrace.broker.access.logins import AccessSettings


class Settings(AccessSettings):
    namespace: str  # the operator's own
    pod: str
    image: str
    image_pull_secrets: tuple[str, ...] = ()
    gateway_url: str
    platform_picks_user: bool = False  # as OpenShift does, which refuses a pod that names its own group
    host: str = "0.0.0.0"
    port: int = 8080
    nats_hosts: tuple[str, ...] = ()  # further names for the servers' certificate
    nats_replicas: int = Field(1, ge=1, le=5)
    namespace_quota: Annotated[int, BeforeValidator(lambda text: int(parse_quantity(text)))] = 0  # 0: none
    kubeconfig: Path | None = Field(None, validation_alias="KUBECONFIG")  # None: the pod's service account
