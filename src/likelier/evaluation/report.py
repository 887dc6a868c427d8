"""What an evaluation finds. These records are also the JSON that `likelier eval` prints."""

from typing import Literal

from pydantic import BaseModel

Interval = tuple[float, float]


class Metrics(BaseModel):
    """Weighted means over `count` answers, with 95% `intervals` under the same names.

    `emd` covers scores only. `automated` is the share that an error bound left unreviewed, and
    `automated_error` the error among those.
    """

    count: int
    accuracy: float
    ece: float
    loss: float
    macro_f1: float
    micro_f1: float
    brier: float
    confidence: float
    majority_accuracy: float
    emd: float | None = None
    automated: float | None = None
    automated_error: float | None = None
    intervals: dict[str, Interval] = {}


class Ranking(BaseModel):
    """For the `positive` one of two options; for more, the mean of each against the rest.

    `precision` and `recall` are for reviewing the share `budget` with the highest probabilities.
    The `top_` figures are within the highest 1%: mean probability, true rate and calibration error.
    """

    positive: str | None
    roc_auc: float
    average_precision: float
    budget: float
    precision: float
    recall: float
    top_probability: float
    top_rate: float
    top_ece: float
    intervals: dict[str, Interval] = {}


class QuestionMetrics(Metrics):
    """`options` and what follows are for fixed questions. `matrix` is [label][answer]."""

    options: list[str] | None = None
    ranking: Ranking | None = None
    matrix: list[list[float]] | None = None


class ReliabilityBin(BaseModel):
    low: float
    high: float
    count: int
    share: float
    confidence: float
    accuracy: float


class AutomationPoint(BaseModel):
    """Answers at least as sure as `threshold` are the share `automated`, and have this `error`."""

    threshold: float
    automated: float
    error: float


class Confusion(BaseModel):
    """A mistake made `count` times, which by weight is `share` of all mistakes."""

    question: str
    label: str
    answer: str
    count: int
    share: float


class Table(BaseModel):
    """A titled table. Floats are shown to three decimals; format anything else as a string."""

    title: str
    columns: list[str]
    rows: list[list[str | int | float | None]]
    caption: str = ""


class Difference(BaseModel):
    """A metric of two models, and the first less the second, with its paired 95% interval."""

    first: float
    second: float
    difference: float
    interval: Interval | None

    @property
    def significant(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


class Comparison(BaseModel):
    """Two models on the same rows. `by_question` has the fixed questions, with ranking metrics."""

    names: tuple[str, str]
    count: int
    overall: dict[str, Difference]
    by_question: dict[str, dict[str, Difference]]


class Report(Metrics):
    """The metrics of all answers, and then of their parts. Callers may add the last three."""

    version: Literal[1] = 1
    by_source: dict[str, Metrics]
    by_kind: dict[str, Metrics]
    by_option_count: dict[str, Metrics]
    by_question: dict[str, QuestionMetrics]
    reliability: list[ReliabilityBin]
    automation: list[AutomationPoint]
    confusions: list[Confusion]
    comparison: Comparison | None = None
    notes: list[str] = []
    tables: list[Table] = []
