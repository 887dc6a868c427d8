"""The settings of a fit: the flags of `likelier fit`, and the `fit` section of a configuration."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from likelier.media.limits import FRAMES, MAX_SAMPLED_FRAMES
from likelier.specs import OptionalLora, Precision, Pretrained, Spec

FAST_TRUNK = Pretrained(
    name="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
)
ACCURATE_TRUNK = Pretrained(
    name="sentence-transformers/all-mpnet-base-v2",
    revision="e8c3b32edf5434bc2275fc9bab85f82640a19130",
)


def _names(given: Any) -> Any:
    """One name or several. pandas numbers the columns that have no name."""
    names = [] if given is None else [given] if isinstance(given, str | int) else given
    return [str(name) for name in names] if isinstance(names, Iterable) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class FitSettings(Spec):
    """docs/fit.md describes each. `loop` overrides single settings of the training loop."""

    text: Names = ()
    image: Names = ()
    frames: int = Field(default=FRAMES, ge=2, le=MAX_SAMPLED_FRAMES)
    whole: bool = False
    label: Names = ()
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    max_error: float | None = Field(default=None, gt=0, lt=1)
    per_class: bool = False
    head: Literal["best", "fitted", "open"] = "best"
    accurate: bool = False
    trunk: str | None = None
    lora: OptionalLora = None
    hidden: NonNegativeInt | None = None
    base: str | None = None
    max_distilled: PositiveInt = 2000
    truncate: bool = False
    seed: NonNegativeInt = Field(default=0, lt=2**31)
    name: str = "fitted"
    device: str | None = None
    precision: Precision | None = None
    loop: dict[str, Any] = {}

    @property
    def text_trunk(self) -> Pretrained:
        if self.trunk is not None:
            return Pretrained(name=self.trunk)
        return ACCURATE_TRUNK if self.accurate else FAST_TRUNK
