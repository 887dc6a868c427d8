"""`likelier fit`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likelier.cli import options
from likelier.errors import LikelierError, shorten

if TYPE_CHECKING:
    from likelier.model import Model


def _option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help)


def fit(
    data: Annotated[
        Path,
        typer.Argument(help="A table, labelled states, or a folder for each class of picture."),
    ],
    out: Annotated[Path, _option("The model folder to write.")],
    text: Annotated[list[str] | None, _option("The column to read. Repeat for more.")] = None,
    label: Annotated[list[str] | None, _option("A column of labels. Repeat for more.")] = None,
    image: options.Pictures = None,
    frames: Annotated[int | None, _option("How many frames of a video. [default: 8]")] = None,
    whole: Annotated[bool, _option("Read the edges of images too.", "--whole")] = False,
    questions: options.QuestionsFile = None,
    ask: options.Ask = None,
    max_error: Annotated[
        float | None,
        _option("Mark answers for review so that the rest are wrong at most this often."),
    ] = None,
    per_class: Annotated[bool, _option("Bound the error of each answer.", "--per-class")] = False,
    group: Annotated[str | None, _option("A column whose groups stay on one side.")] = None,
    time: Annotated[str | None, _option("A column of times: the latest rows are held out.")] = None,
    weight: Annotated[str | None, _option("A column of sample weights.")] = None,
    head: Annotated[str, _option("best, fitted, or open (which trains nothing).")] = "best",
    accurate: Annotated[bool, _option("Use a larger, slower trunk.", "--accurate")] = False,
    trunk: Annotated[str | None, _option("Any encoder's Hub name or folder.")] = None,
    lora: Annotated[bool, _option("Adapt the trunk too. Much slower.", "--lora")] = False,
    base: Annotated[str | None, _option("The model whose open head to use.")] = None,
    events: Annotated[Path | None, _option("A table of each customer's transactions.")] = None,
    feature: Annotated[list[str] | None, _option("A column to read as a fact. Repeat.")] = None,
    surface: Annotated[str | None, _option("dispute, collections, fraud or a YAML file.")] = None,
    window: Annotated[int | None, _option("How many events become tokens. [default: 64]")] = None,
    entity: Annotated[str | None, _option("The customer's column. [default: entity_id]")] = None,
    timestamp: Annotated[str | None, _option("The event's time. [default: timestamp]")] = None,
    as_of: Annotated[str | None, _option("The decision's time. [default: as_of]")] = None,
    focus: Annotated[
        str | None, _option("The id of the event that a row is about. [default: transaction_id]")
    ] = None,
    event_feature: Annotated[
        list[str] | None, _option("An event column to read. Repeat. [default: all that suit]")
    ] = None,
    treatment: Annotated[str | None, _option("The column of the treatment each row got.")] = None,
    propensity: Annotated[
        str | None, _option("The chance it had of that treatment. [default: propensity]")
    ] = None,
    value: Annotated[str | None, _option("The column of what a response is worth.")] = None,
    cost: Annotated[list[str] | None, _option("TREATMENT=AMOUNT. Repeat for more.")] = None,
    allowed: Annotated[str | None, _option("The column of treatments a row may get.")] = None,
    seed: int = 0,
    truncate: options.Truncate = False,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Learn fixed questions from labels. Needs no configuration."""
    flags = {name: value for name, value in locals().items() if name not in ("questions", "ask")}
    flags["cost"] = dict(map(_cost, cost)) if cost else None
    flags = {name: given for name, given in flags.items() if given is not None}
    fit_and_save(**flags, questions=options.questions_from(questions, ask))


def _cost(flag: str) -> tuple[str, str]:
    treatment, _, amount = flag.rpartition("=")
    if not treatment:
        raise LikelierError(f"--cost '{shorten(flag)}' is not like settlement=25. Write it so.")
    return treatment.strip(), amount.strip()


def fit_and_save(data: Path, out: Path, **settings: Any) -> None:
    from likelier.fitting.api import fit
    from likelier.folder import check_free

    check_free(out)
    model = fit(data, **{"name": out.resolve().name, **settings})
    model.save(out)
    _print_outcome(model, out)


def _print_outcome(model: "Model", out: Path) -> None:
    from likelier.folder import REPORT_HTML, REPORT_JSON

    if REPORT_JSON not in model.stored.files:
        print(f"Saved the model in {out}")
        return
    report = json.loads(model.stored.files[REPORT_JSON])
    for name, figures in report["by_question"].items():
        print(f"{shorten(name)}: accuracy {figures['accuracy']:.3f}, ECE {figures['ece']:.3f}")
    for note in report["notes"]:
        print("\n".join(shorten(line, 1000) for line in note.splitlines()))
    print(f"Saved the model in {out}, with a report in {out / REPORT_HTML}")
