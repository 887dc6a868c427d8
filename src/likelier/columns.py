"""A fitted model's memory of how a table's row becomes a state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from likelier.histories.columns import HistoryColumns
from likelier.media.cells import picture_of
from likelier.specs import Spec

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class TableContext:
    """What rows may refer to: files beside the table, and a table of events.

    A reader leaves in `kept` what it should not work out again for each frame.
    """

    folder: Path = Path()
    events: Any = None
    kept: dict[Any, Any] = field(default_factory=dict, repr=False)

    def read_events(self, expect: Sequence[str]) -> tuple[str, "pl.DataFrame"]:
        """What to call the table of events in a message, and its rows, which are read once."""
        from likelier.tables import open_table

        if "events" not in self.kept:
            table = open_table(self.events, expect=expect)
            self.kept["events"] = table.name if table.files else "the events", table.read()
        return self.kept["events"]


class TextColumns(Spec):
    """One column is the state itself. Several make an object, without their empty cells.

    `pictures` are those of the columns that hold images or videos.
    """

    kind: Literal["text"] = "text"
    columns: tuple[str, ...]
    pictures: tuple[str, ...] = ()

    def states(self, frame: "pl.DataFrame", context: TableContext) -> list[Any]:
        """A state for each row of a frame that has `columns`; None for a row with nothing in it."""
        from likelier.tables import find_column

        def values(name: str) -> list[Any]:
            pictured = name in self.pictures
            purpose = "pictures" if pictured else "text"
            cells = frame[find_column(frame, name, purpose=purpose)].to_list()
            return [picture_of(cell, context.folder) for cell in cells] if pictured else cells

        rows = zip(*map(values, self.columns), strict=True)
        if len(self.columns) == 1:
            return [cell for (cell,) in rows]
        cells = (zip(self.columns, row, strict=True) for row in rows)
        return [{name: cell for name, cell in row if cell is not None} or None for row in cells]


Columns = TextColumns | HistoryColumns
