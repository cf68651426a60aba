"""Prometheus metrics. Those of queues and flows are made at each scrape from what the last pass saw."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from time import time

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from headrace.broker.queue.totals import DURATION_BOUNDS
from headrace.spec.runs import Outcome
from headrace_operator.kube.resources import Contents
from headrace_operator.status.fields import job_counts
from headrace_operator.status.observed import Observed

LEADER = Gauge("headrace_operator_leader", "Whether this operator holds the Lease.")
RECONCILE_ERRORS = Counter("headrace_reconcile_errors", "Passes over a namespace that failed.")
RECONCILE_SECONDS = Histogram("headrace_reconcile_seconds", "How long a pass over a namespace took.")
DISK_USED = Gauge("headrace_disk_used_ratio", "The share of NATS's file store that is used.")
QUOTA = Gauge("headrace_namespace_quota_bytes", "What each namespace may store; 0 for no limit.")

_QUEUE = ["namespace", "queue"]
_FLOW = [*_QUEUE, "flow"]
_BUCKETS = [*map(str, DURATION_BOUNDS), "+Inf"]


class Namespaces(Collector):
    def __init__(self) -> None:
        self.observed: dict[str, Observed] = {}
        self.contents: dict[str, Contents] = {}

    def clear(self) -> None:
        self.observed.clear()
        self.contents.clear()

    def collect(self) -> Iterator[Metric]:
        yield from self._of_namespaces()
        yield from self._of_queues()
        yield from self._of_flows()

    def _of_namespaces(self) -> Sequence[Metric]:
        ready = _gauge("resource_ready", "Whether a Queue or Flow is Ready.", ["namespace", "kind", "name"])
        stored = _gauge("namespace_bytes", "What counts against the quota.", ["namespace"])
        full = _gauge("namespace_full", "Whether new jobs are refused for lack of room.", ["namespace"])
        for namespace, seen in self.contents.items():
            for each in seen.resources:
                ready.add_metric([namespace, each.kind.name, each.name], each.ready)
        for namespace, observed in self.observed.items():
            stored.add_metric([namespace], observed.stats.bytes)
            full.add_metric([namespace], bool(observed.full))
        return ready, stored, full

    def _of_queues(self) -> Sequence[Metric]:
        jobs = _gauge("jobs", "Jobs by state.", [*_QUEUE, "state"])
        oldest = _gauge("oldest_waiting_seconds", "How long the oldest waiting job has waited.", _QUEUE)
        pods = _gauge("queue_pods", "Worker pods that hold a lease.", _QUEUE)
        paused = _gauge("queue_paused", "Whether the queue is paused or inactive.", _QUEUE)
        for namespace, observed in self.observed.items():
            for name, facts in observed.stats.queues.items():
                spec = observed.seen.queues[name].spec if name in observed.seen.queues else None
                for state, count in job_counts(facts).items():
                    jobs.add_metric([namespace, name, state], count)
                oldest.add_metric(
                    [namespace, name], time() - facts.oldest_waiting_at if facts.oldest_waiting_at else 0
                )
                pods.add_metric([namespace, name], len(facts.pods))
                paused.add_metric([namespace, name], bool(spec and (spec.paused or not spec.active)))
        return jobs, oldest, pods, paused

    def _of_flows(self) -> Sequence[Metric]:
        runs = CounterMetricFamily("headrace_runs", "Attempts by outcome.", labels=[*_FLOW, "outcome"])
        seconds = HistogramMetricFamily("headrace_run_seconds", "How long attempts took.", labels=_FLOW)
        success = _gauge("flow_last_success_timestamp_seconds", "When a run last completed.", _FLOW)
        skipped = CounterMetricFamily(
            "headrace_ticks_skipped", "Ticks left out by `overlap: Skip`.", labels=_FLOW
        )
        for namespace, observed in self.observed.items():
            for name in observed.seen.flows.keys() & observed.stats.flows.keys():
                labels, facts = (
                    [namespace, observed.seen.flows[name].queue, name],
                    observed.stats.flows[name],
                )
                for outcome in (Outcome.COMPLETED, Outcome.FAILED):
                    runs.add_metric([*labels, outcome], facts.outcomes[outcome])
                if facts.last:
                    buckets = list(zip(_BUCKETS, accumulate(facts.durations), strict=True))
                    seconds.add_metric(labels, buckets, facts.seconds)
                if facts.succeeded_at:
                    success.add_metric(labels, facts.succeeded_at)
                if (schedule_status := observed.schedule_statuses[name]).next_at:
                    skipped.add_metric(labels, schedule_status.skipped)
        return runs, seconds, success, skipped


def _gauge(name: str, text: str, labels: list[str]) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"headrace_{name}", text, labels=labels)


NAMESPACES = Namespaces()
REGISTRY.register(NAMESPACES)
