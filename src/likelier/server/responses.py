"""JSON responses, and the protocol's two forms of error."""

import json
import math
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from likelier.errors import InvalidRequest, LikelierError, TooLarge, shorten

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    500: "api_error",
    503: "overloaded_error",
    529: "overloaded_error",
}


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, since an error may quote half of a surrogate pair, which UTF-8 cannot hold."""
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


class Overloaded(HTTPException):
    def __init__(self, seconds: float, status: int = 529) -> None:
        wait = max(1, math.ceil(seconds))
        message = f"The server has all the work that it can take. Try again in {wait} s."
        super().__init__(status, message, {"Retry-After": str(wait)})


def error_response(error: HTTPException | LikelierError) -> Json:
    if isinstance(error, HTTPException):
        kind = _ERROR_TYPES.get(error.status_code, "invalid_request_error")
        detail = {"error_type": kind, "message": error.detail}
        return Json({"detail": detail}, error.status_code, error.headers)
    return Json({"detail": [_problem(error)]}, 422)


def _problem(error: LikelierError) -> Mapping[str, Any]:
    located = error if isinstance(error, InvalidRequest) else InvalidRequest(str(error))
    path = [shorten(part, 200) if isinstance(part, str) else part for part in located.location]
    kind = "too_large" if isinstance(error, TooLarge) else "value_error"
    return {"loc": ["body", *path], "msg": located.problem, "type": kind}
