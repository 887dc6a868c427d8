"""How a fitted model reads pictures, as its manifest stores it."""

from typing import Literal

from pydantic import Field

from likelier.media.limits import FRAMES, MAX_SAMPLED_FRAMES
from likelier.specs import Pretrained, Spec


class PictureTrunkSpec(Spec):
    """`text` reads the rest of the state. `ordered` is for videos and for several images.

    `fields` is the order in which an object's pictures are taken. With `optional`, some of the
    fitted states had text alone, so a state may. `centred` leaves out the pictures' margins.
    """

    kind: Literal["pictures"] = "pictures"
    layout: Literal["pooled-pictures-1"] = "pooled-pictures-1"
    encoder: Pretrained
    text: Pretrained | None = None
    ordered: bool = False
    frames: int = Field(default=FRAMES, ge=2, le=MAX_SAMPLED_FRAMES)
    fields: tuple[str, ...] = ()
    optional: bool = False
    centred: bool = False
