"""A folder of pictures as a table. The folders inside it name their classes."""

import logging
import os
from pathlib import Path

import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.media.sources import is_file_name
from likelier.tables.frames import FrameTable

log = logging.getLogger(__name__)

_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


class PictureFolder(FrameTable):
    """The column `image` is each file's path in the folder, and `label` its first folder."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        pictures = [file for file in files if is_file_name(file.name)]
        columns: dict[str, list[str | None]] = {"image": [file.as_posix() for file in pictures]}
        labels = [file.parts[0] if len(file.parts) > 1 else None for file in pictures]
        tops = sorted({label for label in labels if label})
        if {top.lower() for top in tops} <= _SPLITS and any(len(f.parts) > 2 for f in pictures):
            raise LikelierError(
                f"the folders in {folder} are splits, not classes. Name one: {folder / tops[0]}"
            )
        super().__init__(pl.DataFrame(columns | ({"label": labels} if tops else {})))
        self.name, self.folder, self._pictures = str(folder), folder.absolute(), pictures
        if others := [file for file in files if not is_file_name(file.name)]:
            log.warning(
                f"Left out {len(others):,} files of {folder} that are not named like pictures, "
                f"such as '{shorten(str(others[0]))}'."
            )

    def locate(self, index: int) -> str:
        return shorten(str(Path(self.name) / self._pictures[index]), 300)


def picture_folder(folder: Path) -> PictureFolder | None:
    """None for a folder that has no pictures, or that has Parquet files."""
    files, visited = [], set()
    for root, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(root)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_shown, folders))
        files += [Path(root, name).relative_to(folder) for name in sorted(filter(_is_shown, names))]
        if any(name.lower().endswith((".parquet", ".pq")) for name in names):
            return None
    return PictureFolder(folder, files) if any(is_file_name(f.name) for f in files) else None


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER
