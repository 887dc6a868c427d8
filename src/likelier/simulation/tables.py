"""Simulated customers as the files that `fit` and `decide` take."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import polars as pl

from likelier.errors import LikelierError, shorten, suggest
from likelier.files import atomic_folder
from likelier.simulation import arrears, dispute, fraud
from likelier.simulation.customer import Customer

STORIES = {"dispute": dispute.story, "collections": arrears.story, "fraud": fraud.story}
_CUSTOMERS_AT_ONCE = 1000
_TYPES = pl.Schema({"amount": pl.Float64, "device": pl.String})


@dataclass(frozen=True)
class Simulation:
    """`request` is about one more customer, who is in neither table."""

    events: pl.DataFrame
    labels: pl.DataFrame
    request: dict[str, Any]

    def write(self, folder: Path) -> None:
        with atomic_folder(folder) as scratch:
            for name, frame in (("events", self.events), ("labels", self.labels)):
                frame.write_csv(scratch / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
            request = json.dumps(self.request, indent=2, default=str)
            (scratch / "request.json").write_text(request + "\n", "utf-8")


def simulate(surface: str, customers: int, seed: int = 0) -> Simulation:
    """A customer depends on the seed and their number alone, so a larger run extends a smaller."""
    if surface not in STORIES:
        raise LikelierError(
            f"'{shorten(surface)}' cannot be simulated. {suggest(surface, STORIES)}"
        )

    def live(number: int) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        customer = Customer(number, Random(f"{surface} {seed} {number}"))
        row = {"entity_id": customer.id, "as_of": customer.as_of} | STORIES[surface](customer)
        return sorted(customer.events, key=lambda event: event["timestamp"]), row

    frames, rows = [], []
    for first in range(1, customers + 1, _CUSTOMERS_AT_ONCE):
        lives = [live(n) for n in range(first, min(first + _CUSTOMERS_AT_ONCE, customers + 1))]
        events = [event for own, _ in lives for event in own]
        frames.append(pl.DataFrame(events, schema_overrides=_TYPES))
        rows += [row for _, row in lives]

    events, row = live(0)
    state = {"as_of": row["as_of"], "text": row["note"]}
    if "transaction_id" in row:
        state["focus"] = row["transaction_id"]
    state["events"] = [{k: v for k, v in event.items() if k != "entity_id"} for event in events]
    return Simulation(pl.concat(frames), pl.DataFrame(rows), {"state": state})
