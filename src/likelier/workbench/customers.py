"""The customers that the page can show for a transaction model. They are kept in memory only."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from likelier.columns import TableContext
from likelier.errors import LikelierError
from likelier.histories.columns import HistoryColumns
from likelier.model import Model
from likelier.simulation.tables import STORIES, simulate
from likelier.workbench.uploads import Upload

MOST_LISTED = 200

_SIMULATED = 60
_SEED = 2**31 - 1  # Not the one that a model was likely fitted on.


@dataclass(frozen=True)
class Customers:
    """`cases` has a row for each decision. Either table may come first."""

    reader: HistoryColumns
    cases: Upload | None = None
    events: Upload | None = None
    simulated: bool = False
    context: TableContext = field(default_factory=TableContext)

    @classmethod
    def for_model(cls, model: Model, reader: HistoryColumns) -> "Customers":
        """Simulated ones, if the model reads what a simulator writes, and otherwise none."""
        for surface in STORIES:
            if model.questions.keys() <= set(simulate(surface, 1).labels.columns):
                made = simulate(surface, _SIMULATED, _SEED)
                try:
                    found = cls(reader).with_cases(Upload("", made.labels, (), ()))
                    found = found.with_events(Upload("", made.events, (), ()))
                except LikelierError:
                    continue
                return replace(found, simulated=True)
        return cls(reader)

    @property
    def ready(self) -> bool:
        has_events = self.events is not None or self.reader.fields.timestamp is None
        return self.cases is not None and has_events

    def with_cases(self, cases: Upload) -> "Customers":
        own = Customers(self.reader) if self.simulated else self
        return replace(own, cases=cases)._checked(cases)

    def with_events(self, events: Upload) -> "Customers":
        context = TableContext(events=events.frame, kept={"events": (events.name, events.frame)})
        self.reader.ledger(context)
        found = Customers(
            self.reader, None if self.simulated else self.cases, events, False, context
        )
        return found._checked(found.cases) if found.cases else found

    def listed(self, search: str) -> tuple[int, list[tuple[int, str]]]:
        """How many cases have `search` in their name, and the first of them with their rows."""
        if self.cases is None or not self.ready:
            return 0, []
        frame = self.cases.frame
        rows = pl.int_range(frame.height, eager=True)
        names = "Row " + (rows + 1).cast(pl.String)
        if self.reader.entity in self.reader.columns:
            names = self.reader.customers(frame).cast(pl.String).fill_null(names)
        found = pl.DataFrame({"row": rows, "name": names}).filter(
            pl.col("name").str.to_lowercase().str.contains(search.lower(), literal=True)
        )
        return found.height, found.head(MOST_LISTED).rows()

    def state(self, row: int) -> dict[str, Any]:
        """The state of a request about one case."""
        if self.cases is None or not self.ready or row >= self.cases.frame.height:
            raise LikelierError("That customer is not here. Upload the tables again.")
        (history,) = self.reader.histories(self.cases.frame.slice(row, 1), self.context)
        return history.request()

    def _checked(self, cases: Upload) -> "Customers":
        if self.ready:
            try:
                self.reader.check_ids(cases.frame, self.context)
                self.reader.histories(cases.frame.clear(), self.context)
            except LikelierError as error:
                raise LikelierError(f"In {cases.name}, {error}") from None
        return self
