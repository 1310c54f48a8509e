"""What `/metrics` reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.queued_requests = Gauge("pppl_queue_requests", "Requests admitted and unfinished", registry=registry)
        self.queued_rows = Gauge("pppl_queue_rows", "Work that those requests have left", registry=registry)
        self.queued_seconds = Gauge("pppl_queue_seconds", "That work, at the measured speed", registry=registry)
        self.batch_fill = Histogram(
            "pppl_batch_fill",
            "Rows in a batch, over its budget",
            buckets=(0.1, 0.25, 0.5, 0.75, 0.9, 1),
            registry=registry,
        )
        self.latency = Histogram(
            "pppl_request_seconds", "Time to answer", ["route", "status"], buckets=_SECONDS, registry=registry
        )
        self.tokens = Counter("pppl_tokens", "Tokens scored", registry=registry)
        self.rows = Counter("pppl_rows", "Rows of work done", registry=registry)
