"""The page's own files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import Response

STATIC = Path(__file__).parent / "static"
PUBLIC = {"/", "/static/*"}

# Trusted Types with no policy makes the browser refuse every way of turning a string into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
# Not from `mimetypes`, which on some Windows machines calls a script plain text.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    paths = (path for path in STATIC.rglob("*") if path.suffix in _TYPES)
    files = {path.relative_to(STATIC).as_posix(): path for path in paths}

    @router.get("/")
    def index() -> Response:
        return static("index.html")

    @router.get("/static/{name:path}")
    def static(name: str) -> Response:
        if (path := files.get(name)) is None:
            raise HTTPException(404, "The workbench has no such file.")
        return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])

    return router
