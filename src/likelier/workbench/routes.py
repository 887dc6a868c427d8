"""Adding the workbench to the server. Its routes pass the same guard as the API's."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Depends, FastAPI

from likelier.folder import REPORT_JSON
from likelier.histories.columns import HistoryColumns
from likelier.model import Model
from likelier.server.responses import Json
from likelier.workbench.bench import Workbench, reads_text
from likelier.workbench.history_routes import history_routes
from likelier.workbench.page import PUBLIC, page_routes
from likelier.workbench.project_routes import project_routes, upload_routes


def add_workbench(app: FastAPI, bench: Workbench, max_upload_bytes: int) -> None:
    service = bench.service
    service.exemptions.public |= PUBLIC
    service.exemptions.max_body_bytes["/workbench/upload/*"] = max_upload_bytes

    async def admitted() -> AsyncIterator[None]:
        with service.requests.held():
            yield

    api = APIRouter(prefix="/workbench", include_in_schema=False, dependencies=[Depends(admitted)])

    @api.get("/server")
    def server() -> Json:
        models = [_described(name, model) for name, model in service.registry.models.items()]
        keyed = bool(service.settings.keys)
        return Json({"models": models, "keyed": keyed, "max_upload_bytes": max_upload_bytes})

    @api.get("/report")
    def report(model: str) -> Json:
        """What the model's own folder says of its quality."""
        return Json(
            json.loads(service.registry.find(model)[1].stored.files.get(REPORT_JSON, "null"))
        )

    api.include_router(project_routes(bench))
    api.include_router(upload_routes(bench), prefix="/upload")
    api.include_router(history_routes(service.registry))
    app.include_router(api)
    app.include_router(page_routes())


def _described(name: str, model: Model) -> dict[str, Any]:
    manifest, reader = model.stored.manifest, model.reader
    return {
        "name": name,
        "questions": [
            {"id": key, "options": question.keys, **question.to_dict()}
            for key, question in model.questions.items()
        ],
        "open": manifest.open is not None,
        "text": reads_text(model),
        "sees": model.sees,
        "history": _history(reader) if isinstance(reader, HistoryColumns) else None,
        "headline": model.headline and model.headline.model_dump(mode="json"),
        "report": REPORT_JSON in model.stored.files,
    }


def _history(reader: HistoryColumns) -> dict[str, Any]:
    fields = reader.fields
    return {
        "columns": reader.columns,
        "entity": reader.entity,
        "timestamp": fields.timestamp and fields.timestamp.name,
        "event_id": fields.event_id,
        "fields": [{"name": field.name, "kind": field.kind} for field in fields.events],
        "note": fields.note is not None,
    }
