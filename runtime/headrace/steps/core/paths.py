"""Where a local file may lie."""

import os
from collections.abc import Sequence
from pathlib import Path

from headrace.steps.core.errors import StepError


def confine(path: str | Path, roots: Sequence[Path] | None) -> Path:
    """The real path, with links followed. In a pod it must lie on a volume: elsewhere it would vanish."""
    real = Path(os.path.realpath(path))
    if roots is None or any(real.is_relative_to(os.path.realpath(root)) for root in roots):
        return real
    remedy = (
        f"use a path under {', '.join(map(str, roots))}"
        if roots
        else "add `pod.volumes` and `pod.volumeMounts` to the Queue"
    )
    outside = f"lies outside the queue's volumes; {remedy}"
    raise StepError(f"{path} {outside}", summary=f"a path {outside}")
