"""From the bytes of an HTTP request to what it asks."""

import sys
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request as HttpRequest

from likelier.documents import parse_json
from likelier.errors import InvalidRequest, TooLarge, shorten
from likelier.requests import Request, parse_request
from likelier.server.guard import body_too_large
from likelier.server.multipart import parse_multipart

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


@dataclass(frozen=True)
class Asked:
    request: Request
    model: str | None
    truncate: bool
    explain: bool


async def read_body(request: HttpRequest) -> bytes:
    """The body, decompressed. The route's limit holds both before and after."""
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "zstd"):
        message = f"Content-Encoding '{shorten(encoding)}' is not supported. Use zstd or none."
        raise HTTPException(415, message, {"Accept-Encoding": "zstd"})
    body = b"".join([chunk async for chunk in request.stream()])
    return _decompressed(body, request.state.max_body_bytes) if encoding == "zstd" else body


def parse_body(body: bytes, content_type: str, max_questions: int) -> Asked:
    """Its time grows with the body, so keep it off the event loop."""
    is_upload = content_type.lower().startswith("multipart/")
    document = parse_multipart(body, content_type) if is_upload else parse_json(body)
    if isinstance(document, dict):
        count_questions(document, max_questions)
        count_questions(document.get("schema"), max_questions)
    request, model = parse_request(document), document.get("model")
    if not isinstance(model, str | None):
        raise InvalidRequest("give a model's name as a string.", ("model",))
    return Asked(request, model, _flag(document, "x_truncate"), _flag(document, "x_explain"))


def _decompressed(body: bytes, limit: int) -> bytes:
    decompressor = zstd.ZstdDecompressor()
    try:
        plain = decompressor.decompress(body, max_length=limit + 1)
    except zstd.ZstdError:
        raise InvalidRequest("not valid zstd. Compress it, or drop Content-Encoding.") from None
    if len(plain) > limit:
        raise body_too_large(limit)
    if not decompressor.eof or decompressor.unused_data:
        raise InvalidRequest("not one whole zstd frame. Compress the body in one piece.")
    return plain


def count_questions(holder: Any, limit: int) -> None:
    questions = holder.get("questions") if isinstance(holder, dict) else None
    if isinstance(questions, dict | list) and len(questions) > limit:
        problem = f"{len(questions):,} given, and the limit is {limit:,}. Send several requests."
        raise TooLarge(problem, ("questions",))


def _flag(document: dict[str, Any], name: str) -> bool:
    value = document.get(name)
    if not isinstance(value, bool | None):
        raise InvalidRequest("give true or false.", (name,))
    return bool(value)
