"""The routes that find a customer's history. The page asks the API itself about it."""

from asyncio import to_thread
from pathlib import Path
from threading import RLock
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request

from likelier.errors import LikelierError, shorten
from likelier.histories.columns import HistoryColumns
from likelier.server.registry import Registry
from likelier.server.responses import Json
from likelier.workbench.customers import Customers
from likelier.workbench.uploads import read_upload, received

MAX_ROWS = 5_000_000

Kind = Literal["cases", "events"]


def history_routes(registry: Registry) -> APIRouter:
    router, lock = APIRouter(), RLock()
    by_model: dict[str, Customers] = {}

    def customers(wanted: str) -> Customers:
        name, model = registry.find(wanted)
        if not isinstance(model.reader, HistoryColumns):
            raise LikelierError(f"The model '{shorten(name)}' reads no history. Choose another.")
        with lock:
            if name not in by_model:
                by_model[name] = Customers.for_model(model, model.reader)
            return by_model[name]

    def add(model: str, kind: Kind, path: Path, name: str) -> None:
        with lock:
            known = customers(model)
            timestamp = known.reader.fields.timestamp
            if kind == "cases":
                found = known.with_cases(read_upload(path, name, MAX_ROWS, known.reader.columns))
            else:
                expected = [known.reader.entity or "", timestamp.name] if timestamp else []
                found = known.with_events(read_upload(path, name, MAX_ROWS, expected))
            by_model[registry.find(model)[0]] = found

    @router.get("/customers")
    def listed(model: str, search: str = "") -> Json:
        found = customers(model)
        total, cases = found.listed(search)
        uploads = {} if found.simulated else {"cases": found.cases, "events": found.events}
        files = {kind: {"name": u.name, "notices": u.notices} for kind, u in uploads.items() if u}
        return Json({"total": total, "cases": cases, "simulated": found.simulated, "files": files})

    @router.get("/customer")
    def state(model: str, row: Annotated[int, Query(ge=0)]) -> Json:
        return Json(customers(model).state(row))

    @router.delete("/customers")
    def forget(model: str) -> Json:
        with lock:
            by_model.pop(registry.find(model)[0], None)
        return Json({})

    @router.post("/upload/customers/{kind}")
    async def upload(request: Request, kind: Kind, model: str, name: str) -> Json:
        async with received(request, name) as path:
            await to_thread(add, model, kind, path, name)
        return Json({})

    return router
