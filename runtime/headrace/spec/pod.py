"""What a Queue may say about its pods: an allow-list that keeps them within Pod Security `restricted`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from headrace.spec.model import Model, Reserved
from headrace.spec.names import Name, ObjectName, Text

Quantity = int | Annotated[str, Field(pattern=r"^[0-9]*\.?[0-9]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$")]
FileMode = Annotated[int, Field(ge=0, le=0o777)]

_OWN_LABELS = Reserved(
    r"^(headrace\.dev/|app\.kubernetes\.io/(name|instance|component|managed-by)$|pod-template-hash$)",
    "Headrace finds its pods by this label",
)
_OWN_ANNOTATIONS = Reserved(
    r"^(headrace\.dev/|controller\.kubernetes\.io/pod-deletion-cost$|container\.apparmor\.security\.)",
    "Headrace keeps this annotation to itself",
)
_OWN_VARIABLES = Reserved("(?i)^HEADRACE_", "variables that start with HEADRACE_ are Headrace's own")
_OWN_VOLUMES = Reserved("^headrace-", "volumes whose name starts with headrace- are Headrace's own")
_OWN_FOLDERS = Reserved(
    r"^/(var|(var/)?run)?/?$|^/(tmp|(var/)?run/headrace)(/|$)",
    "/tmp and /var/run/headrace are Headrace's own; mount elsewhere, such as /data",
)
_UNTIDY_PATHS = Reserved(r"^[^/]|//|/\.\.?(/|$)", "write an absolute path with no '.', '..' or '//'")


class Reference(Model):
    """An object in the same namespace."""

    name: ObjectName = Field(description="The object's name.")


class KeyReference(Reference):
    """One key of a Secret or ConfigMap in the same namespace."""

    key: Text = Field(description="The key within it.")


class OptionalKeyReference(KeyReference):
    """One key of a Secret or ConfigMap in the same namespace."""

    optional: bool | None = Field(None, description="Start the pod even if it is missing.")


class FieldReference(Model):
    """A field of the pod itself."""

    field_path: Text = Field(description="The field.", examples=["spec.nodeName"])
    api_version: str | None = Field(None, description="The version that the path is written for.")


class ValueSource(Model):
    """Where a variable's value comes from."""

    exactly_one_of = ("secret_key_ref", "config_map_key_ref", "field_ref")

    secret_key_ref: OptionalKeyReference | None = Field(None, description="A key of a Secret.")
    config_map_key_ref: OptionalKeyReference | None = Field(None, description="A key of a ConfigMap.")
    field_ref: FieldReference | None = None


class Variable(Model):
    """An environment variable."""

    name: Annotated[Text, Field(max_length=253), _OWN_VARIABLES] = Field(description="The variable's name.")
    value: str | None = Field(None, description="Its value.")
    value_from: ValueSource | None = None


class Resources(Model):
    """The processor time and memory of one pod."""

    requests: dict[str, Quantity] | None = Field(None, description="What the scheduler sets aside.")
    limits: dict[str, Quantity] | None = Field(None, description="The most that the pod may use.")


class KeyFile(Model):
    """One key, as a file."""

    key: Text = Field(description="The key.")
    path: Text = Field(description="The file's path within the volume.")
    mode: FileMode | None = Field(None, description="The file's permissions.")


class KeyFiles(Model):
    items: list[KeyFile] | None = Field(None, description="The keys to show, if not all.")
    default_mode: FileMode | None = Field(None, description="The files' permissions.")
    optional: bool | None = Field(None, description="Start the pod even if the object is missing.")


class ConfigMapVolume(KeyFiles):
    """The keys of a ConfigMap, as files."""

    name: ObjectName = Field(description="The ConfigMap.")


class SecretVolume(KeyFiles):
    """The keys of a Secret, as files."""

    secret_name: ObjectName = Field(description="The Secret.")


class ClaimVolume(Model):
    """A PersistentVolumeClaim. With several pods it must allow them all to attach."""

    claim_name: ObjectName = Field(description="The claim.")
    read_only: bool | None = Field(None, description="Attach it for reading only.")


class EmptyVolume(Model):
    """A folder that lasts as long as the pod."""

    medium: Literal["", "Memory"] | None = Field(None, description="Memory, or the node's disk if empty.")
    size_limit: Quantity | None = Field(None, description="The most that it may hold.")


class DriverVolume(Model):
    """A volume that a CSI driver provides."""

    driver: Text = Field(description="The driver's name.")
    read_only: bool | None = Field(None, description="Attach it for reading only.")
    fs_type: str | None = Field(None, description="The file system.")
    volume_attributes: dict[str, str] | None = Field(None, description="Settings of the driver.")
    node_publish_secret_ref: Reference | None = Field(None, description="A Secret for the driver.")


class Volume(Model):
    """A volume of one of the kinds that cannot reach the node."""

    exactly_one_of = ("persistent_volume_claim", "empty_dir", "config_map", "secret", "csi")

    name: Annotated[Name, _OWN_VOLUMES] = Field(description="What `volumeMounts` calls it.")
    persistent_volume_claim: ClaimVolume | None = None
    empty_dir: EmptyVolume | None = None
    config_map: ConfigMapVolume | None = None
    secret: SecretVolume | None = None
    csi: DriverVolume | None = None


class Mount(Model):
    """Where a volume appears."""

    name: Annotated[Name, _OWN_VOLUMES] = Field(description="One of `volumes`.")
    mount_path: Annotated[Text, Field(max_length=512), _UNTIDY_PATHS, _OWN_FOLDERS] = Field(
        description="The folder in the pod.", examples=["/data"]
    )
    sub_path: str | None = Field(None, description="Mount this part of the volume only.")
    read_only: bool | None = Field(None, description="Mount it for reading only.")


class Toleration(Model):
    """A taint that the pods tolerate."""

    key: str | None = Field(None, description="The taint's key.")
    operator: Literal["Equal", "Exists"] | None = Field(None, description="How the value is compared.")
    value: str | None = Field(None, description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        None, description="The taint's effect."
    )
    toleration_seconds: int | None = Field(None, description="How long a pod stays on a tainted node.")


class Pod(Model):
    """The worker pods, spelled as in a PodSpec. An edit replaces them once their running jobs finish."""

    image: Text | None = Field(None, description="An image built on Headrace's, for Python code of your own.")
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = Field(
        None, description="When the image is pulled."
    )
    image_pull_secrets: list[Reference] = Field([], description="Secrets that hold a registry's login.")
    resources: Resources | None = None
    env: list[Variable] = Field([], max_length=200, description="Environment variables.")
    volumes: list[Volume] = Field([], max_length=32, description="Where files and SQLite databases may lie.")
    volume_mounts: list[Mount] = Field([], max_length=32, description="Where the volumes appear.")
    service_account_name: ObjectName | None = Field(
        None, description="For a `python` step's cloud identity. No Kubernetes token is mounted."
    )
    labels: Annotated[dict[str, str], Field(max_length=64), _OWN_LABELS] = Field(
        {}, description="Further labels."
    )
    annotations: Annotated[dict[str, str], Field(max_length=64), _OWN_ANNOTATIONS] = Field(
        {}, description="Further annotations."
    )
    node_selector: dict[str, str] = Field({}, description="Labels that a node must have.")
    tolerations: list[Toleration] = Field([], description="Taints that the pods put up with.")
    affinity: dict[str, Any] | None = Field(None, description="Nodes and pods to seek or avoid.")
    topology_spread_constraints: list[dict[str, Any]] = Field([], description="How the pods are spread.")
    priority_class_name: ObjectName | None = Field(None, description="The pods' PriorityClass.")

    @model_validator(mode="after")
    def _check_mounts(self) -> Self:
        volumes = [volume.name for volume in self.volumes]
        for mount in self.volume_mounts:
            if volumes.count(mount.name) != 1:
                raise ValueError(f"the mount at {mount.mount_path} needs one volume named {mount.name!r}")
        return self
