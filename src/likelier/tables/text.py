"""Opening a file, gzipped or not, as text."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import CharsetMatch, from_bytes

from likelier.errors import LikelierError

log = logging.getLogger(__name__)

MAX_LINE = 16 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "cp932", "cp949", "gb18030"]
_RESAVE = "Save it again as UTF-8."


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        matches = from_bytes(
            self._sample(), threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        if not matches:
            raise LikelierError(f"{path} is not text in an encoding that we know. {_RESAVE}")
        encoding = _ENCODINGS[min(map(_rank, matches))[-1]]
        self.encoding = "utf_8_sig" if encoding == "utf_8" else encoding
        if not self.encoding.startswith("utf"):
            log.warning(
                f"{path}: read as {self.encoding}. If letters look wrong, save it as UTF-8."
            )

    def lines(self) -> Iterator[str]:
        """Each line with its own line end."""
        with self._open() as file:
            text: TextIO = io.TextIOWrapper(file, self.encoding, newline="")
            try:
                while line := text.readline(MAX_LINE):
                    if len(line) == MAX_LINE:
                        raise LikelierError(
                            f"{self.path} has a line of over {MAX_LINE:,} characters. Shorten it."
                        )
                    yield line
            except UnicodeError as error:
                raise LikelierError(f"{self.path} mixes text encodings. {_RESAVE}") from error

    def _sample(self) -> bytes:
        """The first stretch that is not plain ASCII, ending between two characters."""
        sample = b""
        with self._open() as file:
            while sample.isascii() and (more := file.read(2**18)):
                sample = more
            for _ in range(2**12):
                if sample[-1:] < b"0":
                    break
                sample += file.read(2)
        return sample

    @contextmanager
    def _open(self) -> Iterator[Any]:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, "rb") as file:
                yield file
        except (OSError, EOFError, zlib.error) as error:
            raise LikelierError(f"cannot read {self.path}: {error}. Check the file.") from error


def _rank(match: CharsetMatch) -> tuple[bool, float, int]:
    """UTF-8 never decodes by accident. Western European, the commonest other, wins a near tie."""
    commonness = min(map(_ENCODINGS.index, match.could_be_from_charset))
    return commonness > 0, match.chaos + 0.3 * (commonness > _ENCODINGS.index("cp1252")), commonness
