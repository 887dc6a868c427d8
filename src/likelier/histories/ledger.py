"""A table of events, read once and sorted, from which decisions take their histories."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.histories.fields import as_names, read_column
from likelier.histories.history import NO_FOCUS, Histories, Rows, search, spelled
from likelier.histories.spec import Field, Schema
from likelier.surfaces.headline import Terms
from likelier.tables import find_column

log = logging.getLogger(__name__)

MOST_STRANGERS = 10


class Ledger:
    """Events at the same time keep the order of the table."""

    def __init__(self, frame: pl.DataFrame, name: str, entity: str, schema: Schema) -> None:
        assert schema.timestamp is not None
        if frame.is_empty():
            raise LikelierError("it has no rows. Give the customers' events.")
        self.name, self._schema = name, schema
        self._warned = False
        customers = filled(as_names(frame[find_column(frame, entity, purpose="--entity")]))
        times = read_times(frame, schema.timestamp, "--timestamp")
        self._customers = customers.unique(maintain_order=True)
        owners = self._numbers(customers)
        order = np.lexsort((times, owners))
        self._events = Rows(times, read_columns(frame, schema.stored, "the model to read")).take(
            order
        )
        self._keys = owners[order] + 1j * self._events.time
        # One more run than customers: the last is empty, for those with no history.
        self._starts = np.searchsorted(owners[order], np.arange(len(self._customers) + 1))

    def histories(
        self, customers: pl.Series, decisions: Rows, focus: np.ndarray, terms: Sequence[Terms]
    ) -> Histories:
        """Copies out the events that these decisions can see. `focus` holds event ids or None."""
        owners = self._numbers(filled(as_names(customers)))
        self._point_out_strangers(customers, owners)
        visible = search(self._keys, owners, decisions.time) - self._starts[owners]
        present, run = np.unique(owners, return_inverse=True)
        lengths = np.zeros(len(present), np.int64)
        np.maximum.at(lengths, run, visible)
        starts = lengths.cumsum() - lengths
        first = starts.repeat(lengths)
        places = np.arange(len(first)) - first + self._starts[present].repeat(lengths)
        events, start = self._events.take(places), starts[run]
        marked = self._find(focus, events, first, start)
        if len(lost := np.flatnonzero(focus.astype(bool) & ~(marked < start + visible))):
            row = int(lost[0])
            raise LikelierError(
                f"the focus '{shorten(focus[row])}' is not among the events of customer "
                f"'{shorten(str(customers[row]))}' before {spelled(decisions.time[row])}. "
                "Correct the id, or make the decision's time later than the event's."
            )
        marked = np.where(np.isnan(marked), NO_FOCUS, marked).astype(np.int64)
        return Histories(
            self._schema, events, first, decisions, start, start + visible, marked, terms
        )

    def check_ids(self, customers: pl.Series) -> None:
        """A few rows may all be new customers. More with no match have their ids miswritten."""
        names = as_names(customers).drop_nulls()
        if len(names) > MOST_STRANGERS and (self._numbers(names) == len(self._customers)).all():
            raise LikelierError(
                f"no id in the column '{shorten(names.name)}' occurs in {self.name}: here they "
                f"look like '{shorten(names[0])}', and there like '{shorten(self._customers[0])}'. "
                "Write them alike in both tables."
            )

    def _numbers(self, customers: pl.Series) -> np.ndarray:
        count = len(self._customers)
        found = customers.replace_strict(
            self._customers, np.arange(count), default=count, return_dtype=pl.Int64
        )
        return found.to_numpy()

    def _find(
        self, focus: np.ndarray, events: Rows, first: np.ndarray, start: np.ndarray
    ) -> np.ndarray:
        """The place of each named event in its customer's run, or NaN."""
        wanted = set(focus) - {None}
        if not wanted or self._schema.event_id is None:
            return np.full(len(focus), np.nan)
        ids = events.columns[self._schema.event_id]
        named = np.flatnonzero(np.fromiter(map(wanted.__contains__, ids), bool, len(ids)))[::-1]
        places = dict(zip(zip(first[named].tolist(), ids[named], strict=True), named, strict=True))
        return np.array(
            [places.get(key, np.nan) for key in zip(start.tolist(), focus, strict=True)]
        )

    def _point_out_strangers(self, customers: pl.Series, owners: np.ndarray) -> None:
        unknown = customers.filter(owners == len(self._customers))
        if len(unknown) and not self._warned:
            self._warned = True
            log.warning(
                f"{len(unknown):,} of {len(customers):,} rows, such as that of "
                f"'{shorten(str(unknown[0]))}', have no event in {self.name}. They are read as "
                "customers with no history."
            )


def read_columns(
    frame: pl.DataFrame, fields: Sequence[Field], purpose: str
) -> dict[str, np.ndarray]:
    return {
        f.name: read_column(frame[find_column(frame, f.name, purpose=purpose)], f) for f in fields
    }


def read_times(frame: pl.DataFrame, field: Field, purpose: str) -> np.ndarray:
    name = find_column(frame, field.name, purpose=purpose)
    times = pl.Series(name, read_column(frame[name], field), nan_to_null=True)
    return filled(times).cast(pl.Int64).to_numpy()


def filled(series: pl.Series) -> pl.Series:
    if series.has_nulls():
        raise LikelierError(
            f"the column '{shorten(series.name)}' is empty in {series.null_count():,} of "
            f"{len(series):,} rows. Fill those cells, or remove their rows."
        )
    return series
