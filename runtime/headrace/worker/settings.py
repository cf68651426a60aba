"""What the operator tells a worker, through HEADRACE_* variables."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Json


class Settings(BaseModel):
    """Made from `os.environ` without pydantic-settings, which would cost every pod 3 MiB."""

    model_config = ConfigDict(alias_generator=lambda name: f"HEADRACE_{name.upper()}")

    namespace: str
    queue: str
    pod: str
    nats_url: str
    login_dir: Path | None = None
    secrets_dir: Path = Path("/var/run/headrace/secrets")
    roots: Json[list[Path]] = []  # where the pod's volumes are mounted
    ready_file: Path | None = None  # made once the pod can take jobs
