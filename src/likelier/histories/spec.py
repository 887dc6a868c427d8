"""What a saved model remembers about the histories that it reads."""

from functools import cached_property
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from likelier.calibration import Scaling
from likelier.specs import Pretrained, Spec

FieldKind = Literal["number", "time", "category", "key", "text"]


class Field(Spec):
    """A column. A key, such as a terminal's id, counts only as new or familiar to the customer.

    `decimal` and `day_first` settle later text that is too short to prove its own spelling.
    `scale` and `vocabulary` are learned from the training rows.
    """

    name: str
    kind: FieldKind
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    scale: PositiveFloat = 1.0
    vocabulary: tuple[str, ...] = ()

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "time")


class Schema(Spec):
    """The fields of an event and of a decision. With no `timestamp`, there are no events.

    `entity` is the events' column of customers, and `event_id` the one by which a decision names
    its focus. `unused` are the event columns that the model was shown and does not read. `note` is
    None for a model that reads no note.
    """

    timestamp: Field | None = None
    entity: str | None = None
    event_id: str | None = None
    events: tuple[Field, ...] = ()
    unused: tuple[str, ...] = ()
    features: tuple[Field, ...] = ()
    note: Field | None = None

    @property
    def of_decisions(self) -> tuple[Field, ...]:
        return (*self.features, self.note) if self.note else self.features

    @property
    def stored(self) -> tuple[Field, ...]:
        """What is kept of an event besides its time."""
        return (
            (*self.events, Field(name=self.event_id, kind="key")) if self.event_id else self.events
        )

    def reads_like(self, other: "Schema") -> bool:
        """Whether both have the same columns, whatever they have learned about them."""
        return self._columns == other._columns

    @cached_property
    def _columns(self) -> str:
        groups = ([self.timestamp], self.stored, self.features, [self.note])
        return repr([[(f.name, f.kind) for f in group if f] for group in groups])


class HistoryTrunkSpec(Spec):
    """The compact trunk, or with a `language_model` the one that feeds it pseudo-tokens."""

    kind: Literal["history"] = "history"
    layout: Literal["history-1"] = "history-1"
    fields: Schema
    window: PositiveInt = 64
    event_width: PositiveInt = 32
    language_model: Pretrained | None = None


class BlendPart(Spec):
    """The trees' share of a question's logits, and how to calibrate each side when it is alone."""

    share: NonNegativeFloat
    network: Scaling = Scaling()
    boosted: Scaling = Scaling()


class Blend(Spec):
    nodes: NonNegativeInt
    trees: NonNegativeInt
    questions: tuple[BlendPart, ...]
