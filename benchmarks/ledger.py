"""A history model against gradient boosting on aggregates, on the same test rows.

    python benchmarks/ledger.py DATA [SET ...] [--seeds 0 1 2]

DATA has a folder for each set, with events.parquet and labels.parquet. Each fit prints one line of
JSON. Intervals are from a paired bootstrap over customers. `berka` pools its five folds.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import polars as pl

import likelier
from likelier.evaluation import compare, evaluate
from likelier.fitting.histories.findings import Scores, scores_of
from likelier.fitting.histories.rows import rows_for
from likelier.fitting.splits import group_numbers

# The features are those of the published baselines, protected attributes included.
SETS = {
    "berka": {"label": "defaulted"},
    "taiwan_default": {
        "label": "defaulted",
        "feature": ["credit_limit", "sex", "education", "marital_status", "age"],
    },
    "online_retail": {"label": "churned_90d"},
    "handbook_fraud": {
        "label": "is_fraud",
        "feature": [f"terminal_fraud_share_{days}d" for days in (1, 7, 30)],
    },
}
AREAS = ("roc_auc", "average_precision")


def measure(folder, seed):
    options, events = SETS[folder.name], folder / "events.parquet"
    labels, name = pl.read_parquet(folder / "labels.parquet"), options["label"]
    tests = [labels["split"] == "test"]
    if "fold" in labels.columns:
        tests = [labels["fold"] == fold for fold in range(5)]
    predictions = {side: [] for side in Scores._fields}
    seconds, shares, by_fold, customers = [], [], [], 0
    for test in tests:
        began = time.perf_counter()
        model = likelier.fit(labels.filter(~test), events=events, seed=seed, **options)
        seconds.append(time.perf_counter() - began)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        shares.append(model.stored.manifest.fitted.blend.questions[0].share)
        rows = rows_for(model, labels.filter(test), events)
        groups = group_numbers(rows) + customers
        customers = groups.max() + 1
        scores = scores_of(model, rows, truncate=False)[0][name]
        own = [rows.predictions(name, np.arange(len(rows)), side, groups) for side in scores]
        for side, found in zip(predictions.values(), own, strict=True):
            side += found
        if len(tests) > 1:
            by_fold.append([figures(side, name)["roc_auc"] for side in own])
    result = {"set": folder.name, "seed": seed, "boosting_share": shares}
    result |= {side: figures(found, name) for side, found in predictions.items()}
    gains = compare(predictions["model"], predictions["boosted"]).by_question[name]
    for area in AREAS:
        result[f"{area}_gain"] = np.round([gains[area].difference, *gains[area].interval], 4)
    if by_fold:
        result["mean_roc_auc_of_folds"] = np.mean(by_fold, 0).round(4)
    return result | {"fit_seconds": round(max(seconds), 1), "peak_gb": round(peak_gb, 2)}


def figures(predictions, name):
    found = evaluate(predictions, resamples=0).by_question[name]
    ranking = {key: getattr(found.ranking, key) for key in (*AREAS, "top_ece")}
    return {key: round(value, 4) for key, value in (ranking | {"ece": found.ece}).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in arguments.sets:
        for seed in arguments.seeds:
            result = measure(arguments.data / name, seed)
            print(json.dumps(result, default=np.ndarray.tolist), flush=True)


if __name__ == "__main__":
    main()
