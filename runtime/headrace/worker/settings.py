"""What the operator tells a worker, through HEADRACE_* variables."""

from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HEADRACE_")

    namespace: str
    queue: str
    pod: str
    nats_url: str
    login_dir: Path | None = None
    secrets_dir: Path = Path("/var/run/headrace/secrets")
    roots: list[Path] = []  # where the pod's volumes are mounted
    ready_file: Path | None = None  # made once the pod has a seat
