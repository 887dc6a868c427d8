"""A fitted model's memory of how a table's row becomes a state."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from likelier.specs import Spec

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class TableContext:
    """What rows may refer to: files beside the table, and a table of events."""

    folder: Path = Path()
    events: Any = None


class TextColumns(Spec):
    """One column is the state itself. Several make an object, without their empty cells."""

    kind: Literal["text"] = "text"
    columns: tuple[str, ...]

    def states(self, frame: "pl.DataFrame", context: TableContext) -> list[Any]:
        """A state for each row of a frame that has `columns`; None for a row with nothing in it."""
        from likelier.tables import find_column

        found = [find_column(frame, name, purpose="text") for name in self.columns]
        rows = zip(*(frame[name].to_list() for name in found), strict=True)
        if len(found) == 1:
            return [cell for (cell,) in rows]
        cells = (zip(self.columns, row, strict=True) for row in rows)
        return [{name: cell for name, cell in row if cell is not None} or None for row in cells]


Columns = TextColumns
