"""What a fit on histories asks: a surface's questions, the labels' own, or a log's treatments."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from likelier.errors import LikelierError, shorten, suggest
from likelier.fitting.histories.settings import HistorySettings
from likelier.fitting.labels import question_of
from likelier.fitting.table_rows import questions_and_labels
from likelier.histories.columns import LogColumns
from likelier.histories.describing import usual_column
from likelier.questions import Choice, Question
from likelier.surfaces.declaration import Surface
from likelier.surfaces.headline import Headline, Treatments
from likelier.tables import Table, find_column
from likelier.tables.columns import plain_name

BANDS = ("unlikely_respond", "likely_respond")
MAX_TREATMENTS = 32


@dataclass(frozen=True)
class Asking:
    """Questions with their head and loss. `labels` or else `log` say where their answers are."""

    questions: dict[str, Question]
    labels: dict[str, str] = field(default_factory=dict)
    log: LogColumns | None = None
    hidden: int = 128
    shared: bool = True
    loss: str = "sum"
    class_weights: dict[str, tuple[float, ...]] = field(default_factory=dict)
    headline: Headline | None = None

    @property
    def outcomes(self) -> list[str]:
        """The columns that a state must not hold."""
        return [self.log.treatment, self.log.outcome] if self.log else [*self.labels.values()]


def what_to_ask(
    table: Table,
    frame: pl.DataFrame,
    surface: Surface | None,
    asked: Mapping[str, Question] | None,
    settings: HistorySettings,
) -> Asking:
    if asked and (surface or settings.treatment):
        raise LikelierError("--surface and --treatment bring their own questions. Drop yours.")
    try:
        if settings.treatment:
            asking = _of_log(frame, surface, settings.treatment, settings)
        elif surface:
            asking = _of_surface(surface)
            asking = replace(asking, labels=_label_columns(frame, surface, settings))
        else:
            asking = Asking(*questions_and_labels(frame, settings, asked))
    except LikelierError as error:
        raise LikelierError(f"in {table.name}, {error}") from None
    for name in () if asking.log else asking.questions.keys() - asking.labels.keys():
        raise LikelierError(f"the question '{shorten(name)}' has no column of labels. Add one.")
    return _with_costs(asking, settings)


def _of_surface(surface: Surface) -> Asking:
    declared = surface.questions.items()
    return Asking(
        {name: own.question for name, own in declared},
        hidden=surface.hidden,
        shared=surface.shared,
        loss=surface.loss,
        class_weights={name: own.class_weights for name, own in declared if own.class_weights},
        headline=surface.headline,
    )


def _label_columns(
    frame: pl.DataFrame, surface: Surface, settings: HistorySettings
) -> dict[str, str]:
    """A --label that is named after a question is that question's. The others go in order."""
    wanted = {name: own.label or name for name, own in surface.questions.items()}
    if settings.label:
        if len(settings.label) != len(wanted):
            raise LikelierError(
                f"the surface has {len(wanted)} questions. Give a --label for each, in the order "
                f"{', '.join(map(shorten, wanted))}, or give --treatment for a log."
            )
        named = {plain_name(label): label for label in settings.label}
        matched = {name: named.pop(plain_name(column), None) for name, column in wanted.items()}
        rest = iter(named.values())
        wanted = {name: label or next(rest, name) for name, label in matched.items()}
    purpose = "the surface's labels (--label names others)"
    return {name: find_column(frame, column, purpose=purpose) for name, column in wanted.items()}


def _of_log(
    frame: pl.DataFrame, surface: Surface | None, treatment: str, settings: HistorySettings
) -> Asking:
    """Each treatment is a question with two bands, answered only for those who got it."""
    if len(settings.label) > 1:
        raise LikelierError("--treatment takes one --label: the column that says who responded.")
    propensity = settings.propensity or usual_column(frame, ["propensity"], settings.feature)
    columns = LogColumns(
        treatment=find_column(frame, treatment, purpose="--treatment"),
        outcome=find_column(frame, next(iter(settings.label), "responded"), purpose="--label"),
        propensity=propensity and find_column(frame, propensity, purpose="--propensity"),
    )
    if surface is None:
        names = question_of(frame[columns.treatment]).options
        if len(names) > MAX_TREATMENTS:
            raise LikelierError(
                f"the column '{shorten(columns.treatment)}' has {len(names)} treatments, and a "
                f"fit takes up to {MAX_TREATMENTS}. Merge rare ones."
            )
        return Asking(
            {name: Choice(f"Would this customer respond to {name}?", [*BANDS]) for name in names},
            log=columns,
            loss="mean",
            headline=Headline(treatments=Treatments(questions=names, responds=BANDS[1])),
        )
    if not (treatments := surface.headline and surface.headline.treatments):
        raise LikelierError("--treatment needs a surface that has treatments, such as collections.")
    questions: dict[str, Question] = {}
    class_weights = {}
    for name in treatments.questions:
        own = surface.questions[name]
        bands = [next(o for o in own.options if o != treatments.responds), treatments.responds]
        questions[name] = Choice(own.instructions, bands)
        if own.class_weights:
            class_weights[name] = tuple(own.class_weights[own.options.index(b)] for b in bands)
    return replace(
        _of_surface(surface),
        questions=questions,
        log=columns,
        class_weights=class_weights,
        headline=Headline(treatments=treatments),
    )


def _with_costs(asking: Asking, settings: HistorySettings) -> Asking:
    if asking.headline is None or (treatments := asking.headline.treatments) is None:
        if settings.value or settings.allowed:
            raise LikelierError(
                "--value and --allowed help to choose a treatment. Give --treatment or a surface "
                "that has treatments, or drop them."
            )
        return asking
    costs, known = dict(treatments.costs), {plain_name(n): n for n in treatments.questions}
    for name, cost in settings.cost.items():
        if plain_name(name) not in known:
            hint = suggest(name, treatments.questions)
            raise LikelierError(f"--cost names '{shorten(name)}', which is no treatment. {hint}")
        costs[known[plain_name(name)]] = cost
    treatments = treatments.model_copy(update={"costs": costs})
    return replace(asking, headline=asking.headline.model_copy(update={"treatments": treatments}))
