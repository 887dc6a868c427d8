"""The description of a model, as its folder stores it in likelier.json."""

from datetime import date
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from likelier.answers import Head
from likelier.calibration import OpenCalibration, Scaling
from likelier.columns import Columns
from likelier.histories.spec import Blend, HistoryTrunkSpec
from likelier.media.spec import PictureTrunkSpec
from likelier.questions import Question
from likelier.requests import parse_question
from likelier.review import ErrorBound
from likelier.specs import Lora, Precision, Pretrained, Spec
from likelier.surfaces.headline import Headline

FORMAT = 1

# A layout fixes the prompt, the positions and the mask. Weights are only right for the layout
# that they were trained in, so a changed layout gets a new name and the old one stays.
Layout = Literal["entailment-tree-1", "causal-scorer-1", "causal-likelihood-1", "captions-1"]


class OpenSpec(Spec):
    trunk: Pretrained
    layout: Layout
    blind_layers: NonNegativeInt = 0
    scorer: bool = False
    sees: bool = False
    lora: Lora | None = None
    calibration: OpenCalibration | None = None


class TextTrunkSpec(Spec):
    kind: Literal["text"] = "text"
    layout: Literal["pooled-windows-1"] = "pooled-windows-1"
    encoder: Pretrained


PooledSpec = TextTrunkSpec | HistoryTrunkSpec | PictureTrunkSpec


class FixedQuestion(Spec):
    """A question that the model was fitted or calibrated on. `label` is its column in a table."""

    asked: dict[str, Any]
    label: str | None = None
    head: Head = "fitted"
    scaling: Scaling | None = None
    bound: ErrorBound | None = None

    @cached_property
    def question(self) -> Question:
        return parse_question(self.asked)


class Novelty(Spec):
    """A share `rate` of the calibration states lay over `distance` from every landmark."""

    landmarks: PositiveInt
    distance: float
    rate: float


class FittedSpec(Spec):
    trunk: PooledSpec
    lora: Lora | None = None
    hidden: PositiveInt | None = None
    shared: bool = False
    questions: dict[str, FixedQuestion] = Field(min_length=1)
    columns: Columns | None = None
    weight: str | None = None
    novelty: Novelty | None = None
    blend: Blend | None = None
    headline: Headline | None = None


class Manifest(Spec):
    """`precision` is the one that the model was calibrated in."""

    format: int = FORMAT
    name: str
    description: str = ""
    created: date = Field(default_factory=date.today)
    precision: Precision | None = None
    open: OpenSpec | None = None
    fitted: FittedSpec | None = None
    sha256: dict[str, str] = {}

    @property
    def reads_text(self) -> bool:
        if self.fitted is not None:
            return self.fitted.trunk.kind != "pictures" or self.fitted.trunk.text is not None
        return self.open is None or self.open.layout != "captions-1"
