"""What Prometheus is told. No label takes a value that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "likelier_requests", "Requests finished.", ["route", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "likelier_request_seconds",
            "From a request's headers to the end of its response.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.input_tokens = Counter(
            "likelier_input_tokens", "Tokens of answered requests.", ["model"], registry=registry
        )
        self.waiting = Gauge(
            "likelier_waiting_requests", "Requests in the queue.", ["lane"], registry=registry
        )
        self.pass_requests = Histogram(
            "likelier_pass_requests",
            "Requests that shared a forward pass.",
            ["lane"],
            buckets=_SIZES,
            registry=registry,
        )
