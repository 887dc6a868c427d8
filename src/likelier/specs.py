"""Small typed records that both settings and saved models are made of."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

from likelier.questions import truth

Precision = Literal["fp32", "bf16", "int8"]


class Spec(BaseModel):
    """Immutable, and strict about unknown fields so that a misspelt one is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Pretrained(Spec):
    """A Hub name or a folder. A saved model always pins the revision of a Hub name."""

    name: str
    revision: str | None = None


class Lora(Spec):
    """A low-rank adapter on every linear layer of a trunk."""

    rank: PositiveInt = 16
    alpha: PositiveFloat = 32
    dropout: float = Field(0.05, ge=0, lt=1)


def _as_lora(value: Any) -> Any:
    if isinstance(value, bool | str) and (wanted := truth(value)) is not None:
        return {} if wanted else None
    return value


# In settings, `true` stands for the default adapter.
OptionalLora = Annotated[Lora | None, BeforeValidator(_as_lora)]


DEFAULT_TRUNK = Pretrained(
    name="MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    revision="8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
)
