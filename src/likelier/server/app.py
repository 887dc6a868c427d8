"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from starlette.exceptions import HTTPException

from likelier.errors import LikelierError
from likelier.model import Model
from likelier.server import openapi
from likelier.server.guard import Guard
from likelier.server.registry import LATEST
from likelier.server.responses import Json, error_response
from likelier.server.service import Service


def create_app(service: Service) -> FastAPI:
    """Routes that are added to it later pass the same guard, and need the key unless exempted."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(service.close)

    app = _App(
        title="Likelier",
        version=version("likelier"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _refuse, LikelierError: _refuse},
    )
    app.add_middleware(Guard, service.settings, service.exemptions, service.metrics)
    service.exemptions.public |= {"/health", "/ready", "/docs", "/openapi.json"}

    @app.post("/v1/systemone", openapi_extra=openapi.SYSTEM_ONE)
    async def decide(request: Request) -> Json:
        """Answers typed questions about a state."""
        return Json((await service.answer(request)).to_dict())

    @app.get("/v1/models", openapi_extra=openapi.MODELS)
    async def models() -> Json:
        """The names that a request may give as its `model`."""
        listed = [_described(name, model) for name, model in service.registry.models.items()]
        alias = {"name": LATEST, "description": f"Another name for {listed[0]['name']}."}
        return Json({"models": [*listed, listed[0] | alias]})

    @app.get("/health")
    async def health() -> Json:
        """The process is alive, however busy."""
        return Json({"status": "ok"})

    @app.get("/ready", responses={503: {"description": "The queue is full."}})
    async def ready() -> Json:
        """A request would be accepted now."""
        service.check_room(503)
        return Json({"status": "ready"})

    @app.get("/metrics", response_class=PlainTextResponse, openapi_extra=openapi.KEYED)
    async def metrics() -> PlainTextResponse:
        """For Prometheus."""
        text = generate_latest(service.metrics.registry)
        return PlainTextResponse(text, media_type="text/plain; version=0.0.4")

    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The guard checks keys, so FastAPI has to be told of them."""
        document = super().openapi()
        document.setdefault("components", {})["securitySchemes"] = openapi.KEY_SCHEME
        return document


async def _refuse(_: Request, error: HTTPException | LikelierError) -> Json:
    return error_response(error)


def _described(name: str, model: Model) -> dict[str, Any]:
    manifest = model.stored.manifest
    questions = {key: question.to_dict() for key, question in model.questions.items()}
    fields = {"description": manifest.description, "release_date": manifest.created.isoformat()}
    extras = {"x_questions": questions, "x_sees": model.sees}
    return {"name": name, **fields, **{key: value for key, value in extras.items() if value}}
