"""Who may call the server, and how much they may ask of it."""

import re
from dataclasses import dataclass, field

from likelier.documents import MAX_DOCUMENT_BYTES
from likelier.errors import LikelierError


@dataclass(frozen=True)
class Settings:
    """With no `keys`, nobody is asked for one. `hosts` are the server's names in DNS."""

    keys: tuple[str, ...] = field(default=(), repr=False)
    hosts: tuple[str, ...] = ()
    max_body_bytes: int = MAX_DOCUMENT_BYTES
    max_questions: int = 512
    max_tokens: int = 65_536
    max_requests: int = 256
    max_wait_seconds: float = 8.0  # The official client gives up after 10.

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[!-~]+", key) for key in self.keys):
            raise LikelierError("An API key must be printable ASCII, not empty, with no spaces.")
        for host in self.hosts:
            if not re.fullmatch(r"[\w.-]+(:\d+)?", host):
                raise LikelierError(f"'{host}' is not a host. Give one like api.example.com.")
