"""What every request passes, whatever its route: who may call, how much they may send, the log."""

import asyncio
import hashlib
import hmac
import logging
import secrets
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likelier.errors import shorten
from likelier.server.metrics import Metrics
from likelier.server.responses import error_response
from likelier.server.settings import Settings

log = logging.getLogger(__name__)

CLIENT_GONE = 499  # Only ever logged and counted. The number is nginx's.
UPLOAD_GRACE_SECONDS = 30.0
UPLOAD_BYTES_PER_SECOND = 50_000

_DISCARD_SECONDS = 5.0
_OTHER_SITES = ("cross-site", "same-site")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


@dataclass
class Exemptions:
    """Paths that anyone may GET with no key, and paths with their own body limit.

    A path that ends in `*` stands for all that begin like it.
    """

    public: set[str] = field(default_factory=set)
    max_body_bytes: dict[str, int] = field(default_factory=dict)


class Guard:
    """ASGI middleware. Routes find `id` and `max_body_bytes` in `request.state`."""

    def __init__(
        self, app: ASGIApp, settings: Settings, exemptions: Exemptions, metrics: Metrics
    ) -> None:
        self._app, self._exemptions, self._metrics = app, exemptions, metrics
        self._max_body_bytes = settings.max_body_bytes
        self._digests = [_digest(key) for key in settings.keys]
        self._hosts = {host.lower() for host in settings.hosts}
        self._names = {"localhost", *map(_without_port, self._hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        started, identifier, status = time.perf_counter(), secrets.token_hex(12), None
        limit = self._body_limit(scope["path"])
        scope.setdefault("state", {}).update(id=identifier, max_body_bytes=limit)
        upload = _Upload(receive, limit)

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, stamp = message["status"], (b"x-typesafe-request-id", identifier.encode())
                message["headers"] = [*message.get("headers", ()), stamp, *_HEADERS]
            elif status and status >= 400 and not message.get("more_body"):
                await send({**message, "more_body": True})
                await upload.discard()
                message = {"type": "http.response.body"}
            await send(message)

        try:
            self._check(scope, limit)
            await self._app(scope, upload.receive, stamped)
        except ClientDisconnect:
            status = CLIENT_GONE
        except Exception as error:
            refusal = error if isinstance(error, HTTPException) else _failure(error, identifier)
            if status is None:
                await error_response(refusal)(scope, receive, stamped)
        seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path", "none")
        self._metrics.requests.labels(route, status).inc()
        self._metrics.request_seconds.labels(route).observe(seconds)
        target = shorten(f"{scope['method']} {scope['path']}")
        log.info("%s %s %s %.1f ms", identifier, target, status, 1000 * seconds)

    def _body_limit(self, path: str) -> int:
        limits = self._exemptions.max_body_bytes.items()
        return next((n for rule, n in limits if _covers(rule, path)), self._max_body_bytes)

    def _check(self, scope: Scope, limit: int) -> None:
        headers, reading = Headers(scope=scope), scope["method"] in ("GET", "HEAD")
        self._check_origin(headers, reading)
        if not self._digests:
            self._check_host(headers)
        elif not (reading and any(_covers(p, scope["path"]) for p in self._exemptions.public)):
            self._check_key(headers)
        if int(headers.get("content-length", 0)) > limit:
            raise body_too_large(limit)

    def _check_origin(self, headers: Headers, reading: bool) -> None:
        """Another site may link to us, and nothing more."""
        if (origin := headers.get("origin")) is not None:
            own = {headers.get("host", "").lower(), *self._hosts} - {""}
            allowed = origin.partition("://")[2].lower() in own
        else:
            followed_link = reading and headers.get("sec-fetch-mode") == "navigate"
            allowed = followed_link or headers.get("sec-fetch-site") not in _OTHER_SITES
        if not allowed:
            raise HTTPException(
                403,
                "A web page from another origin may not use this server. If a proxy gives the "
                "server another name, start it with --allow-host NAME.",
            )

    def _check_host(self, headers: Headers) -> None:
        """A page can point its own name at our address (DNS rebinding), but it has no key."""
        name = _without_port(headers.get("host", "localhost").lower())
        if name not in self._names and not _is_address(name):
            raise HTTPException(
                403,
                f"This server has no key and does not know the name '{shorten(name)}'. Use its "
                "address, or start it with --allow-host NAME or --api-key KEY.",
            )

    def _check_key(self, headers: Headers) -> None:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        given = _digest(key.strip())  # Digests have one length, so a key's own stays secret.
        matches = [hmac.compare_digest(given, known) for known in self._digests]
        if scheme.lower() != "bearer" or not any(matches):
            message = "The API key is missing or wrong. Send it as 'Authorization: Bearer KEY'."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def body_too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body, uncompressed, is over {limit:,} bytes. Send less.")


class _Upload:
    """A request's body, refused if it grows too large or comes too slowly."""

    def __init__(self, receive: Receive, limit: int) -> None:
        self._receive, self._limit = receive, limit
        self._deadline = asyncio.get_running_loop().time() + UPLOAD_GRACE_SECONDS
        self._received, self._complete = 0, False

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        deadline = self._deadline + self._received / UPLOAD_BYTES_PER_SECOND
        try:
            async with asyncio.timeout_at(deadline):
                message = await self._receive()
        except TimeoutError:
            problem = "The body came too slowly. Send it again."
            raise HTTPException(408, problem, {"Connection": "close"}) from None
        self._received += len(message.get("body", b""))
        self._complete = not message.get("more_body")
        if self._received > self._limit:
            raise body_too_large(self._limit)
        return message

    async def discard(self) -> None:
        """Closing a socket with unread data resets it, and the client never sees why."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCARD_SECONDS):
                while not self._complete:
                    self._complete = not (await self._receive()).get("more_body")


def _failure(error: Exception, identifier: str) -> HTTPException:
    """Logs where it was raised but not its message, which may quote the state."""
    frames = "".join(traceback.format_tb(error.__traceback__)).splitlines()
    for line in (f"failed with {type(error).__name__}", *frames):
        log.error("%s %s", identifier, line)
    return HTTPException(500, f"Likelier failed. Its log has more under {identifier}.")


def _covers(rule: str, path: str) -> bool:
    return path.startswith(rule[:-1]) if rule.endswith("*") else path == rule


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
