"""The two resources, whole."""

from typing import Literal

from pydantic import ConfigDict, Field

from headrace.spec.flow import FlowSpec
from headrace.spec.model import Model
from headrace.spec.names import Name
from headrace.spec.queue import QueueSpec
from headrace.spec.status import FlowStatus, QueueStatus


class Metadata(Model):
    """Kubernetes' usual metadata."""

    model_config = ConfigDict(extra="allow")

    name: Name = Field(description="Up to 63 lower-case letters, digits and '-'.")
    namespace: Name | None = Field(None, description="The namespace.")
    labels: dict[str, str] = Field({}, description="The resource's labels.")
    annotations: dict[str, str] = Field({}, description="The resource's annotations.")


class Resource(Model):
    api_version: Literal["headrace.dev/v1alpha1"] = Field(description="The version of this schema.")
    metadata: Metadata


class Queue(Resource):
    """A durable backlog of jobs, and the workers that run them."""

    kind: Literal["Queue"] = Field(description="The kind of resource.")
    spec: QueueSpec = Field(default_factory=QueueSpec)
    status: QueueStatus | None = None


class Flow(Resource):
    """Steps that messages move through. Each run is a job in a Queue."""

    kind: Literal["Flow"] = Field(description="The kind of resource.")
    spec: FlowSpec
    status: FlowStatus | None = None
