"""The one evaluation: predictions in, a report out, for every kind of state, head and baseline."""

from likelier.evaluation.prediction import Prediction
from likelier.evaluation.report import Comparison, Report, Table
from likelier.evaluation.scoring import compare, evaluate, summary

__all__ = ["Comparison", "Prediction", "Report", "Table", "compare", "evaluate", "summary"]
