"""Likelier as a scikit-learn classifier of texts."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from likelier.fitting.api import fit_text
from likelier.fitting.labelled import Labelled, duplicates
from likelier.fitting.settings import FitSettings
from likelier.questions import Choice
from likelier.tables import read_table


class Classifier(ClassifierMixin, BaseEstimator):
    """`X` is a sequence of states, a column of them, or a frame whose rows are read as objects.

    It always uses the fitted head. The fitted `model_` can be saved or served.
    """

    def __init__(self, trunk: str | None = None, accurate: bool = False, seed: int = 0) -> None:
        self.trunk, self.accurate, self.seed = trunk, accurate, seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        states, y = _states(X), column_or_1d(y)
        check_consistent_length(states, y, sample_weight)
        check_classification_targets(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if not (np.isfinite(weights).all() and weights.any() and weights.min() >= 0):
            raise ValueError("each sample_weight must be 0 or more, and some must be above 0.")
        self.classes_, labels = np.unique(y, return_inverse=True)
        data = Labelled(
            states,
            {"label": Choice("What is the label?", [str(name) for name in self.classes_])},
            {"label": np.eye(len(self.classes_))[labels]},
            weights,
            [duplicates(states)],
            lambda row: f"X[{row}]",
        )
        trunk = None if self.trunk is None else str(self.trunk)
        settings = FitSettings(trunk=trunk, accurate=self.accurate, seed=self.seed, head="fitted")
        self.model_ = fit_text(data, settings)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = [result.answers["label"].values for result in self.model_.decide_many(_states(X))]
        return np.array(values).reshape(-1, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _states(X: Iterable[Any]) -> list[Any]:
    if hasattr(X, "columns"):
        frame = read_table(X)[list(map(str, X.columns))]  # A named pandas index is no feature.
        return frame.to_dicts() if frame.width > 1 else frame.to_series().to_list()
    if isinstance(X, np.ndarray):
        return (X[:, 0] if X.shape[1:] == (1,) else X).tolist()
    return list(X)
