"""What the routes share, and the steps that change a project."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Self

from starlette.exceptions import HTTPException

from likelier.errors import LikelierError, shorten
from likelier.fitting.labelled import check_distinct
from likelier.fitting.settings import FitSettings
from likelier.model import Model
from likelier.questions import Question
from likelier.server.service import Service
from likelier.tables import find_column
from likelier.workbench.answering import answer_all
from likelier.workbench.database import Database
from likelier.workbench.exports import check_columns
from likelier.workbench.preparing import read_labels, read_states
from likelier.workbench.projects import Project, Projects
from likelier.workbench.refitting import Refit
from likelier.workbench.rows import Rows
from likelier.workbench.tasks import Tasks

log = logging.getLogger(__name__)

MAX_PROBABILITIES = 50_000_000  # Rows times options, each of which is stored.


class Workbench:
    """Entering it serves the fits that were in use. Leaving it cancels its tasks.

    `load` loads a model's folder as the server loads its own. `fitting` starts each fit's settings.
    """

    def __init__(
        self, service: Service, folder: Path, load: Callable[[Path], Model], fitting: FitSettings
    ) -> None:
        self.service, self.database, self.tasks = service, Database(folder), Tasks()
        self.projects = Projects(self.database)
        self._load, self._fitting, self._changing = load, fitting, RLock()

    def __enter__(self) -> Self:
        try:
            projects = self.projects.all()
        except LikelierError as error:
            log.warning("The workbench cannot show its projects. %s", error)
            return self
        for project in reversed(projects):
            try:
                if project.fit is not None:
                    self._model(project)
            except LikelierError as error:
                log.warning("Cannot serve %s. %s", project.own_model, error)
        return self

    def __exit__(self, *_: object) -> None:
        self.tasks.close()
        self.database.close()

    def rows(self, project: Project) -> Rows:
        if not project.asked:
            raise HTTPException(409, f"{project.name} has no questions yet. Set it up first.")
        return Rows(self.database, project)

    def set_up(
        self,
        identifier: int,
        text: Sequence[str],
        questions: Mapping[str, Question],
        label_columns: Mapping[str, str],
        model: str | None,
    ) -> None:
        with self._changing:
            project = self.projects.get(identifier)
            if project.asked:
                raise HTTPException(409, "This project has its questions. Upload the table again.")
            if project.rows * sum(len(q.options) for q in questions.values()) > MAX_PROBABILITIES:
                raise LikelierError(
                    f"The table's rows times the questions' options are over "
                    f"{MAX_PROBABILITIES:,}. Upload fewer rows, or ask fewer questions."
                )
            frame, base = self.projects.read(project), self._text_model(model, questions)
            columns = tuple(dict.fromkeys(find_column(frame, n, purpose="the text") for n in text))
            check_columns(frame.columns, questions)
            check_distinct(questions)
            labels = read_labels(frame, questions, label_columns, columns)
            asked = {name: question.to_dict() for name, question in questions.items()}
            project = project.changed(text=columns, asked=asked, base=base)
            self.rows(project).create(read_states(frame, columns), labels)
            self.projects.save(project)
            self.answer(identifier)

    def answer(self, identifier: int) -> None:
        with self._changing:
            project = self.projects.get(identifier)
            rows = self.rows(project)
            work = partial(answer_all, self.service, self._model(project), project, rows)
            self.tasks.start(project.id, "answering", work)

    def fit(self, identifier: int, max_error: float | None) -> None:
        with self._changing:
            project = self.projects.get(identifier)
            rows, before = self.rows(project), self._model(project)
            settings = self._fitting.model_copy(update={"name": project.slug})
            refit = Refit(self.service, self.projects, project, rows, before, settings, max_error)
            self.tasks.start(project.id, "fitting", partial(refit.run, refit.lessons()))

    def use(self, identifier: int, fit: int | None, base: str | None) -> None:
        """Answers the table again: with a fit, which is then served, or else with `base`."""
        with self._changing:
            project, registry = self.projects.get(identifier), self.service.registry
            rows = self.rows(project)
            if self.tasks.running(project.id, "fitting"):
                raise HTTPException(409, "A fit is running. Wait for it, or cancel it.")
            if base == project.own_model:
                raise LikelierError("That is this project's own model. Choose one of its fits.")
            if fit is None:
                base, model = self._text_model(base, project.questions), None
            else:
                base, model = project.base, self._load(self.fit_folder(project, fit))
            self.tasks.stop(project.id, "answering")
            rows.forget_answers()
            self.projects.save(project.changed(fit=fit, base=base))
            registry.swap(project.own_model, model)
            self.answer(identifier)

    def delete(self, identifier: int) -> None:
        with self._changing:
            project = self.projects.get(identifier)
            self.tasks.stop(project.id, "fitting")
            self.tasks.stop(project.id, "answering")
            self.service.registry.swap(project.own_model, None)
            self.projects.delete(project)

    def fit_folder(self, project: Project, number: int) -> Path:
        if all(fit.number != number for fit in self.projects.fits(project)):
            raise HTTPException(404, f"{project.name} has no fit {number}.")
        return self.projects.model_folder(project, number)

    def _model(self, project: Project) -> Model:
        registry = self.service.registry
        if project.fit is not None and project.own_model not in registry.models:
            registry.swap(project.own_model, self._load(self.fit_folder(project, project.fit)))
        if (name := project.model or "") not in registry.models:
            raise LikelierError(
                f"The model '{shorten(name)}' is no longer served. Choose another under Fit, or "
                "start the server with it."
            )
        return registry.models[name]

    def _text_model(self, name: str | None, questions: Mapping[str, Question]) -> str:
        """Its name on this server, if it can answer these questions about text."""
        name, model = self.service.registry.find(name)
        if not reads_text(model):
            raise LikelierError(f"The model '{shorten(name)}' does not read text. Choose another.")
        model.prepare("text", questions)
        return name


def reads_text(model: Model) -> bool:
    manifest = model.stored.manifest
    if manifest.fitted is not None:
        return manifest.fitted.trunk.kind == "text"
    return manifest.open is not None and manifest.open.layout != "captions-1"
