"""`likelier.read_histories`: a table's rows as states for a model that was fitted on histories."""

from typing import TYPE_CHECKING, Any

from likelier.columns import TableContext
from likelier.errors import LikelierError
from likelier.histories.columns import HistoryColumns
from likelier.histories.folders import tables_in
from likelier.histories.history import History
from likelier.tables import open_table

if TYPE_CHECKING:
    from likelier.model import Model


def read_histories(model: "Model", table: Any, events: Any = None) -> list[History]:
    """A state for each row, for `decide` or `decide_many`. Each table is a file or a frame.

    The states share their events and features, so they are answered far faster than requests.
    `dict(state)` is the request that would get the same answer.
    """
    if not isinstance(reader := model.reader, HistoryColumns):
        raise LikelierError(f"{model.name} was not fitted on histories. Give it the text itself.")
    table, events = tables_in(table, events)
    opened = open_table(table, expect=reader.columns)
    frame, context = opened.read(), TableContext(opened.folder, events)
    reader.check_ids(frame, context)
    return list(reader.histories(frame, context))
