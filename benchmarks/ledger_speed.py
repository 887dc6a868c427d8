"""Histories a second with the compact trunk, against the boosted baseline, as the events grow.

    python benchmarks/ledger_speed.py MODEL [--events 100000 1000000 10000000]

MODEL was fitted on `likelier simulate fraud`. Every history has 64 simulated events of seven
columns. Both sides start from two frames in memory, and so pay for reading and for features.
"""

import argparse
import resource
import time

import polars as pl
import torch

import likelier
from likelier.simulation.tables import simulate

WINDOW = 64


def tables(made, events):
    """Copies of the simulated customers who have a full window, each under a new id."""
    full = made.events.filter(pl.len().over("entity_id") >= WINDOW)
    latest = full.group_by("entity_id", maintain_order=True).tail(WINDOW).drop("transaction_id")
    labels = made.labels.join(latest, on="entity_id", how="semi", maintain_order="left")
    copies = range(events // len(latest) + 1)
    return [
        pl.concat(t.with_columns(pl.col("entity_id") + f"-{n}") for n in copies).head(rows)
        for t, rows in ((labels, events // WINDOW), (latest, events // WINDOW * WINDOW))
    ]


def whole_model(model, labels, events):
    for _ in model.decide_many(likelier.read_histories(model, labels, events)):
        pass


@torch.inference_mode()
def baseline(model, labels, events):
    network = model.fitted_network
    aggregates = network.trunk.encoder.aggregates(likelier.read_histories(model, labels, events))
    network.forest(torch.from_numpy(aggregates))


def seconds(run, *arguments):
    began = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--events", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    arguments = parser.parse_args()
    model, made = likelier.load(arguments.model), simulate("fraud", 1000, seed=1)

    requests = [s.request() for s in likelier.read_histories(model, *tables(made, 64_000))]
    model.decide(requests[0])
    took = seconds(lambda: list(model.decide_many(requests)))
    print(f"As requests: {len(requests) / took:,.0f} a second")
    alone = seconds(lambda: [model.decide(request) for request in requests[:100]])
    explained = seconds(lambda: [model.decide(r, explain=True) for r in requests[:10]])
    print(f"One request: {10 * alone:.1f} ms, or {100 * explained:.0f} ms with an explanation")
    for count in arguments.events:
        labels, events = tables(made, count)
        ours, theirs = (seconds(run, model, labels, events) for run in (whole_model, baseline))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{count:,} events: {ours:.2f} s, {len(labels) / ours:,.0f} histories a second; "
            f"baseline {len(labels) / theirs:,.0f}; ratio {theirs / ours:.2f}; peak {peak:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
