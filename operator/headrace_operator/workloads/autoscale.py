"""How many pods a queue should have. Nothing here does I/O."""

from typing import NamedTuple

from headrace.broker.queue.stats import QueueStats
from headrace.spec import QueueSpec


class Scale(NamedTuple):
    pods: int
    needed_at: float  # when all of them were last needed
    peak: int = 0  # the most that were needed since then
    attempts: int | None = None  # how many had ended at the last look


def busy_pods(stats: QueueStats) -> list[str]:
    return [pod for pod, runs in stats.pods.items() if runs]


def rescale(scale: Scale, spec: QueueSpec, stats: QueueStats, now: float) -> Scale:
    """Scales up at once. Scales down after `idleAfter`, to the most pods that were needed in that time."""
    attempts = stats.outcomes.total()
    if spec.autoscale is None:
        return Scale(spec.replicas, now, attempts=attempts)
    worked = scale.attempts not in (None, attempts)  # Short jobs come and go between two looks.
    jobs = stats.running + (stats.waiting if stats.startable else 0)
    needed = max(
        -(-jobs // spec.workers_per_pod),
        len(busy_pods(stats)),
        int(stats.startable or (worked and scale.pods > 0)),
        spec.autoscale.min_pods,
    )
    if needed >= min(scale.pods, spec.replicas):
        return Scale(min(needed, spec.replicas), now, attempts=attempts)
    peak = max(scale.peak, needed)
    if now - scale.needed_at >= spec.autoscale.idle_after.total_seconds():
        return Scale(min(peak, spec.replicas), now, attempts=attempts)
    return Scale(min(scale.pods, spec.replicas), scale.needed_at, peak, attempts)
