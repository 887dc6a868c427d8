"""A Parquet file, or a folder of them with the same columns, in the order of their names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.source import Numbered, Table, numbered

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ParquetTable(Table):
    """`heights` are the rows in each of `files`."""

    def __init__(self, path: Path) -> None:
        self._root = path.absolute()
        files = _files_in(self._root) if path.is_dir() else [self._root]
        with _reading(files[0]):
            super().__init__(str(path), self._scan(files[0]).collect_schema(), files)
        self.folder = self._root if path.is_dir() else self._root.parent
        self.heights = [self._height(file) for file in files]

    def count(self) -> int:
        return sum(self.heights)

    def slice(self, file: Path, offset: int, rows: int) -> pl.DataFrame:
        with _reading(file):
            return self._in_order(self._scan(file).slice(offset, rows).collect())

    def folders(self, file: Path) -> tuple[str, ...]:
        return file.relative_to(self._root).parts[:-1]

    def partition(self, file: Path) -> dict[str, str | None]:
        """Folders named `key=value` above a file, which add columns of text to its own."""
        pairs = (map(unquote, name.split("=", 1)) for name in self.folders(file) if "=" in name)
        own = _scan_alone(file).collect_schema()
        return {key: None if text == _NO_VALUE else text for key, text in pairs if key not in own}

    def _scan(self, file: Path) -> pl.LazyFrame:
        return _scan_alone(file).with_columns(
            pl.lit(value, pl.String).alias(key) for key, value in self.partition(file).items()
        )

    def _height(self, file: Path) -> int:
        with _reading(file):
            frame = self._scan(file)
            if odd := set(frame.collect_schema().items()) ^ set(self.schema.items()):
                raise LikelierError(
                    f"{file} and {self.files[0]} differ in the column "
                    f"'{shorten(min(name for name, _ in odd))}'. Give every file the same columns "
                    "and types."
                )
            return frame.select(pl.len()).collect().item()

    def _numbered(self, rows: int) -> Iterator[Numbered]:
        first = 1
        for file in self.files:
            with _reading(file):
                for frame in self._scan(file).collect_batches(chunk_size=rows):
                    yield numbered(self._in_order(frame), first)
                    first += frame.height

    def _in_order(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([frame[name] for name in self.schema])


def _scan_alone(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise LikelierError(f"the folder {folder} holds no .parquet file. Name a table's file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise LikelierError(
            f"cannot read {file} as Parquet ({shorten(str(error))}). Export it again."
        ) from error
