"""A fit on a project's labels, compared with the model before it on the random sample."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from likelier.cards import model_card
from likelier.columns import TextColumns
from likelier.errors import LikelierError, shorten
from likelier.evaluation import Prediction, compare, evaluate, summary
from likelier.evaluation.html import render_html
from likelier.fitting.labelled import Labelled, duplicates
from likelier.fitting.pipeline import run_fit
from likelier.fitting.pretrained import teach_pretrained
from likelier.fitting.settings import FitSettings
from likelier.folder import CARD, REPORT_HTML, REPORT_JSON, Stored
from likelier.manifest import TextTrunkSpec
from likelier.model import Model
from likelier.server.service import Service
from likelier.states import state_text
from likelier.trunks.hub import fetch_trunk
from likelier.workbench.answering import answer
from likelier.workbench.projects import Fit, Outcome, Project, Projects
from likelier.workbench.quality import bound_from, predictions
from likelier.workbench.rows import Row, Rows, with_outcome
from likelier.workbench.tasks import Task

FEWEST_LABELS = 10

_PLANNING_ROWS = 500


@dataclass(frozen=True)
class Refit:
    """`before` is the model that answers the project now. It lends the new one its open head."""

    service: Service
    projects: Projects
    project: Project
    rows: Rows
    before: Model
    settings: FitSettings
    max_error: float | None

    def lessons(self) -> Labelled:
        project, rows = self.project, self.rows.lessons()
        targets = {}
        for name, question in project.questions.items():
            labels = [row.labels.get(name) for row in rows]
            if (count := len(labels) - labels.count(None)) < FEWEST_LABELS:
                raise LikelierError(
                    f"'{shorten(name)}' has {count} labels outside the random sample, and a fit "
                    f"needs {FEWEST_LABELS}. Review more rows."
                )
            hits = [[label == option for option in question.options] for label in labels]
            targets[name] = np.array(hits, float)
        states = [state_text(row.state) for row in rows]
        return Labelled(
            states,
            project.questions,
            targets,
            np.ones(len(rows)),
            [duplicates(states)],
            lambda index: f"{project.name}, row {rows[index].row + 1}",
            columns=TextColumns(columns=project.text),
            label_columns={name: f"{name}_label" for name in targets},
        )

    def run(self, data: Labelled, task: Task) -> None:
        task.report("Waiting for other work")
        with task.turn():
            started, sample, settings = time.monotonic(), self.rows.sample(), self.settings
            task.report("Loading the trunk")
            spec = TextTrunkSpec(encoder=fetch_trunk(settings.text_trunk)[1])
            base = self.before.stored if self.before.stored.manifest.open else None
            model = run_fit(data, partial(teach_pretrained, spec), base, settings)
            outcomes, tested = self._measure(model, data, sample, task)
        task.report("Saving")
        number = max((fit.number for fit in self.projects.fits(self.project)), default=0) + 1
        folder = self.projects.model_folder(self.project, number)
        shutil.rmtree(folder, ignore_errors=True)  # Left by a server killed before the next line.
        _with_findings(model.stored, outcomes, tested).write(folder)
        seconds = time.monotonic() - started
        fit = Fit(number=number, seconds=seconds, replaces=self.project.fit, outcomes=outcomes)
        self.projects.add_fit(self.project, fit)

    def _measure(
        self, model: Model, data: Labelled, sample: Sequence[Row], task: Task
    ) -> tuple[tuple[Outcome, ...], list[Prediction]]:
        missing = [row for row in sample if row.answers is None]
        before = [row for row in sample if row.answers] + self._answered(self.before, missing, task)
        after = self._answered(model, before, task)
        planning = self.rows.unheld(_PLANNING_ROWS) if self.max_error and sample else []
        others = self._answered(model, planning, task)
        # Only a row that both models could read compares them.
        pairs = [pair for pair in zip(before, after, strict=True) if all(r.answers for r in pair)]
        outcomes, tested = [], []
        for name, question in self.project.questions.items():
            old, new = (predictions([p[side] for p in pairs], name, question) for side in (0, 1))
            comparison = compare(new, old, names=("after", "before")) if new else None
            own, bound = predictions(after, name, question), None
            if self.max_error is not None:
                bound = bound_from(own, others, name, question, self.max_error)
                flags = bound.needs_review(np.array([p.probabilities for p in own])).tolist()
                own = [replace(p, review=flag) for p, flag in zip(own, flags, strict=True)]
            tested += own
            count = int(data.has_label(name).sum())
            outcomes.append(
                Outcome(question=name, learned_from=count, comparison=comparison, bound=bound)
            )
        return tuple(outcomes), tested

    def _answered(self, model: Model, rows: Sequence[Row], task: Task) -> list[Row]:
        outcomes = {}
        for row, outcome in answer(self.service, model, self.project.questions, rows):
            outcomes[row] = outcome
            task.report("Testing on the random sample", len(outcomes), len(rows))
        return [with_outcome(row, outcomes[row.row]) for row in rows]


def _with_findings(
    stored: Stored, outcomes: Sequence[Outcome], tested: Sequence[Prediction]
) -> Stored:
    """The fit's own figures are from rows chosen for being hard, so the sample's replace them."""
    spec = stored.manifest.fitted
    assert spec is not None
    fixed = {
        outcome.question: spec.questions[outcome.question].model_copy(
            update={"bound": outcome.bound}
        )
        for outcome in outcomes
    }
    fitted = spec.model_copy(update={"questions": fixed})
    manifest = stored.manifest.model_copy(update={"fitted": fitted})
    notes = [
        "The figures are from a random sample of the table, which the model never learned from."
        if tested
        else "No row of the random sample had been reviewed, so the model is untested.",
        *(f"'{o.question}': {o.bound.summary()}" for o in outcomes if o.bound),
    ]
    files = {k: v for k, v in stored.files.items() if k not in (REPORT_JSON, REPORT_HTML)}
    files[CARD] = model_card(manifest, notes, summary(tested) if tested else {}).encode()
    if tested:
        report = evaluate(tested)
        report.notes += notes
        files[REPORT_JSON] = report.model_dump_json(indent=2).encode()
        files[REPORT_HTML] = render_html(report, manifest.name).encode()
    return Stored(manifest, files)
