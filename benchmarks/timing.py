"""What the speed benchmarks share."""

import json
import time

REQUESTS = ("ticket", "router", "audit")


def request(data, name):
    fields = json.loads((data / "requests" / f"{name}.json").read_text(encoding="utf-8"))
    return fields["state"], fields["questions"]


def best_seconds(run, budget=2.0):
    """The fastest of as many runs as start within the budget, and of at least one."""
    best, end = float("inf"), time.perf_counter() + budget
    while best == float("inf") or time.perf_counter() < end:
        began = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - began)
    return best
