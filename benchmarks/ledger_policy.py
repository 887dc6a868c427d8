"""Policy values from logs: on Hillstrom's experiment, and on a simulation whose truth is known.

python benchmarks/ledger_policy.py DATA [hillstrom] [simulated]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from rich.console import Console

import likelier
from likelier.evaluation.terminal import render_table
from likelier.fitting.histories.findings import findings, scores_of
from likelier.fitting.histories.rows import rows_for
from likelier.simulation.arrears import TREATMENTS
from likelier.simulation.tables import simulate

HILLSTROM_FEATURES = [
    *("months_since_last_purchase", "past_year_spend", "bought_mens", "bought_womens"),
    *("area", "new_customer", "channel"),
]


def judge(model, labels, events=None):
    """The notes and the policy table of `likelier eval`, and the treatment chosen for each row."""
    spec, rows = model.stored.manifest.fitted, rows_for(model, labels, events)
    scores, aggregates = scores_of(model, rows, truncate=False)
    notes, tables = findings(rows, scores, spec.blend, spec.headline, aggregates)
    chosen = np.column_stack([own.model[:, 1] for own in scores.values()]).argmax(1)
    return notes, tables[0], chosen


def hillstrom(data):
    labels = pl.read_parquet(data / "hillstrom" / "labels.parquet")
    train, test = (labels.filter(pl.col("split") == split) for split in ("train", "test"))
    model = likelier.fit(train, label="visited", treatment="treatment", feature=HILLSTROM_FEATURES)
    notes, table, _ = judge(model, test)
    Console().print(render_table(table), *notes, sep="\n")


def simulated(tests=20, customers=500):
    """One model, judged on many fresh logs, to see how often the interval covers the truth."""
    train = simulate("collections", 4000)
    model = likelier.fit(
        train.labels, events=train.events, surface="collections", treatment="treatment"
    )
    estimates, truths, singles, covered, beats = [], [], [], 0, 0
    for seed in range(1, tests + 1):
        test = simulate("collections", customers, seed)
        notes, table, chosen = judge(model, test.labels, test.events)
        chances = test.labels.select(f"true_p_{name}" for name in TREATMENTS).to_numpy()
        truths.append(chances[np.arange(customers), chosen].mean())
        singles.append(chances.mean(0))
        _, estimate, interval, *_ = table.rows[0]
        low, high = map(float, interval.split(" to "))
        estimates.append(float(estimate))
        covered += low <= truths[-1] <= high
        beats += any(note.startswith("Personalising beats") for note in notes)
    print(f"Policy: true {np.mean(truths):.4f}, estimated {np.mean(estimates):.4f}")
    print("Single treatments:", dict(zip(TREATMENTS, np.mean(singles, 0).round(4), strict=True)))
    print(
        f"Of {tests} logs, the interval covers the truth in {covered} and shows a gain in {beats}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["hillstrom", "simulated"])
    arguments = parser.parse_args()
    if "hillstrom" in arguments.parts:
        hillstrom(arguments.data)
    if "simulated" in arguments.parts:
        simulated()


if __name__ == "__main__":
    main()
