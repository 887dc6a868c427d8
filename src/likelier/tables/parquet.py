"""A Parquet file, or a folder of them with the same columns, in the order of their names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.source import Numbered, Table, numbered


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self._root = path
        files = _files_in(path) if path.is_dir() else [path]
        with _reading(files[0]):
            super().__init__(str(path), self.scan(files[0]).collect_schema(), files)
        self.heights = [self._height(file) for file in files]

    def scan(self, file: Path) -> pl.LazyFrame:
        """One of `files`. Folders named `key=value` above it become columns of text."""
        frame = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
        folders = file.relative_to(self._root).parts[:-1]
        keys = dict(map(unquote, name.split("=", 1)) for name in folders if "=" in name)
        return frame.with_columns(
            pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
            for key, value in keys.items()
            if key not in frame.collect_schema()
        )

    def count(self) -> int:
        return sum(self.heights)

    def _height(self, file: Path) -> int:
        with _reading(file):
            frame = self.scan(file)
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
                for frame in self.scan(file).collect_batches(chunk_size=rows):
                    yield numbered(pl.DataFrame([frame[name] for name in self.schema]), first)
                    first += frame.height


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
