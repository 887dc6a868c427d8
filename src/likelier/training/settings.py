"""The settings of `likelier train` for the open head. docs/train.md describes each."""

from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from likelier.specs import DEFAULT_TRUNK, OptionalLora, Pretrained, Spec
from likelier.training.loop import LoopSettings


def _from_home(value: Any) -> Any:
    """No shell sees a path in a settings file, so `~` is expanded here."""
    return expanduser(value) if isinstance(value, str) else value  # noqa: PTH111


UserPath = Annotated[Path, BeforeValidator(_from_home)]


class DataSource(Spec):
    """A file, a folder of splits, or a Hub data set."""

    path: Annotated[str, BeforeValidator(_from_home)]
    split: str | None = None
    config: str | None = None
    revision: str | None = None


def _as_sources(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    return [{"path": item} if isinstance(item, str) else item for item in items]


def _as_pretrained(value: Any) -> Any:
    return {"name": _from_home(value)} if isinstance(value, str) else value


Sources = Annotated[list[DataSource], BeforeValidator(_as_sources)]


class DataSettings(Spec):
    train: Sources = Field(min_length=1)
    validation: Sources = Field([])
    calibration: Sources = Field([])
    max_questions: PositiveInt | None = None
    max_validation_questions: PositiveInt | None = 512
    max_calibration_questions: PositiveInt | None = 4096
    max_options: int | None = Field(None, ge=2)
    balance: float = Field(0, ge=0, le=1)
    source_weights: dict[str, NonNegativeFloat] = Field({})
    truncate: bool = False


class TrainSettings(Spec):
    out: UserPath
    name: str | None = None
    description: str = "Answers any question about a text."
    trunk: Annotated[Pretrained, BeforeValidator(_as_pretrained)] = DEFAULT_TRUNK
    lora: OptionalLora = None
    scorer: bool | None = None
    blind_layers: NonNegativeInt = 0
    start_from: UserPath | None = None
    ordinal_weight: NonNegativeFloat = 0.5
    device: str | None = None
    data: DataSettings
    loop: LoopSettings
