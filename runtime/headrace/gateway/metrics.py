"""What the gateway tells Prometheus. Labels take only values that a caller cannot invent."""

from functools import cache

from prometheus_client import Counter, Histogram

_REQUESTS = Counter("headrace_gateway_requests", "Requests answered.", ["route", "status"])
_SECONDS = Histogram(
    "headrace_gateway_request_seconds",
    "Time taken to answer.",
    ["route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
)
_STORED = Counter("headrace_gateway_jobs_stored", "Jobs stored, without duplicates.", ["namespace", "queue"])

# Looking a series up costs more than counting in it.
requests = cache(_REQUESTS.labels)
seconds = cache(_SECONDS.labels)
stored = cache(_STORED.labels)
