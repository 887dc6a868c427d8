"""A surface's YAML file. The built-in ones lie beside this module."""

from os import PathLike
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from likelier.documents import read_settings
from likelier.errors import InvalidRequest, LikelierError, shorten, suggest
from likelier.questions import Choice
from likelier.specs import Spec
from likelier.surfaces.headline import Headline

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


class SurfaceQuestion(Spec):
    """`label` is its column in a table, if that is not named after the question."""

    instructions: str
    options: tuple[str, ...]
    class_weights: tuple[PositiveFloat, ...] | None = None
    label: str | None = None

    @model_validator(mode="after")
    def _is_askable(self) -> Self:
        try:
            count = len(self.question.keys)
        except InvalidRequest as error:
            raise ValueError(error.problem.removesuffix(".")) from None
        if self.class_weights is not None and len(self.class_weights) != count:
            raise ValueError(f"give {count} class weights, one for each option")
        return self

    @property
    def question(self) -> Choice:
        return Choice(self.instructions, list(self.options))


class Surface(Spec):
    """The questions have an MLP each, or one if `shared`. `loss` says how theirs are combined."""

    questions: dict[str, SurfaceQuestion] = Field(min_length=1)
    hidden: PositiveInt = 256
    shared: bool = False
    loss: Literal["sum", "mean"] = "sum"
    headline: Headline | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({asked.question.signature for asked in self.questions.values()}) < len(
            self.questions
        ):
            raise ValueError("two questions ask the same thing. Give each its own instructions")
        for name, option in self.headline.references if self.headline else ():
            if name not in self.questions:
                raise ValueError(f"the headline names '{shorten(name)}', which is not a question")
            if option is not None and option not in self.questions[name].options:
                raise ValueError(
                    f"'{shorten(name)}' lacks the headline's option '{shorten(option)}'"
                )
        return self


def read_surface(name: str | PathLike[str]) -> Surface:
    """A built-in surface by its name, or the user's own from a file."""
    path = BUILT_IN.get(str(name).casefold(), Path(name))
    if not path.is_file():
        raise LikelierError(
            f"'{shorten(str(name))}' is neither a built-in surface nor a file. "
            f"{suggest(str(name), BUILT_IN)}"
        )
    return read_settings(path, Surface)
