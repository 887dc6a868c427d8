"""Answering the same questions for every row of a table."""

from likelier.labelling.rows import ERROR_COLUMN, Labeller, Task
from likelier.labelling.stream import label_table
from likelier.labelling.tally import Tally

__all__ = ["ERROR_COLUMN", "Labeller", "Tally", "Task", "label_table"]
