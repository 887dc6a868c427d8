"""The socket, and uvicorn on it."""

import socket
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from likelier.errors import LikelierError


def listen(host: str, port: int, *, beyond_loopback: bool) -> socket.socket:
    """Opened before the models load, so that a bad address fails at once and early callers wait."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (beyond_loopback or ip_address(address[0]).is_loopback):
            raise LikelierError(
                f"Anyone who can reach {host} could use this server. Set LIKELIER_API_KEY or "
                "--api-key, or give --no-auth if something else guards it."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise LikelierError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, a response can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: ASGIApp) -> uvicorn.Server:
    """On SIGTERM or SIGINT it stops listening, and returns when it has answered what it took."""
    config = uvicorn.Config(
        app,
        http="h11",  # Unlike httptools, it bounds the size of headers.
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than clients' and proxies', so that they close first.
    )
    return uvicorn.Server(config)
