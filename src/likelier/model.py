"""The model: route each question to a head, run the heads, calibrate, answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch

from likelier import networks
from likelier.answers import Answer, Result
from likelier.batching import Passes, batched
from likelier.calibration import Scaling
from likelier.columns import Columns
from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.tree import Tree
from likelier.errors import InvalidRequest
from likelier.explanations import text_ablations, with_evidence
from likelier.folder import FITTED_WEIGHTS, OPEN_WEIGHTS, Stored
from likelier.heads import FittedNetwork, OpenNetwork
from likelier.histories.history import History
from likelier.media.ablations import picture_ablations
from likelier.media.sources import holds_media, with_paths
from likelier.questions import Question
from likelier.requests import Questions, parse_questions
from likelier.surfaces.headline import terms_of
from likelier.trunks.base import Prepared


class Route(NamedTuple):
    """`fixed` is the id of the fitted question that `question` matches, if any does."""

    question: Question
    fixed: str | None


@dataclass(frozen=True)
class Job:
    """A checked and tokenised request. `opened` are its questions for the open head, in order."""

    routes: Mapping[str, Route]
    opened: Mapping[str, Question]
    tree: Tree | None
    pooled: Prepared | None
    ablations: Sequence[tuple[Any, "Job"]] | None = None

    @property
    def inputs(self) -> list[Prepared]:
        return [prepared for prepared in (self.tree, self.pooled) if prepared is not None]

    @property
    def tokens(self) -> int:
        """All that answering it will read."""
        extra = sum(job.tokens for _, job in self.ablations or ())
        return sum(prepared.tokens for prepared in self.inputs) + extra


@dataclass
class Logits:
    """A job's uncalibrated logits by question id, and its state's distance from the fitted ones."""

    by_question: dict[str, np.ndarray] = field(default_factory=dict)
    distance: float | None = None


class Model:
    """Answers typed questions about states. Get one from `likelier.load` or `likelier.fit`.

    The public methods are `decide`, `decide_many` and `save`. They may be called from many threads.
    """

    def __init__(self, stored: Stored, hardware: Hardware, cache: Cache | None = None) -> None:
        self.stored, self.hardware, self.cache = stored, hardware, cache
        self.name = stored.manifest.name
        self._passes, self._lock = Passes(hardware.batch_tokens), Lock()
        self._open: OpenNetwork | None = None
        self._fitted: FittedNetwork | None = None
        self._spec = spec = stored.manifest.fitted
        self.headline = spec.headline if spec else None
        self._fixed = spec.questions if spec else {}
        self._own_routes = {name: Route(f.question, name) for name, f in self._fixed.items()}
        self._by_signature = {f.question.signature: name for name, f in self._fixed.items()}
        if spec is None:
            self.open_network()
        else:
            network = networks.fitted_network(spec, hardware)
            weights = stored.files.get(FITTED_WEIGHTS)
            self._fitted = networks.for_inference(network, weights, spec.lora, hardware)

    def decide(
        self,
        state: Any,
        questions: Questions | None = None,
        *,
        truncate: bool = False,
        explain: bool = False,
    ) -> Result:
        """Answers `questions` about a state, or with none, all that the model was fitted on.

        A state past the model's limit is refused, unless `truncate` allows cutting its end.
        `explain` adds to each answer the parts of the state that moved it most.
        """
        job = self.prepare(_local(state), questions, truncate=truncate, explain=explain)
        return self.run([job])[0]

    def decide_many(
        self,
        states: Iterable[Any],
        questions: Questions | None = None,
        *,
        truncate: bool = False,
        explain: bool = False,
    ) -> Iterator[Result]:
        """Like `decide` for each state: lazy, in order, and with many states in each pass."""
        if isinstance(states, str | bytes | Mapping):
            raise InvalidRequest("this is one state. Use decide, or give a list.", ("states",))
        routes = self._route(questions)

        def jobs() -> Iterator[Job]:
            for index, state in enumerate(states):
                try:
                    yield self._job(_local(state), routes, truncate, explain)
                except InvalidRequest as error:
                    if error.location[:1] != ("state",):
                        raise
                    raise type(error)(error.problem, ("states", index)) from None

        return (r for batch in batched(jobs(), self._passes.budget) for r in self.run(batch))

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the model to a new or empty folder, for `likelier.load`."""
        self.stored.write(Path(folder))

    @property
    def questions(self) -> dict[str, Question]:
        """The questions that the model was fitted on, by id."""
        return {name: fixed.question for name, fixed in self._fixed.items()}

    @property
    def reader(self) -> Columns | None:
        """How a model that was fitted on a table reads one."""
        return self._spec.columns if self._spec else None

    @property
    def sees(self) -> bool:
        """Whether a state may hold images or video."""
        if self._spec is not None:
            return self._spec.trunk.kind == "pictures"
        return self.stored.manifest.open is not None and self.stored.manifest.open.sees

    @property
    def novelty_rate(self) -> float | None:
        """The share of results that are `novel` on data like the calibration data."""
        return self._spec.novelty.rate if self._spec and self._spec.novelty else None

    @property
    def fitted_network(self) -> FittedNetwork | None:
        return self._fitted

    def open_network(self) -> OpenNetwork:
        """Loaded on first use, since a fitted model may never be asked anything new."""
        with self._lock:
            if self._open is None:
                if (spec := self.stored.manifest.open) is None:
                    raise InvalidRequest(
                        "this model answers only the questions that it was fitted on. Leave the "
                        "questions out to get them all.",
                        ("questions",),
                    )
                network = networks.open_network(spec, self.hardware)
                weights = self.stored.files.get(OPEN_WEIGHTS)
                self._open = networks.for_inference(network, weights, spec.lora, self.hardware)
            return self._open

    def prepare(
        self,
        state: Any,
        questions: Questions | None = None,
        *,
        truncate: bool = False,
        explain: bool = False,
    ) -> Job:
        """Does all that can refuse a request, so that `run` can mix requests from many users.

        Unlike `decide`, it never takes a string for a picture's path.
        """
        return self._job(state, self._route(questions), truncate, explain)

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        results = self._results(jobs)
        for index, (job, result) in enumerate(zip(jobs, results, strict=True)):
            if job.ablations is not None:
                parts = [part for part, _ in job.ablations]
                without = self._results([other for _, other in job.ablations])
                answers = {
                    name: with_evidence(answer, parts, [other.answers[name] for other in without])
                    for name, answer in result.answers.items()
                }
                results[index] = replace(result, answers=answers)
        return results

    def logits(self, jobs: Sequence[Job]) -> list[Logits]:
        """What the heads say before calibration."""
        return self._passes.run(self._one_pass, jobs)

    def _route(self, questions: Questions | None) -> Mapping[str, Route]:
        if questions is not None:
            parsed = parse_questions(questions).items()
            return {name: Route(q, self._by_signature.get(q.signature)) for name, q in parsed}
        if not self._fixed:
            raise InvalidRequest("missing. Only a fitted model has its own.", ("questions",))
        return self._own_routes

    def _job(self, state: Any, routes: Mapping[str, Route], truncate: bool, explain: bool) -> Job:
        opened = {
            name: question if fixed is None else self._fixed[fixed].question
            for name, (question, fixed) in routes.items()
            if fixed is None or self._fixed[fixed].head == "open"
        }
        tree = pooled = parts = None
        if opened:
            tree = self.open_network().trunk.plan(state, tuple(opened.values()), truncate)
        if self._fitted and any(route.fixed is not None for route in routes.values()):
            pooled = self._fitted.trunk.prepare(state, truncate)
            if self.headline and self.headline.treatments:
                self.headline.treatments.permitted(terms_of(pooled))
            parts = self._fitted.trunk.ablations(state) if explain else None
        if not explain:
            return Job(routes, opened, tree, pooled)
        if parts is None:
            parts = picture_ablations(state) if holds_media(state) else text_ablations(state)
        ablations = [(part, self._job(rest, routes, truncate, False)) for part, rest in parts]
        return Job(routes, opened, tree, pooled, ablations)

    @torch.inference_mode()
    def _one_pass(self, jobs: Sequence[Job]) -> list[Logits]:
        outputs = [Logits() for _ in jobs]
        pooled = [i for i, job in enumerate(jobs) if job.pooled is not None]
        if pooled and self._fitted:
            tables, vectors = self._fitted([jobs[i].pooled for i in pooled])
            by_id = dict(zip(self._fixed, (table.cpu().numpy() for table in tables), strict=True))
            distances = self._fitted.distances(vectors).tolist() if self.novelty_rate else None
            for row, i in enumerate(pooled):
                routes = jobs[i].routes.items()
                found = {name: by_id[fixed][row] for name, (_, fixed) in routes if fixed}
                outputs[i] = Logits(found, distances[row] if distances else None)
        if trees := [job.tree for job in jobs if job.tree is not None]:
            network = self.open_network()
            asked = [(i, name, q) for i, job in enumerate(jobs) for name, q in job.opened.items()]
            table = network.by_question(network(trees, self.cache).cpu(), [q for *_, q in asked])
            for (i, name, question), values in zip(asked, table.numpy(), strict=True):
                outputs[i].by_question[name] = values[: len(question.keys)]
        return outputs

    def _results(self, jobs: Sequence[Job]) -> list[Result]:
        novelty = self._spec.novelty if self._spec else None
        results = []
        for job, out in zip(jobs, self.logits(jobs), strict=True):
            answers = {
                n: self._answer(route, out.by_question[n]) for n, route in job.routes.items()
            }
            result = Result(
                self.name,
                answers,
                input_tokens=sum(prepared.tokens for prepared in job.inputs),
                truncated_tokens=max(prepared.truncated_tokens for prepared in job.inputs),
                novel=out.distance > novelty.distance
                if novelty and out.distance is not None
                else None,
                headline=self._summarise(job, answers),
            )
            results.append(result)
        return results

    def _summarise(self, job: Job, answers: Mapping[str, Answer]) -> dict[str, Any] | None:
        if self.headline is None:
            return None
        fixed = {route.fixed: answers[name] for name, route in job.routes.items() if route.fixed}
        return self.headline.outputs(fixed, terms_of(job.pooled))

    def _answer(self, route: Route, logits: np.ndarray) -> Answer:
        question = route.question
        if route.fixed is None:
            spec = self.stored.manifest.open
            known = spec.calibration if spec else None
            scaling = known.scaling(question.kind, len(logits)) if known else Scaling()
            values = scaling.probabilities(logits)
            return Answer(question, tuple(values.tolist()), "open", known is not None)

        fixed = self._fixed[route.fixed]
        values = (fixed.scaling or Scaling()).probabilities(logits)
        order: slice | list[int] = slice(None)
        if question.keys != fixed.question.keys:  # The same choices, sent in another order.
            order = [fixed.question.keys.index(key) for key in question.keys]
        review = plausible = None
        if fixed.bound is not None:
            review = bool(fixed.bound.needs_review(values[None])[0])
            kept = np.flatnonzero(fixed.bound.plausible(values[None])[0][order])
            plausible = tuple(question.options[index] for index in kept)
        calibrated = fixed.scaling is not None
        return Answer(
            question, tuple(values[order].tolist()), fixed.head, calibrated, review, plausible
        )


def _local(state: Any) -> Any:
    """A row of a table of histories names no picture, and looking would spell out its events."""
    return state if isinstance(state, History) else with_paths(state)
