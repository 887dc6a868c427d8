"""The routes of labelling, review, fitting and quality. They only translate."""

from asyncio import to_thread
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, TypeVar, get_args

from fastapi import APIRouter, Depends, Query, Request
from fastapi import Path as InPath
from pydantic import Field
from starlette.responses import Response

from likelier.documents import parse_json, validate_settings
from likelier.errors import LikelierError, shorten, suggest
from likelier.evaluation import evaluate
from likelier.requests import parse_questions
from likelier.server.body import count_questions, read_body
from likelier.server.responses import Json
from likelier.specs import Spec
from likelier.tables import write_table
from likelier.workbench.bench import Workbench
from likelier.workbench.exports import labelled_table, zipped
from likelier.workbench.preparing import preview
from likelier.workbench.projects import Fit, Project
from likelier.workbench.quality import predictions
from likelier.workbench.rows import PAGE_ROWS, Filter, Order, Row
from likelier.workbench.tasks import Kind
from likelier.workbench.uploads import read_upload, received

MAX_ROWS = 250_000

_LISTED_CHARACTERS = 300

Number = Annotated[int, InPath(ge=0, lt=2**31)]
Page = Annotated[int, Query(ge=0, lt=2**31)]
Body = Annotated[bytes, Depends(read_body)]
Form = TypeVar("Form", bound=Spec)


class Setup(Spec):
    """`labels` names, for any question, a column of labels that the table already has."""

    text: tuple[str, ...] = Field(min_length=1)
    questions: Any
    labels: dict[str, str] = {}
    model: str | None = None


class Label(Spec):
    question: str
    option: str | None


class Fitting(Spec):
    max_error: float | None = Field(None, gt=0, lt=1)


class Use(Spec):
    fit: int | None = None
    model: str | None = None


def project_routes(bench: Workbench) -> APIRouter:
    router, projects = APIRouter(prefix="/projects"), bench.projects

    def status(key: int) -> Json:
        project = projects.get(key)
        fits = [_fit(fit) for fit in projects.fits(project)]
        return Json(_summary(bench, project) | {"fits": fits})

    @router.get("")
    def listed() -> Json:
        return Json([_summary(bench, project) for project in projects.all()])

    @router.get("/{key}")
    def one(key: Number) -> Json:
        return status(key)

    @router.delete("/{key}")
    def delete(key: Number) -> Json:
        bench.delete(key)
        return Json({})

    @router.get("/{key}/columns")
    def columns(key: Number) -> Json:
        return Json(preview(projects.read(projects.get(key))))

    @router.post("/{key}/setup")
    def set_up(key: Number, body: Body) -> Json:
        setup = _form(body, Setup)
        count_questions(vars(setup), bench.service.settings.max_questions)
        bench.set_up(key, setup.text, parse_questions(setup.questions), setup.labels, setup.model)
        return status(key)

    @router.post("/{key}/answering")
    def answer(key: Number) -> Json:
        bench.answer(key)
        return status(key)

    @router.post("/{key}/fitting")
    def fit(key: Number, body: Body) -> Json:
        bench.fit(key, _form(body, Fitting).max_error)
        return status(key)

    @router.delete("/{key}/{kind}")
    def stop(key: Number, kind: Kind) -> Json:
        bench.tasks.stop(key, kind)
        return status(key)

    @router.post("/{key}/model")
    def use(key: Number, body: Body) -> Json:
        wanted = _form(body, Use)
        bench.use(key, wanted.fit, wanted.model)
        return status(key)

    @router.get("/{key}/rows")
    def rows(key: Number, show: Filter = "all", search: str = "", page: Page = 0) -> Json:
        total, found = bench.rows(projects.get(key)).page(show, search, page)
        return Json({"total": total, "page_rows": PAGE_ROWS, "rows": list(map(_listed, found))})

    @router.get("/{key}/next")
    def next_row(key: Number, order: Order = "mixed") -> Json:
        found = bench.rows(projects.get(key)).next(order)
        return Json(found and vars(found))

    @router.get("/{key}/rows/{row}")
    def one_row(key: Number, row: Number) -> Json:
        return Json(vars(bench.rows(projects.get(key)).get(row)))

    @router.post("/{key}/rows/{row}/label")
    def label(key: Number, row: Number, body: Body) -> Json:
        given, own = _form(body, Label), bench.rows(projects.get(key))
        own.label(row, given.question, given.option)
        return Json(own.counts())

    @router.get("/{key}/quality")
    def quality(key: Number, question: str) -> Json:
        project = projects.get(key)
        sample, questions = bench.rows(project).sample(), project.questions
        if question not in questions:
            hint = suggest(question, questions)
            raise LikelierError(f"There is no question '{shorten(question)}'. {hint}")
        scored = predictions(sample, question, questions[question])
        report = evaluate(scored).model_dump(mode="json") if scored else None
        return Json({"report": report, "left_out": len(sample) - len(scored)})

    @router.get("/{key}/table.{suffix}")
    def table(key: Number, suffix: Literal["csv", "xlsx", "parquet", "jsonl"]) -> Response:
        project = projects.get(key)
        frame = labelled_table(projects.read(project), project, bench.rows(project))
        with TemporaryDirectory(prefix="likelier-") as folder:
            path = Path(folder, f"table.{suffix}")
            try:
                write_table(frame, path, json_columns=project.json_columns)
            except LikelierError as error:
                raise LikelierError(str(error).replace(str(path), project.name)) from None
            return _download(path.read_bytes())

    @router.get("/{key}/fits/{number}.zip")
    def model(key: Number, number: Number) -> Response:
        project = projects.get(key)
        return _download(zipped(bench.fit_folder(project, number), f"{project.slug}-fit-{number}"))

    return router


def upload_routes(bench: Workbench) -> APIRouter:
    router = APIRouter()

    def add(path: Path, name: str) -> Project:
        read = read_upload(path, name, MAX_ROWS)
        about = {"json_columns": read.json_columns, "notices": read.notices}
        project = Project.model_validate({"name": read.name, "rows": read.frame.height, **about})
        return bench.projects.add(project, read.frame)

    @router.post("/project")
    async def upload(request: Request, name: str) -> Json:
        async with received(request, name) as path:
            return Json(_summary(bench, await to_thread(add, path, name)))

    return router


def _form(body: bytes, form: type[Form]) -> Form:
    return validate_settings(parse_json(body), form, "The request")


def _download(content: bytes) -> Response:
    headers = {"Content-Disposition": "attachment"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def _summary(bench: Workbench, project: Project) -> dict[str, Any]:
    # Before the counts, so that a task which has ended is never shown with work left.
    tasks = {k: (task := bench.tasks.get(project.id, k)) and task.to_dict() for k in get_args(Kind)}
    questions = [
        {
            "id": name,
            "type": question.kind,
            "prompt": question.prompt,
            "options": question.options,
            "texts": question.option_texts,
        }
        for name, question in project.questions.items()
    ]
    return project.model_dump(mode="json", exclude={"asked", "json_columns"}) | {
        "slug": project.slug,
        "model": project.model,
        "questions": questions,
        "counts": bench.rows(project).counts() if questions else None,
        **tasks,
    }


def _fit(fit: Fit) -> dict[str, Any]:
    described = fit.model_dump(mode="json")
    for outcome, own in zip(fit.outcomes, described["outcomes"], strict=True):
        own["promise"] = outcome.bound and outcome.bound.summary()
    return described


def _listed(row: Row) -> dict[str, Any]:
    """Only what a list shows, so that a page stays small whatever the rows hold."""
    cells = row.state.values() if isinstance(row.state, dict) else [row.state]
    text = " · ".join(str(cell)[:_LISTED_CHARACTERS] for cell in cells if cell is not None)
    answers = row.answers and {
        name: {"choice": own["choice"], "probability": max(own["values"]), "review": own["review"]}
        for name, own in row.answers.items()
    }
    return vars(row) | {"state": text[:_LISTED_CHARACTERS], "answers": answers}
