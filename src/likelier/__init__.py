"""A state and typed questions go in; a calibrated probability for every option comes out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from likelier.errors import LikelierError
from likelier.questions import Choice, Noul, Score

if TYPE_CHECKING:
    from likelier.answers import Answer, Result
    from likelier.estimator import Classifier
    from likelier.fitting.api import fit
    from likelier.histories.reading import read_histories
    from likelier.loading import load
    from likelier.model import Model

__all__ = [
    "Answer",
    "Choice",
    "Classifier",
    "LikelierError",
    "Model",
    "Noul",
    "Result",
    "Score",
    "fit",
    "load",
    "read_histories",
]

# These need torch, which takes seconds to import, so they load on first use.
_LAZY = {
    "Answer": "answers",
    "Result": "answers",
    "Model": "model",
    "load": "loading",
    "fit": "fitting.api",
    "read_histories": "histories.reading",
    "Classifier": "estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'likelier' has no attribute {name!r}")
    return getattr(import_module(f"likelier.{_LAZY[name]}"), name)
